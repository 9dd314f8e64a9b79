"""Boltzmann exploration (Sutton and Barto, 1998): chances proportional to exp(mean / temperature)."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.lottery import draw_arm, total_weight
from competing_bandits_agents.classic.posterior import OWN_OPTIONS, BayesianPolicy, posterior
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline, unsigned
from competing_bandits_env.native.structs import part
from competing_bandits_env.policy.base import policy_kernel
from competing_bandits_env.policy.index import only_own_news

_TEMPERATURE = OWN_OPTIONS
_HEARD, _ORIGIN, _WEIGHTS = range(3)  # firm.memory. Weights are relative to that of a mean at the origin


@inline
def _mean(firm: Firm, arm: int) -> float:
    a, b = posterior(firm, arm)
    return a / (a + b)


@inline
def _weigh(firm: Firm, arm: int) -> None:
    lead = _mean(firm, arm) - firm.memory[_ORIGIN]
    firm.memory[unsigned(_WEIGHTS + arm)] = math.exp(lead / firm.params[_TEMPERATURE])


@outline
def _weigh_all(firm: Firm) -> None:
    firm.memory[_ORIGIN] = 0.0
    for arm in range(firm.n_arms):
        firm.memory[_ORIGIN] = max(firm.memory[_ORIGIN], _mean(firm, arm))
    for arm in range(firm.n_arms):
        _weigh(firm, arm)


@policy_kernel
def _choose(firm: Firm) -> int:
    weights, total = part(firm.memory, _WEIGHTS, firm.n_arms), 0.0
    if only_own_news(firm, _HEARD):
        _weigh(firm, firm.last_arm)
        total = total_weight(weights)
    if not 1e-100 < total < 1e100:
        _weigh_all(firm)
        total = total_weight(weights)
    return draw_arm(firm, weights, total)


@dataclass(kw_only=True)
class Boltzmann(BayesianPolicy):
    """An arm with chance proportional to exp(posterior mean / `temperature`)."""

    temperature: float = 0.05

    names = ("boltzmann",)
    choose = _choose

    def __post_init__(self) -> None:
        super().__post_init__()
        self.temperature = check_number("temperature", self.temperature, 1e-9, 1e9)
        if self.ties != "random":
            raise ValueError("boltzmann draws its arm, so it has no ties to break.")

    def parameters(self, config: MarketConfig) -> list[float]:
        return [*super().parameters(config), self.temperature]

    def memory_size(self, config: MarketConfig) -> int:
        return _WEIGHTS + config.n_arms
