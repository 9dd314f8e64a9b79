"""The experiments of Shah, Blanchet and Johari's poster (2018). Each is played once, when first asked for."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from competing_bandits_env.experiments.equilibria import Floats
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.experiments.welfare import RegretMeter
from competing_bandits_env.market.config import MarketConfig

POLICIES = {
    "UCB": "ucb",
    "REC": "explore_then_commit",
    "BE": "balanced",
    "BE-AE": "balanced_elimination",
    "BE, stopped by rounds": "balanced(stop=rounds)",
}
ALPHAS = (0.0, 0.5, 1.0, 2.0)
MEANS = (0.5, 0.3)
FIGURE_ALPHA, FIGURE_HORIZON = 1.0, 30_000
FIT_FROM = 10**4
_RESAMPLES = 1000


class Poster:
    """One firm, two arms and externality arrivals. Long horizons get fewer games."""

    def __init__(self, n_games: int, seed: int, workers: int | None = None, longest: int = 10**6) -> None:
        self.horizons = [10**power for power in range(3, round(math.log10(longest)) + 1)]
        self._n_games, self._seed, self._workers = n_games, seed, workers
        self._play, self._meter = functools.cache(self._simulate), functools.cache(self._new_meter)

    def n_games(self, horizon: int) -> int:
        multiple = 2 if horizon <= FIGURE_HORIZON else 0.4 if horizon <= 10**5 else 0.1
        return max(round(multiple * self._n_games), 2)

    def regret(self, label: str, alpha: float, horizon: int) -> Floats:
        """(games,) The oracle's total reward less the policy's."""
        return self._meter(alpha, horizon).regret(self._play(POLICIES[label], alpha, horizon))

    def mostly_wrong(self, label: str, alpha: float, horizon: int) -> float:
        """The fraction of games in which the worse arm got most of the pulls."""
        wrong_pulls = self._play(POLICIES[label], alpha, horizon).regret / (MEANS[0] - MEANS[1])
        return float(np.mean(wrong_pulls > horizon / 2))

    def oracle_shortfall(self, alpha: float, horizon: int) -> Floats:
        """(games,) The rewards that the oracle loses to customers who dislike its arm.

        Its mean is T mu* less the oracle's reward. Pairing with the same game without externalities removes
        the noise of the rewards themselves, which would swamp a shortfall of order ln T.
        """
        return -self._meter(alpha, horizon).regret(self._play("oracle", None, horizon))

    def _market(self, alpha: float | None, horizon: int) -> MarketConfig:
        return MarketConfig(n_firms=1, warm_start=0, instance=MEANS, externality=alpha, horizon=horizon)

    def _new_meter(self, alpha: float, horizon: int) -> RegretMeter:
        return RegretMeter(self._market(alpha, horizon), self.n_games(horizon), self._seed, self._workers)

    def _simulate(self, policy: str, alpha: float | None, horizon: int) -> Result:
        config = self._market(alpha, horizon)
        return simulate(
            [policy], self.n_games(horizon), seed=self._seed, workers=self._workers, config=config
        )


def exponent(values: Mapping[int, float | Floats]) -> Floats:
    """The least-squares p in value = c T^p, over horizons from FIT_FROM. NaN if a value is not positive."""
    horizons = [horizon for horizon in values if horizon >= FIT_FROM]
    x, y = np.log(horizons) - np.log(horizons).mean(), np.array([values[horizon] for horizon in horizons])
    return x @ np.log(np.where(y > 0, y, np.nan)) / (x @ x)


def growth(samples: Mapping[int, Floats]) -> tuple[float, float, float]:
    """The exponent of the means, and a 95% interval from resampling each horizon's games."""
    rng = np.random.default_rng(0)
    resampled = {
        horizon: np.array([rng.choice(values, len(values)).mean() for _ in range(_RESAMPLES)])
        for horizon, values in samples.items()
    }
    low, high = np.quantile(exponent(resampled), [0.025, 0.975])
    return float(exponent({horizon: values.mean() for horizon, values in samples.items()})), low, high
