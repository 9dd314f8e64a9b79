"""Finding the classic policy, and its options, that wins most in a market."""

import itertools
from typing import Any

import numpy as np

from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.policy import BasePolicy, make_policy
from competing_bandits_env.policy.base import check_policy

_PRIORS = [(1, 1), (0.5, 0.5), (2, 1), (0.2, 0.2), (1, 3), (3, 3), (1, 0.3), (0.3, 3)]
_GRIDS: list[tuple[str, dict[str, list[Any]]]] = [
    ("greedy", {}),
    ("bayes_index", {"c": [1, 2]}),
    ("thompson", {}),
    ("epsilon_greedy", {}),
    ("discounted_index", {"decay": [0.95]}),
    ("bayes_index", {"prior": _PRIORS, "c": [0, 0.5, 1, 1.5, 2, 3]}),
    (
        "discounted_index",
        {
            "prior": [(0.5, 0.5), (0.15, 0.15), (1, 1)],
            "c": [0, 0.5, 1, 2],
            "decay": [0.8, 0.9, 0.94, 0.97, 0.99],
        },
    ),
    ("thompson", {"prior": _PRIORS[1:5]}),
    ("epsilon_greedy", {"epsilon": [0.01, 0.15]}),
    ("gittins", {"discount": [0.8, 0.9, 0.95]}),
    ("boltzmann", {"temperature": [0.01, 0.03, 0.1]}),
    ("discounted_thompson", {"prior": [(0.2, 0.2)], "decay": [0.95, 0.99]}),
    ("ucb", {"gamma": [0.1, 0.5, 3]}),
    *(
        (name, {})
        for name in ("bayes_ucb", "kl_ucb", "exp3", "explore_then_commit", "balanced", "balanced_elimination")
    ),
]
_FEWEST, _LEAST_GAMES, _ROUNDS = 6, 100, 5


def classic_candidates() -> list[BasePolicy]:
    """The likeliest come first. Each label is also the text that makes the policy."""
    policies = (
        make_policy(name, **dict(zip(grid, values, strict=True)))
        for name, grid in _GRIDS
        for values in itertools.product(*grid.values())
    )
    return list({policy.label: policy for policy in policies}.values())


def rank_classics(matchup: Matchup, steps: float, seed: int) -> list[BasePolicy]:
    """The classics, best first, by successive halving (Jamieson and Talwalkar, 2016).

    Each round plays new games, and a third of the candidates go on. `steps` is the cost of all rounds, in
    default games. If that is too little for every candidate, only the likeliest take part.
    """
    budget = steps / _ROUNDS / matchup.cost()
    ranking = [policy for policy in classic_candidates() if _can_play(policy, matchup)]
    ranking = ranking[: max(int(budget / _LEAST_GAMES), _FEWEST)]
    totals, left, rng = np.zeros(len(ranking)), len(ranking), np.random.default_rng([seed, 1])
    while left > 1:
        n_games = max(int(budget / left), _LEAST_GAMES)
        totals = totals[:left] + matchup.shares(ranking[:left], int(rng.integers(2**33)), n_games, True).sum(
            axis=0
        )
        order = np.argsort(-totals, kind="stable")
        ranking[:left], totals, left = [ranking[at] for at in order], totals[order], -(-left // 3)
    return ranking


def _can_play(policy: BasePolicy, matchup: Matchup) -> bool:
    try:
        check_policy(policy, matchup.config)
    except ValueError:
        return False
    return True
