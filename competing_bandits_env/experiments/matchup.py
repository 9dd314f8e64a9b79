"""One seat in one market, in which many candidates are tried on the same games."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.simulation.runner import Chunk, Columns, Job, play_jobs, slowness
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.pools import Pool
from competing_bandits_env.policy.replay import check_repeatable

_TIE_BREAK = 1e-3  # the weight of customers' rewards, which alone rank a monopolist's policies
_SHORTEST, _MOST_ERROR = 128, 0.08
_SETUP_ROUNDS = 200  # a game's first rounds, when all is unknown, cost about this many later ones

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Matchup:
    """The candidate is firm `seat`, and each other firm draws its policy for each game from `rivals`."""

    config: MarketConfig
    rivals: Pool
    seat: int = 0
    workers: int | None = None

    def __post_init__(self) -> None:
        check_repeatable(self.rivals, [self.config])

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
        check_repeatable((policy for pool in pools for policy in pool), [self.config])
        trials = [Trial(self, pool, seed, range(n_games), self.config.horizon, tie_break) for pool in pools]
        return np.array(forecasts(trials)).T

    def telling_length(self, probe: BasePolicy, seed: int, n_games: int) -> int:
        """The fewest rounds of competition from which a game's share can be forecast well."""
        horizon, length = self.config.horizon, _SHORTEST + max(self.config.entry or [0])
        truth = self.shares([probe], seed, n_games)[:, 0]
        while length < horizon / 2:
            error = forecasts([Trial(self, Pool([probe]), seed, range(n_games), length)])[0] - truth
            if np.sqrt(np.mean(error**2)) < _MOST_ERROR:
                return length
            length *= 2
        return horizon


class Trial(NamedTuple):
    """Some games of a candidate, each played for `length` rounds of competition."""

    matchup: Matchup
    own: Pool
    seed: int
    games: range
    length: int
    tie_break: bool = False

    @property
    def recent(self) -> int:
        """The last rounds, from which the rest are forecast."""
        config = self.matchup.config
        return max(self.length - max(config.entry or [0]), 0) // 4 * (self.length < config.horizon)

    def job(self) -> Job:
        config, pools = self.matchup.config, [self.matchup.rivals] * self.matchup.config.n_firms
        pools[self.matchup.seat] = self.own
        end = config.head_start + config.warm_start + self.length
        return Job(config, pools, self.seed, self.games, _read, (end - self.recent, end)[not self.recent :])

    def shares(self, readings: list[Columns]) -> Floats:
        seat, horizon = self.matchup.seat, self.matchup.config.horizon
        won = readings[0]["won"][:, seat].astype(np.float64)
        if self.recent:
            won += (readings[1]["won"][:, seat] - won) * (1 + (horizon - self.length) / self.recent)
        return won / horizon + self.tie_break * _TIE_BREAK * readings[-1]["rewards"] / self.length


def _read(games: Games) -> Columns:
    return {"won": games.customers_won(), "rewards": games.competition_rewards()}


def forecasts(trials: Sequence[Trial]) -> list[Floats]:
    """Each game's share, if the rounds after `length` are split as the last quarter of those played."""
    shares = [np.zeros(len(trial.games)) for trial in trials]

    def keep(chunk: Chunk, readings: list[Columns]) -> None:
        number, places = chunk
        shares[number][places.start : places.stop] = trials[number].shares(readings)

    play_jobs([trial.job() for trial in trials], trials[0].matchup.workers, keep)
    return shares
