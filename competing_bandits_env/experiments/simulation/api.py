"""`simulate`: checking its arguments, and completing its result."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from competing_bandits_env.checks import check_count, check_names, check_seed
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation.recording import Recording, read_games, result_bytes
from competing_bandits_env.experiments.simulation.runner import CHUNK_BYTES, Job, play_jobs
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.limits import check_workers
from competing_bandits_env.market.trace import trace_bytes
from competing_bandits_env.policy import BasePolicy, PolicyLike, make_policy
from competing_bandits_env.policy.registry import make_policies
from competing_bandits_env.policy.replay import Replay
from competing_bandits_env.scenarios import Scenario, find_scenario

_ARGUMENTS = ("n_games", "seed", "workers", "trajectories", "details", "config", "scenario")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `simulate`. `result` holds the games that had finished."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"Stopped after {result.n_games:,} games, which are in this exception's .result")
        self.result = result


def simulate(
    firms: Sequence[PolicyLike],
    n_games: int = 1000,
    *,
    seed: int | None = 0,
    workers: int | None = None,
    trajectories: bool | int = False,
    details: bool = False,
    config: MarketConfig | None = None,
    scenario: str | Scenario | None = None,
    **settings: Any,
) -> Result:
    """Play `n_games` games between policies.

    Game `i` has the same means and rewards whoever plays it, so results under one seed can be compared game
    by game.

    Args:
        firms: One policy for each firm, in any form that `make_policy` accepts.
        n_games: How many games to play.
        seed: Fixes every result. None draws a fresh seed, which the result records.
        workers: Cores to use. It never changes a result. Compiled policies use all by default. Plain ones use
            other processes only if this asks for several, and what they log then stays there.
        trajectories: True keeps the course of every game, and a number keeps one point in that many rounds.
        details: Whether to keep each game's true means, and each firm's pulls and rewards for each arm.
        config: Settings to start from.
        scenario: A scenario, or its name, whose settings to start from. Its rival plays any firms that are
            left out, so one policy is enough.
        **settings: Any of `MarketConfig`'s.

    Raises:
        Interrupted: On Ctrl-C, with the games that had finished.
    """
    check_names("setting", settings, (*SETTINGS, *_ARGUMENTS))
    policies = make_policies("firms", firms)
    if scenario is not None:
        found = scenario if isinstance(scenario, Scenario) else find_scenario(scenario)
        start = found.arguments(False, settings | {"config": config})
        config, policies = (
            start["config"],
            policies + list(map(make_policy, start["rivals"][len(policies) - 1 :])),
        )
    config = resolve_config(config, settings, len(policies))
    n_games = check_count("n_games", n_games, 1, limits.MAX_GAMES)
    every = int(trajectories) if isinstance(trajectories, bool | np.bool_) else trajectories
    every = check_count("trajectories", every, 0, 3 * limits.MAX_ROUNDS)
    result = play_games(
        policies, config, check_seed(seed), range(n_games), check_workers(workers), every, details
    )
    if result.oracle and config.has_user_code:  # which the caller may change before asking for the regret
        return _with_oracle(result, result.oracle(result.game).select)
    return result


def play_games(
    policies: Sequence[BasePolicy],
    config: MarketConfig,
    seed: int,
    games: range,
    workers: int | None = None,
    every: int = 0,
    details: bool = False,
) -> Result:
    """`simulate`, for arguments that have been checked and any stretch of a seed's games."""
    every = min(every, config.n_rounds)
    recording = Recording(config, tuple(policy.label for policy in policies), seed, games, every, details)
    result = recording.result
    if config.externality is not None:
        result = _with_oracle(result, functools.partial(_as_oracle, config, seed, workers, every))
    read = functools.partial(read_games, every=every, details=details)
    job = Job(config, [[policy] for policy in policies], seed, games, read, every=every, details=details)
    try:
        replay = Replay(policies, config)
        play_jobs([job], workers, recording.keep)
        replay.confirm(seed, games, result.market_share, recording.arms_hashes)
    except KeyboardInterrupt:
        raise Interrupted(result.select(recording.finished.copy())) from None
    return result


def _with_oracle(result: Result, oracle: Any) -> Result:
    kept = result.trajectories
    return replace(result, oracle=oracle, trajectories=kept and replace(kept, oracle=oracle))


def _as_oracle(config: MarketConfig, seed: int, workers: int | None, every: int, games: Any) -> Result:
    """The same games with every firm the oracle. A study asks for them again for each of its line-ups."""
    stretch = range(games.min(), games.max() + 1)
    is_small = len(stretch) * (result_bytes(config, False) + trace_bytes(config, every)) < CHUNK_BYTES
    play = _recent_oracles if is_small and not config.has_user_code else _recent_oracles.__wrapped__
    return play(config, seed, stretch, workers, every).select(games - stretch.start)


@functools.lru_cache(8)
def _recent_oracles(config: MarketConfig, *arguments: Any) -> Result:
    return play_games([make_policy("oracle")] * config.n_firms, config, *arguments)
