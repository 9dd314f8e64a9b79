"""Optimism in the face of uncertainty."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.scores import check_ties, highest
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline
from competing_bandits_env.policy.base import CompiledPolicy, policy_kernel

_GAMMA, _FIRST_OF_TIES = range(2)  # firm.params
# firm.memory. Until customer _VALID_UNTIL, no arm but the leader can have an index above _CEILING.
_LEADER, _VALID_UNTIL, _CEILING, _OPTIMISM, _INDICES = range(5)


@inline
def _index(firm: Firm, arm: int, optimism: float) -> float:
    pulls = firm.pulls[arm]
    return firm.successes[arm] / pulls + math.sqrt(optimism / pulls) if pulls else math.inf


@outline
def _compare_all(firm: Firm) -> int:
    memory, t = firm.memory, firm.customers + 1
    indices = memory[_INDICES : _INDICES + firm.n_arms]
    optimism = firm.params[_GAMMA] * math.log(t)
    for arm in range(firm.n_arms):
        indices[arm] = _index(firm, arm, optimism)
    leader = highest(firm, indices, firm.params[_FIRST_OF_TIES] != 0.0)
    memory[_VALID_UNTIL] = 0.0
    if leader == firm.last_arm:  # a streak, which is likely to go on
        memory[_LEADER], memory[_OPTIMISM], memory[_VALID_UNTIL] = leader, optimism, t + 1 + t // 256
        later, ceiling = firm.params[_GAMMA] * math.log(memory[_VALID_UNTIL]), -math.inf
        for arm in range(firm.n_arms):
            ceiling = max(ceiling, -math.inf if arm == leader else _index(firm, arm, later))
        memory[_CEILING] = ceiling
    return leader


@policy_kernel
def _choose(firm: Firm) -> int:
    memory, arm = firm.memory, firm.last_arm
    # Indices grow with t, so the leader's under the earlier optimism is a floor for its true one.
    on_streak = firm.customers < memory[_VALID_UNTIL] and arm == memory[_LEADER]
    if on_streak and _index(firm, arm, memory[_OPTIMISM]) > memory[_CEILING]:
        return arm
    return _compare_all(firm)


@dataclass(kw_only=True)
class UCB(CompiledPolicy):
    """Each arm once, then the highest mean + sqrt(`gamma` ln t / pulls) for the firm's t-th customer.

    Attributes:
        gamma: The weight of optimism.
        ties: `"random"`, or `"first"` for the lowest index.
    """

    gamma: float = 3.0
    ties: str = "random"

    choose = _choose
    observes = False

    def __post_init__(self) -> None:
        self.gamma, self.ties = check_number("gamma", self.gamma, 0, 1e6), check_ties(self.ties)

    def parameters(self, config: MarketConfig) -> list[float]:
        return [self.gamma, self.ties == "first"]

    def memory_size(self, config: MarketConfig) -> int:
        return _INDICES + config.n_arms
