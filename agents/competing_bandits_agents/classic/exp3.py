"""Exp3 (Auer, Cesa-Bianchi, Freund and Schapire, 2002).

Of K arms, one is drawn with chance p = (1 - gamma) x weight / total + gamma / K. Its weight is then
multiplied by exp(gamma x reward / (p K)). That needs the chance of the firm's own draw, so it makes no use of
shared data.
"""

import math
from dataclasses import dataclass

from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import below, uniform
from competing_bandits_env.market.softmax import draw_by_weight, total_weight
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import outline, unsigned
from competing_bandits_env.policy.base import CompiledPolicy, policy_kernel

_TOTAL, _WEIGHTS = range(2)  # firm.memory. The weights' logarithms follow them, since a weight may underflow


@outline
def _rescale(firm: Firm) -> None:
    weights, logs = (
        part(firm.memory, _WEIGHTS, firm.n_arms),
        part(firm.memory, _WEIGHTS + firm.n_arms, firm.n_arms),
    )
    top = -math.inf
    for arm in range(len(logs)):
        top = max(top, logs[arm])
    for arm in range(len(logs)):
        logs[arm] -= top
        weights[arm] = math.exp(logs[arm])
    firm.memory[_TOTAL] = total_weight(weights)


@policy_kernel
def _choose(firm: Firm) -> int:
    memory, n_arms, gamma = firm.memory, firm.n_arms, firm.params[0]
    weights, total = part(memory, _WEIGHTS, n_arms), memory[_TOTAL]
    if total:
        arm, log = unsigned(firm.last_arm), unsigned(_WEIGHTS + n_arms + firm.last_arm)
        memory[log] += (
            firm.last_reward * gamma * total / ((1 - gamma) * n_arms * weights[arm] + gamma * total)
        )
        before, weights[arm] = weights[arm], math.exp(memory[log])
        memory[_TOTAL] += weights[arm] - before
    if not 0 < memory[_TOTAL] < 1e100:
        _rescale(firm)
    if uniform(firm.stream) < gamma:
        return below(firm.stream, n_arms)
    return draw_by_weight(weights, uniform(firm.stream) * memory[_TOTAL])


@dataclass(kw_only=True)
class Exp3(CompiledPolicy):
    """Exponential weights on estimated rewards, with a uniform arm for a fraction `gamma` of customers."""

    gamma: float = 0.1

    names = ("exp3",)
    choose = _choose
    observes = False

    def __post_init__(self) -> None:
        self.gamma = check_number("gamma", self.gamma, 0, 1, strict=True)

    def parameters(self, config: MarketConfig) -> list[float]:
        return [self.gamma]

    def memory_size(self, config: MarketConfig) -> int:
        return _WEIGHTS + 2 * config.n_arms
