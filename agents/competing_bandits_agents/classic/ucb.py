"""Optimism in the face of uncertainty."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.ties import check_ties
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.policy.base import CompiledPolicy, seldom_drawing_kernel
from competing_bandits_env.policy.leader import best_rising_arm, rising_memory

_GAMMA, _FIRST_OF_TIES = range(2)  # firm.params


@inline
def _index(firm: Firm, arm: int, t: int) -> float:
    pulls, optimism = firm.pulls[arm], firm.params[_GAMMA] * math.log(t)
    return firm.successes[arm] / pulls + math.sqrt(optimism / pulls) if pulls else math.inf


_best_arm = best_rising_arm(_index)


@seldom_drawing_kernel
def _choose(firm: Firm) -> int:
    return _best_arm(firm, firm.params[_FIRST_OF_TIES] != 0.0)


@dataclass(kw_only=True)
class UCB(CompiledPolicy):
    """Each arm once, then the highest mean + sqrt(`gamma` ln t / pulls) for the firm's t-th result.

    Attributes:
        gamma: The weight of optimism.
        ties: `"random"`, or `"first"` for the lowest index.
    """

    gamma: float = 3.0
    ties: str = "random"

    names = ("ucb",)
    choose = _choose
    observes = False

    def __post_init__(self) -> None:
        self.gamma, self.ties = check_number("gamma", self.gamma, 0, 1e6), check_ties(self.ties)

    def parameters(self, config: MarketConfig) -> list[float]:
        return [self.gamma, self.ties == "first"]

    def memory_size(self, config: MarketConfig) -> int:
        return rising_memory(config.n_arms)
