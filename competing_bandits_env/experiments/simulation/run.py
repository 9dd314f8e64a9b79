"""Playing many games to their end, on all cores."""

import functools
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import numpy as np

from competing_bandits_env.checks import check_count, check_names, check_seed
from competing_bandits_env.experiments.arguments import check_workers
from competing_bandits_env.experiments.result import Result, Trajectories
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.memory import room_for
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import OVER
from competing_bandits_env.market.trace import trace_bytes, trace_points, traced_rounds
from competing_bandits_env.policy import BasePolicy, BatchPolicy, CompiledPolicy, PolicyLike, make_policy
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.registry import make_policies

_ARGUMENTS = ("n_games", "seed", "workers", "trajectories", "details", "config")
_CHUNK_BYTES = 2**24


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `simulate`. `result` holds the games that had finished."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"Stopped after {result.n_games:,} games, which are in this exception's .result")
        self.result = result


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def simulate(
    firms: Sequence[PolicyLike],
    n_games: int = 1000,
    *,
    seed: int | None = 0,
    workers: int | None = None,
    trajectories: bool | int = False,
    details: bool = False,
    config: MarketConfig | None = None,
    **settings: Any,
) -> Result:
    """Play `n_games` games between policies.

    Game `i` has the same means and rewards whoever plays it, so results under one seed can be compared game
    by game.

    Args:
        firms: One policy for each firm, in any form that `make_policy` accepts.
        n_games: How many games to play.
        seed: Fixes every result. None draws a fresh seed, which the result records.
        workers: Threads to use; all cores by default. It never changes a result. Policies that are not
            compiled run in the calling thread.
        trajectories: True keeps the course of every game, and a number keeps one point in that many rounds.
        details: Whether to keep each game's true means, and each firm's pulls and rewards for each arm.
        config: Settings to start from.
        **settings: Any of `MarketConfig`'s.

    Raises:
        Interrupted: On Ctrl-C, with the games that had finished.
    """
    check_names("setting", settings, (*SETTINGS, *_ARGUMENTS))
    policies = make_policies("firms", firms)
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
    run = _Run(list(policies), config, games, seed, min(every, config.n_rounds), details)
    if config.externality is not None:
        run.result = _with_oracle(run.result, functools.partial(_as_oracle, config, seed, workers, every))
    try:
        run.play(
            (workers or available_cores()) if all(isinstance(p, CompiledPolicy) for p in policies) else 1
        )
    except KeyboardInterrupt:
        raise Interrupted(run.result.select(run.finished)) from None
    return run.result


def _with_oracle(result: Result, oracle: Any) -> Result:
    kept = result.trajectories
    return replace(result, oracle=oracle, trajectories=kept and replace(kept, oracle=oracle))


def _as_oracle(config: MarketConfig, seed: int, workers: int | None, every: int, games: Any) -> Result:
    """The same games with every firm the oracle. A study asks for them again for each of its line-ups."""
    stretch = range(games.min(), games.max() + 1)
    is_small = len(stretch) * (result_bytes(config, False) + trace_bytes(config, every)) < _CHUNK_BYTES
    play = _recent_oracles if is_small and not config.has_user_code else _recent_oracles.__wrapped__
    return play(config, seed, stretch, workers, every).select(games - stretch.start)


@functools.lru_cache(8)
def _recent_oracles(config: MarketConfig, *arguments: Any) -> Result:
    return play_games([make_policy("oracle")] * config.n_firms, config, *arguments)


def result_bytes(config: MarketConfig, details: bool) -> int:
    """What one game adds to a result."""
    return 8 * (config.n_firms + 5 + details * config.n_arms * (1 + 2 * config.n_firms))


