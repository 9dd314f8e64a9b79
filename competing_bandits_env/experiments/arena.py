"""One seat in one market, in which many candidates are tried on the same games."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.simulation.runner import slowness
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.limits import available_cores
from competing_bandits_env.market.memory import room_for
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.policy import BasePolicy, CompiledPolicy
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.pools import Pool

_MOST_SLOTS, _MOST_BYTES = 1024, 2**25
_TIE_BREAK = 1e-3  # the weight of customers' rewards, which alone rank a monopolist's policies
_SHORTEST, _MOST_ERROR = 128, 0.08
_SETUP_ROUNDS = 200  # a game's first rounds, when all is unknown, cost about this many later ones

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Arena:
    """The candidate is firm `seat`, and each other firm draws its policy for each game from `rivals`."""

    config: MarketConfig
    rivals: Pool
    seat: int = 0
    workers: int | None = None

    def cost(self, length: int | None = None) -> float:
        """Roughly how many default games take as long as one of these, with `length` rounds of competition.

        It is worked out and not timed, so that it never changes a run.
        """
        config, default = self.config, MarketConfig()
        rounds = config.head_start + config.warm_start * config.n_firms / 2 + (length or config.horizon)
        size = max(config.n_arms + config.n_firms + 12, 24) / 24
        is_restless = config.externality is not None or config.data_sharing or config.choice != "hardmax"
        extra = 3 if config.drift else 1.5 if is_restless else 1
        return (
            slowness(self.rivals)
            * size
            * extra
            * (rounds + _SETUP_ROUNDS)
            / (default.n_rounds + _SETUP_ROUNDS)
        )

    def shares(
        self, candidates: Sequence[BasePolicy | Pool], seed: int, n_games: int, tie_break: bool = False
    ) -> Floats:
        """(games, candidates) Market shares."""
        pools = [each if isinstance(each, Pool) else Pool([each]) for each in candidates]
        for pool in pools:
            self.forecast(pool, seed, range(1), 1)  # here, so that Ctrl-C can stop a compilation
        chunks = [range(n_games)[at : at + _MOST_SLOTS] for at in range(0, n_games, _MOST_SLOTS)]
        parts = self.map(
            lambda task: self.forecast(task[0], seed, task[1], self.config.horizon, tie_break),
            [(pool, chunk) for pool in pools for chunk in chunks],
            [policy for pool in pools for policy in pool],
        )
        return np.concatenate(parts).reshape(len(pools), n_games).T

    def map(
        self, play: Callable[[Any], Any], tasks: Iterable[Any], candidates: Sequence[BasePolicy] = ()
    ) -> list[Any]:
        """Do tasks on all cores, unless a policy needs Python."""
        if not all(isinstance(policy, CompiledPolicy) for policy in (*candidates, *self.rivals)):
            return list(map(play, tasks))
        with ThreadPoolExecutor(self.workers or available_cores()) as threads:
            return list(threads.map(play, tasks))

    def telling_length(self, probe: BasePolicy, seed: int, n_games: int) -> int:
        """The fewest rounds of competition from which a game's share can be forecast well."""
        horizon, length = self.config.horizon, _SHORTEST + max(self.config.entry or [0])
        truth = self.shares([probe], seed, n_games)[:, 0]
        while length < horizon / 2:
            error = self.forecast(Pool([probe]), seed, range(n_games), length) - truth
            if np.sqrt(np.mean(error**2)) < _MOST_ERROR:
                return length
            length *= 2
        return horizon

    def forecast(self, own: Pool, seed: int, indices: range, length: int, tie_break: bool = False) -> Floats:
        """Each game's share, if the rounds after `length` are split as the last quarter of those played."""
        config, pools = self.config, [self.rivals] * self.config.n_firms
        pools[self.seat] = own
        memory = max(policy.memory_size(config) for policy in (*own, *self.rivals))
        room = room_for(config, memory, observation_size(config, "public")).n_bytes
        if len(indices) > 1 and len(indices) * room > _MOST_BYTES:
            halves = indices[: len(indices) // 2], indices[len(indices) // 2 :]
            return np.concatenate([self.forecast(own, seed, half, length, tie_break) for half in halves])
        games, end = Games(config, pools, len(indices)), config.head_start + config.warm_start + length
        games.start(seed, np.array(indices))
        recent = max(length - max(config.entry or [0]), 0) // 4 * (length < config.horizon)
        games.play_until(end - recent)
        won = games.customers_won()[:, self.seat].astype(np.float64)
        if recent:
            games.play_until(end)
            won += (games.customers_won()[:, self.seat] - won) * (1 + (config.horizon - length) / recent)
        return won / config.horizon + tie_break * _TIE_BREAK * games.competition_rewards() / length
