"""The experiments of Shah, Blanchet and Johari's poster (2018). Each is played once, when first asked for."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from competing_bandits_env.experiments.equilibria import Floats
from competing_bandits_env.experiments.intervals import Interval, interval
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation import Archive
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import make_policy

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


class Poster:
    """One firm, two arms and externality arrivals. Long horizons get fewer games."""

    def __init__(self, n_games: int, seed: int, workers: int | None = None, longest: int = 10**6) -> None:
        self.horizons = [10**power for power in range(3, round(math.log10(longest)) + 1)]
        self._n_games = n_games
        self._policy = functools.cache(make_policy)
        self._archive = functools.cache(lambda config: Archive(config, seed, workers))

    def n_games(self, horizon: int, label: str = "", alpha: float | None = None) -> int:
        """BE-AE's regret lies in rare wrong commitments, so at the poster's own alpha it gets more games."""
        multiple = 2 if horizon <= FIGURE_HORIZON else 0.4 if horizon <= 10**5 else 0.04
        if (label, alpha) == ("BE-AE", FIGURE_ALPHA):
            multiple = 2 if horizon <= 10**5 else 0.6
        return max(round(multiple * self._n_games), 2)

    def regret(self, label: str, alpha: float, horizon: int) -> Floats:
        """(games,) The oracle's total reward less the policy's."""
        count = self.n_games(horizon, label, alpha)
        oracle, own = (
            self._play(name, alpha, horizon, count).total_reward for name in ("oracle", POLICIES[label])
        )
        return np.subtract(oracle, own, dtype=np.float64)

    def mostly_wrong(self, label: str, alpha: float, horizon: int) -> float:
        """The fraction of games in which the worse arm got most of the pulls."""
        result = self._play(POLICIES[label], alpha, horizon, self.n_games(horizon, label, alpha))
        return float(np.mean(result.market_regret / (MEANS[0] - MEANS[1]) > horizon / 2))

    def oracle_shortfall(self, alpha: float, horizon: int) -> Floats:
        """(games,) The rewards that the oracle loses to customers who dislike its arm.

        Its mean is T mu* less the oracle's reward. Pairing with the same game without externalities removes
        the noise of the rewards themselves, which would swamp a shortfall of order ln T.
        """
        plain, own = (
            self._play("oracle", a, horizon, self.n_games(horizon)).total_reward for a in (None, alpha)
        )
        return np.subtract(plain, own, dtype=np.float64)

    def _play(self, policy: str, alpha: float | None, horizon: int, n_games: int) -> Result:
        config = MarketConfig(n_firms=1, warm_start=0, instance=MEANS, externality=alpha, horizon=horizon)
        return self._archive(config).result([self._policy(policy)], n_games)


def regret_interval(regrets: Floats, horizon: int) -> Interval:
    """The game that a sample may have missed is one spent on the worse arm."""
    return interval(regrets, (min(regrets.min(), 0), max(regrets.max(), (MEANS[0] - MEANS[1]) * horizon)))


def shortfall_interval(shortfalls: Floats, horizon: int) -> Interval:
    """The oracle makes no choice that could go wrong, so its shortfall has no rare part."""
    return interval(shortfalls, (0, 2 * shortfalls.max()))


def exponent(values: Mapping[int, float | Floats]) -> Floats:
    """The least-squares p in value = c T^p, over horizons from FIT_FROM. NaN if a value is not positive."""
    horizons = [horizon for horizon in values if horizon >= FIT_FROM]
    x, y = np.log(horizons) - np.log(horizons).mean(), np.array([values[horizon] for horizon in horizons])
    return x @ np.log(np.where(y > 0, y, np.nan)) / (x @ x)


def growth(estimates: Mapping[int, Interval]) -> Interval:
    """The exponent of the means. Its ends are the flattest and the steepest fits within their intervals."""
    middle = np.mean([math.log(horizon) for horizon in estimates if horizon >= FIT_FROM])
    ends = [
        {
            t: max(own.high if (math.log(t) > middle) == steep else own.low, 1e-9)
            for t, own in estimates.items()
        }
        for steep in (False, True)
    ]
    mean, low, high = (float(exponent(v)) for v in ({t: own.mean for t, own in estimates.items()}, *ends))
    return Interval(mean, max(low, min(mean, 0)), high)  # a longer game cannot cost less
