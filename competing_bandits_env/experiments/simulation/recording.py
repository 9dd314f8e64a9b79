"""Filling in a `Result`, chunk by chunk."""

import operator
from typing import Any

import numpy as np

from competing_bandits_env.experiments.result import Result, Trajectories
from competing_bandits_env.experiments.simulation.runner import Chunk, Columns
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.trace import trace_bytes, trace_points, traced_rounds
from competing_bandits_env.policy.games import Games


def result_bytes(config: MarketConfig, details: bool) -> int:
    """What one game adds to a result."""
    return 8 * (config.n_firms + 5 + details * config.n_arms * (1 + 2 * config.n_firms))


class Recording:
    """A result with room for some games.

    Attributes:
        finished: Which of them are over.
        arms_hashes: For each, a hash of the arms that plain policies chose.
    """

    def __init__(
        self,
        config: MarketConfig,
        labels: tuple[str, ...],
        seed: int,
        games: range,
        every: int,
        details: bool,
    ) -> None:
        self._config, self._every, self._points = config, every, trace_points(config, every)
        n_games = len(games)
        limits.check_size(
            f"The result of n_games={n_games:,}",
            n_games * result_bytes(config, details),
            "Play fewer games at a time.",
            limits.MAX_RESULT_BYTES,
        )
        limits.check_size(
            f"The trajectories of n_games={n_games:,} with {self._points:,} points each",
            n_games * trace_bytes(config, every),
            "Play fewer games, or keep one point in k rounds with trajectories=k.",
        )
        self.result = Result(
            config,
            labels,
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
        self.finished, self.arms_hashes = np.zeros(n_games, bool), np.zeros(n_games, np.int64)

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

    def keep(self, chunk: Chunk, readings: list[Columns]) -> None:
        rows = slice(chunk[1].start, chunk[1].stop)
        for name, values in readings[0].items():
            whole = operator.attrgetter(name)(self)[rows]
            whole.reshape(values.shape)[:] = values


def read_games(games: Games, every: int, details: bool) -> Columns:
    """What a `Recording` keeps, each under its name there. Trajectories are flat within a game."""
    config, table = games.config, games.games
    columns = {
        "result.market_share": games.firms["won"] / config.horizon,
        "result.total_reward": games.competition_rewards(),
        "result.market_regret": table["regret"],
        "result.end_of_game": table["end_of_game"],
        "result.regret_before": table["regret_before"],
    }
    if details:
        columns["result.means"] = games.first_means()
        columns["result.pulls"], columns["result.rewards"] = games.own_counts()
    if every:
        customers = (traced_rounds(config, every) - config.head_start - config.warm_start).clip(1)
        columns |= {
            "result.trajectories.reputation": table["trace_reputation"],
            "result.trajectories.share": table["trace_won"] / customers.repeat(config.n_firms),
            "result.trajectories.reward": table["trace_reward"],
            "result.trajectories.market_regret": table["trace_regret"],
        }
    if games.plain.policies:
        columns["arms_hashes"] = np.array(games.plain.arms_hashes(games.n_slots))
    return columns | {"finished": games.ended()}