class _Run:
    """One simulation. Workers take chunks of games in turn and write into the shared result."""

    def __init__(
        self,
        policies: list[BasePolicy],
        config: MarketConfig,
        games: range,
        seed: int,
        every: int,
        details: bool,
    ) -> None:
        self._policies, self._config, self._every, self._details = policies, config, every, details
        self._points = trace_points(config, every)
        self._trace_bytes = trace_bytes(config, every)
        n_games = len(games)
        limits.check_size(
            f"The result of n_games={n_games:,}",
            n_games * result_bytes(config, details),
            "Play fewer games at a time.",
            limits.MAX_RESULT_BYTES,
        )
        limits.check_size(
            f"The trajectories of n_games={n_games:,} with {self._points:,} points each",
            n_games * self._trace_bytes,
            "Play fewer games, or keep one point in k rounds with trajectories=k.",
        )
        self.result = Result(
            config,
            tuple(policy.label for policy in policies),
            seed,
            game=(indices := np.arange(games.start, games.stop)),
            market_share=np.zeros((n_games, config.n_firms)),
            end_of_game=np.zeros(n_games, np.int64),
            market_regret=np.zeros(n_games),
            total_reward=np.zeros(n_games, np.int64),
            regret_before=np.zeros(n_games),
            trajectories=self._empty_trajectories(indices) if every else None,
            means=np.zeros((n_games, config.n_arms)) if details else None,
            pulls=np.zeros((n_games, config.n_firms, config.n_arms), np.int64) if details else None,
            rewards=np.zeros((n_games, config.n_firms, config.n_arms), np.int64) if details else None,
        )
        self.finished = np.zeros(n_games, bool)
        self._stop = threading.Event()

    def _empty_trajectories(self, games: Any) -> Trajectories:
        shape = (len(games), self._points, self._config.n_firms)
        return Trajectories(
            traced_rounds(self._config, self._every),
            games,
            reputation=np.zeros(shape, np.float32),
            share=np.zeros(shape, np.float32),
            reward=np.zeros(shape[:2], np.int64),
            market_regret=np.zeros(shape[:2]),
        )

    def _chunk_size(self, workers: int) -> int:
        config, policies, n_games = self._config, self._policies, self.result.n_games
        if all(isinstance(policy, CompiledPolicy) for policy in policies):
            # Enough chunks to even out the workers' loads, yet enough rounds in each to hide Python's share.
            wanted = min(4096, max(n_games // (32 * workers), 50_000 // config.n_rounds))
        else:
            # Games advance in step here, so none is finished until the whole chunk is.
            batched = all(isinstance(policy, CompiledPolicy | BatchPolicy) for policy in policies)
            wanted = 2048 if batched else 128
        memory = max(policy.memory_size(config) for policy in policies)
        each = room_for(
            config, memory, observation_size(config, "public"), self._every, self._details
        ).n_bytes
        return max(1, min(wanted, n_games, _CHUNK_BYTES // each))

    def play(self, workers: int) -> None:
        size = self._chunk_size(workers)
        starts = range(0, self.result.n_games, size)
        queue, workers = iter(starts), min(workers, len(starts))
        first = self._new_games(size)  # here, so that Ctrl-C can stop a compilation
        if workers == 1:
            return self._work(queue, size, first)
        with ThreadPoolExecutor(workers) as pool:
            try:
                tasks = [pool.submit(self._work, queue, size, None if n else first) for n in range(workers)]
                while not all(task.done() for task in tasks):
                    for task in wait(tasks, 0.1, FIRST_EXCEPTION).done:
                        task.result()
                for task in tasks:
                    task.result()
            finally:
                self._stop.set()

    def _new_games(self, size: int) -> Games:
        return Games(
            self._config,
            [[policy] for policy in self._policies],
            size,
            trace_every=self._every,
            details=self._details,
        )

    def _work(self, queue: Iterator[int], size: int, games: Games | None) -> None:
        games = games or self._new_games(size)
        for start in queue:
            if self._stop.is_set():
                return
            indices = self.result.game[start : start + size]
            games.start(self.result.seed, indices, slice(len(indices)))
            try:
                games.play(self._stop.is_set)
            finally:
                self._collect(games, start, len(indices))

    def _collect(self, games: Games, start: int, count: int) -> None:
        result, config, rows = self.result, self._config, slice(start, start + count)
        result.market_share[rows] = games.firms["won"][:count] / config.horizon
        result.total_reward[rows] = games.competition_rewards()[:count]
        result.market_regret[rows] = games.games["regret"][:count]
        for name in ("end_of_game", "regret_before"):
            getattr(result, name)[rows] = games.games[name][:count]
        if result.means is not None:
            result.means[rows] = games.games["first_means"][:count]
            result.pulls[rows], result.rewards[rows] = (each[:count] for each in games.own_counts())
        if kept := result.trajectories:
            traces, shape = games.games, (count, self._points, config.n_firms)
            customers = (kept.rounds - config.head_start - config.warm_start).clip(1)
            kept.reputation[rows] = traces["trace_reputation"][:count].reshape(shape)
            # Flat, because NumPy is slow over a short last axis.
            kept.share[rows].reshape(count, -1)[:] = traces["trace_won"][:count] / customers.repeat(
                config.n_firms
            )
            kept.reward[rows], kept.market_regret[rows] = (
                traces["trace_reward"][:count],
                traces["trace_regret"][:count],
            )
        self.finished[rows] = games.games["status"][:count] == OVER
