"""Policies that pull the arm with the best posterior index."""

import math
from dataclasses import dataclass
from typing import ClassVar

from competing_bandits_agents.classic.posterior import FIRST_OF_TIES, OWN_OPTIONS, BayesianPolicy, posterior
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import below, uniform
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.policy.base import policy_kernel, seldom_drawing_kernel
from competing_bandits_env.policy.leader import SCORES, best_arm_by

_BONUS, _EPSILON = OWN_OPTIONS, OWN_OPTIONS + 1


@inline
def optimistic_mean(a: float, b: float, c: float) -> float:
    """The mean of Beta(a, b), plus c standard deviations."""
    mean = a / (a + b)
    return mean + c * math.sqrt(mean * (1.0 - mean) / (a + b + 1.0)) if c != 0.0 else mean


@inline
def _index(firm: Firm, arm: int) -> float:
    a, b = posterior(firm, arm)
    return optimistic_mean(a, b, firm.params[_BONUS])


_best_arm = best_arm_by(_index, own_counts=True)


@seldom_drawing_kernel
def _greedy(firm: Firm) -> int:
    return _best_arm(firm, firm.params[FIRST_OF_TIES] != 0.0)


@policy_kernel
def _epsilon_greedy(firm: Firm) -> int:
    best = _best_arm(firm, firm.params[FIRST_OF_TIES] != 0.0)
    return below(firm.stream, firm.n_arms) if uniform(firm.stream) < firm.params[_EPSILON] else best


class Greedy(BayesianPolicy):
    """DG in Aridor et al. (2019): the arm with the highest posterior mean."""

    names: ClassVar[tuple[str, ...]] = ("greedy", "dg")
    choose = _greedy

    def parameters(self, config: MarketConfig) -> list[float]:
        return [*super().parameters(config), getattr(self, "c", 0.0), getattr(self, "epsilon", 0.0)]

    def memory_size(self, config: MarketConfig) -> int:
        return SCORES + config.n_arms


@dataclass(kw_only=True)
class EpsilonGreedy(Greedy):
    """DEG in Aridor et al. (2019): a uniform arm with chance `epsilon`, and otherwise greedy."""

    epsilon: float = 0.05

    names = ("epsilon_greedy", "deg")
    choose = _epsilon_greedy

    def __post_init__(self) -> None:
        super().__post_init__()
        self.epsilon = check_number("epsilon", self.epsilon, 0, 1)


@dataclass(kw_only=True)
class BayesIndex(Greedy):
    """The arm with the highest posterior mean + `c` x posterior standard deviation."""

    c: float = 1.0

    names = ("bayes_index",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.c = check_number("c", self.c, -1e6, 1e6)
