"""The regret that studies report."""

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.market.config import MarketConfig


class RegretMeter:
    """Measures the regret of any policies on one set of games.

    It is market regret, except with externalities. There the best arm pays only customers who like it, so
    regret is the total reward when every firm is the oracle, less the policies', game by game.
    """

    def __init__(self, config: MarketConfig, n_games: int, seed: int, workers: int | None = None) -> None:
        self.oracle_reward: NDArray[np.int64] | None = None
        if config.externality is not None:
            oracles = ["oracle"] * config.n_firms
            self.oracle_reward = simulate(
                oracles, n_games, seed=seed, workers=workers, config=config
            ).total_reward

    def regret(self, result: Result) -> NDArray[np.float64]:
        if self.oracle_reward is None:
            return result.regret
        return (self.oracle_reward - result.total_reward).astype(np.float64)
