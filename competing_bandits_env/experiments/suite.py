"""Scoring a firm on a fixed suite of markets."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from competing_bandits_env.checks import blaming, check_choice, check_count, check_names, is_list, refusal
from competing_bandits_env.experiments.scores import SUITE_SEED, BenchmarkResult, Score
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.limits import MAX_GAMES, check_size
from competing_bandits_env.policy import BasePolicy, make_policy
from competing_bandits_env.policy.base import check_policy
from competing_bandits_env.scenarios import SUITES, Scenario

MAX_SEEDS = 1000
_OTHERS = "default"


def benchmark(
    firm: Any,
    n_games: int = 2000,
    *,
    suite: str = "paper",
    seeds: Sequence[int] | int | None = None,
    label: str | None = None,
    workers: int | None = None,
    on_scenario: Callable[[Score], None] | None = None,
) -> BenchmarkResult:
    """Play a firm in every scenario of a suite.

    Args:
        firm: Anything that `make_policy` accepts; or a list with one for each seed; or a dictionary from each
            scenario's name, or `"default"`, to either. In text, `{scenario}` and `{seed}` are filled in.
        n_games: Games for each scenario and seed. A smaller number plays the first of the same games.
        suite: `"paper"` or `"strategy"`.
        seeds: A list of seeds, or how many. Each has games of its own. By default one for each listed firm.
        label: The entry's name.
        workers: As for `simulate`.
        on_scenario: Called with each scenario's score as it finishes.
    """
    scenarios, n_games = (
        SUITES[check_choice("suite", suite, SUITES)],
        check_count("n_games", n_games, 2, MAX_GAMES),
    )
    names = [scenario.name for scenario in scenarios]
    entries = _by_scenario(firm, names)
    seeds = _seeds(
        max((len(each) for each in entries if is_list(each)), default=1) if seeds is None else seeds
    )
    check_size("The games' shares", 8 * len(names) * len(seeds) * n_games, "Play fewer games or seeds.")
    # Where a suite has public scenarios, what sets the others apart is that the rivals are hidden.
    has_public = any(scenario.observation == "public" for scenario in scenarios)
    firms = [
        _firms(entry, scenario, seeds, hidden=has_public and scenario.observation != "public")
        for entry, scenario in zip(entries, scenarios, strict=True)
    ]
    shares = np.zeros((len(names), len(seeds), n_games))
    for scenario, own, rows in zip(scenarios, firms, shares, strict=True):
        for policy, seed, row in zip(own, seeds, rows, strict=True):
            result = simulate(
                [policy, *scenario.rivals],
                n_games,
                seed=SUITE_SEED + seed,
                workers=workers,
                **scenario.settings,
            )
            row[:] = result.market_share[:, 0]
        if on_scenario:
            on_scenario(Score.of(scenario.name, rows))
    labels = [name for name, _ in Counter(policy.label for own in firms for policy in own).most_common()]
    label = label or labels[0] + (f" and {len(labels) - 1} more" if labels[1:] else "")
    return BenchmarkResult.of(label, suite, names, seeds, shares)


def _by_scenario(firm: Any, names: list[str]) -> list[Any]:
    if not isinstance(firm, Mapping) or "policy" in firm:
        return [firm] * len(names)
    check_names("scenario", firm, [*names, _OTHERS])
    if missing := [name for name in names if name not in firm and _OTHERS not in firm]:
        raise ValueError(f"No firm was given for {', '.join(missing)}. Name one for each, or a {_OTHERS!r}.")
    return [firm.get(name, firm.get(_OTHERS)) for name in names]


def _seeds(seeds: Any) -> tuple[int, ...]:
    listed = seeds if is_list(seeds) else range(check_count("seeds", seeds, 1, MAX_SEEDS))
    checked = tuple(check_count("A seed", seed, 0, SUITE_SEED - 1) for seed in listed)
    if not 0 < len(checked) == len(set(checked)) <= MAX_SEEDS:
        raise refusal("seeds", seeds, f"1 to {MAX_SEEDS:,} different seeds")
    return checked


def _firms(entry: Any, scenario: Scenario, seeds: tuple[int, ...], hidden: bool) -> list[BasePolicy]:
    """Each seed's firm. All are made and checked before any game is played."""
    if is_list(entry) and len(entry) != len(seeds):
        raise ValueError(f"{scenario.name} has {len(entry)} firms, but there are {len(seeds)} seeds.")
    firms = []
    for each, seed in zip(entry if is_list(entry) else [entry] * len(seeds), seeds, strict=True):
        if isinstance(each, str | os.PathLike):
            each = os.fspath(each).replace("{scenario}", scenario.name).replace("{seed}", str(seed))
        firms.append(make_policy(each))
        with blaming(scenario.name):
            check_policy(firms[-1], MarketConfig(**scenario.settings))
        if hidden and firms[-1].observation == "public":
            raise ValueError(
                f"{firms[-1].label!r} sees the rivals' reputations, which {scenario.name} hides. Give that "
                f"scenario a private firm, as in {scenario.name}=generalist."
            )
    return firms
