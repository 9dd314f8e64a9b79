"""Playing many games to their end, on all cores."""

import contextlib
import functools
import math
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from competing_bandits_env.experiments.result import Result, Trajectories
from competing_bandits_env.experiments.simulation.chunks import Chunks
from competing_bandits_env.experiments.simulation.helpers import helpers_worth_having, helping
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.memory import room_for
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import OVER
from competing_bandits_env.market.trace import trace_bytes, trace_points, traced_rounds
from competing_bandits_env.policy import BasePolicy, BatchPolicy, CompiledPolicy
from competing_bandits_env.policy.games import Games
from competing_bandits_env.usercode.shipment import ship

CHUNK_BYTES = 2**24


def result_bytes(config: MarketConfig, details: bool) -> int:
    """What one game adds to a result."""
    return 8 * (config.n_firms + 5 + details * config.n_arms * (1 + 2 * config.n_firms))


def _play_as_helper(first: int, seed: int, every: int, details: bool, sent: list[Any], chunk: range) -> Any:
    config, *policies = sent
    run = Run(policies, config, range(first + chunk.start, first + chunk.stop), seed, every, details)
    run.play(1)
    return run.arrays()


class Run:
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
        return max(1, min(wanted, n_games, CHUNK_BYTES // each))

    def play(self, workers: int) -> None:
        size, n_games = self._chunk_size(workers), self.result.n_games
        chunks = Chunks(n_games, size)
        first = self._new_games(size)  # here, so that Ctrl-C can stop a compilation
        first.play()  # no game has started, so this only loads the loop
        if all(isinstance(policy, CompiledPolicy) for policy in self._policies):
            return self._play_on_threads(min(workers, math.ceil(n_games / size)), chunks, size, first)
        with self._helpers(workers, chunks):
            self._work(chunks, size, first)

    def _helpers(self, workers: int, chunks: Chunks) -> contextlib.AbstractContextManager[None]:
        result = self.result
        rounds = result.n_games * self._config.n_rounds
        # A batched policy gains little, and may round differently in chunks of another size.
        is_batched = any(isinstance(policy, BatchPolicy) for policy in self._policies)
        wanted = 0 if is_batched else helpers_worth_having(workers, result.n_games, rounds)
        if not (wanted and (shipment := ship([self._config, *self._policies]))):
            return contextlib.nullcontext()
        play = functools.partial(
            _play_as_helper, int(result.game[0]), result.seed, self._every, self._details
        )
        return helping(wanted, rounds, shipment, play, chunks, self._keep)

    def arrays(self) -> list[Any]:
        """All that playing fills in, with a row for each game."""
        records = [self.result, *filter(None, [self.result.trajectories])]
        held = [value for record in records for name, value in vars(record).items() if name != "rounds"]
        return [value for value in held if isinstance(value, np.ndarray)] + [self.finished]

    def _keep(self, chunk: range, arrays: list[Any]) -> None:
        for whole, part in zip(self.arrays(), arrays, strict=True):
            whole[chunk.start : chunk.stop] = part

    def _play_on_threads(self, workers: int, chunks: Chunks, size: int, first: Games) -> None:
        if workers == 1:
            return self._work(chunks, size, first)
        with ThreadPoolExecutor(workers) as pool:
            try:
                tasks = [pool.submit(self._work, chunks, size, None if n else first) for n in range(workers)]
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

    def _work(self, chunks: Chunks, size: int, games: Games | None) -> None:
        games = games or self._new_games(size)
        while not self._stop.is_set() and (chunk := chunks.take()):
            indices = self.result.game[chunk.start : chunk.stop]
            games.start(self.result.seed, indices, slice(len(indices)))
            try:
                games.play(self._stop.is_set)
            finally:
                self._collect(games, chunk.start, len(chunk))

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
