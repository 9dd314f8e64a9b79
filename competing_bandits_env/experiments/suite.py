"""Scoring a firm on a suite of markets."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from competing_bandits_env.checks import blaming, check_count, check_names, is_list, refusal
from competing_bandits_env.experiments.agent import Agent, observation_of, play_agent
from competing_bandits_env.experiments.scores import SUITE_SEED, BenchmarkResult, Score
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.experiments.tasks import Task, choose_tasks
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.limits import MAX_GAMES, check_size, check_workers
from competing_bandits_env.policy import BasePolicy, PolicyLike, make_policy
from competing_bandits_env.policy.base import check_policy
from competing_bandits_env.scenarios import Scenario

MAX_SEEDS = 1000
_OTHERS = "default"


def benchmark(
    firm: Any,
    n_games: int = 2000,
    *,
    suite: str | None = None,
    scenarios: Sequence[str | Scenario] | None = None,
    rivals: Sequence[PolicyLike] | None = None,
    seeds: Sequence[int] | int | None = None,
    label: str | None = None,
    workers: int | None = None,
    on_scenario: Callable[[Score], None] | None = None,
) -> BenchmarkResult:
    """Play a firm in every scenario of a suite.

    Args:
        firm: An `Agent`, or anything that `make_policy` accepts; or a list with one for each seed; or a
            dictionary from each scenario's name, or `"default"`, to either. In text, `{scenario}` and
            `{seed}` are filled in.
        n_games: Games for each scenario and seed. A smaller number plays the first of the same games.
        suite: `"paper"`, the default, or `"strategy"`.
        scenarios: In place of a suite, a list of scenarios' names, or `Scenario`s of your own.
        rivals: Each scenario is played against each of these in turn, in place of its own rival.
        seeds: A list of seeds, or how many. Each has games of its own. By default one for each listed firm.
        label: The entry's name.
        workers: As for `simulate`.
        on_scenario: Called with each scenario's score as it finishes.
    """
    suite, tasks = choose_tasks(suite, scenarios, rivals)
    n_games, names = check_count("n_games", n_games, 2, MAX_GAMES), [task.played.name for task in tasks]
    entries = _by_scenario(firm, [task.listed.name for task in tasks])
    seeds = _seeds(
        max((len(each) for each in entries if is_list(each)), default=1) if seeds is None else seeds
    )
    check_size("The games' shares", 8 * len(names) * len(seeds) * n_games, "Play fewer games or seeds.")
    workers = check_workers(workers)
    firms = [_firms(entry, task, seeds) for entry, task in zip(entries, tasks, strict=True)]
    shares = np.zeros((len(names), len(seeds), n_games))
    for task, own, rows in zip(tasks, firms, shares, strict=True):
        for each, seed, row in zip(own, seeds, rows, strict=True):
            row[:] = _play(each, task.played, SUITE_SEED + seed, n_games, workers)
        if on_scenario:
            on_scenario(Score.of(task.played.name, rows).anchored([task.played.name]))
    labels = [name for name, _ in Counter(policy.label for own in firms for policy in own).most_common()]
    label = label or labels[0] + (f" and {len(labels) - 1} more" if labels[1:] else "")
    return BenchmarkResult.of(label, suite, names, seeds, shares).anchored()


def _play(firm: BasePolicy | Agent, scenario: Scenario, seed: int, n_games: int, workers: int | None) -> Any:
    if isinstance(firm, Agent):
        return play_agent(firm, scenario, seed, n_games)
    result = simulate([firm, *scenario.rivals], n_games, seed=seed, workers=workers, **scenario.settings)
    return result.market_share[:, 0]


def _by_scenario(firm: Any, names: list[str]) -> list[Any]:
    if not isinstance(firm, Mapping) or "policy" in firm:
        return [firm] * len(names)
    check_names("scenario", firm, dict.fromkeys([*names, _OTHERS]))
    if missing := [name for name in dict.fromkeys(names) if name not in firm and _OTHERS not in firm]:
        raise ValueError(f"No firm was given for {', '.join(missing)}. Name one for each, or a {_OTHERS!r}.")
    return [firm.get(name, firm.get(_OTHERS)) for name in names]


def _seeds(seeds: Any) -> tuple[int, ...]:
    listed = seeds if is_list(seeds) else range(check_count("seeds", seeds, 1, MAX_SEEDS))
    checked = tuple(check_count("A seed", seed, 0, SUITE_SEED - 1) for seed in listed)
    if not 0 < len(checked) == len(set(checked)) <= MAX_SEEDS:
        raise refusal("seeds", seeds, f"1 to {MAX_SEEDS:,} different seeds")
    return checked


def _firms(entry: Any, task: Task, seeds: tuple[int, ...]) -> list[BasePolicy | Agent]:
    """Each seed's firm. All are made and checked before any game is played."""
    name = task.listed.name
    if is_list(entry) and len(entry) != len(seeds):
        raise ValueError(f"{name} has {len(entry)} firms, but there are {len(seeds)} seeds.")
    firms = []
    for each, seed in zip(entry if is_list(entry) else [entry] * len(seeds), seeds, strict=True):
        if isinstance(each, str | os.PathLike):
            each = os.fspath(each).replace("{scenario}", name).replace("{seed}", str(seed))
        firms.append(firm := each if isinstance(each, Agent) else make_policy(each))
        with blaming(name):
            observation = _checked_observation(firm, task.played)
        if task.listed.hides_rivals and observation == "public":
            raise ValueError(
                f"{firm.label!r} sees the rivals' reputations, which {name} hides. Give that scenario a "
                f"private firm, as in {name}=generalist."
            )
    return firms


def _checked_observation(firm: BasePolicy | Agent, scenario: Scenario) -> str:
    if isinstance(firm, Agent):
        return observation_of(firm, scenario)
    check_policy(firm, MarketConfig(**scenario.settings))
    return firm.observation
