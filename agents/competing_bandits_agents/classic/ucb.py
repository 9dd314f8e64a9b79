"""Optimism in the face of uncertainty."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.ties import check_ties
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline
from competing_bandits_env.policy.base import CompiledPolicy, policy_kernel
from competing_bandits_env.policy.index import highest, only_own_news

_GAMMA, _FIRST_OF_TIES = range(2)  # firm.params
# firm.memory. Until result _VALID_UNTIL, no arm but the leader can have an index above _CEILING.
_HEARD, _LEADER, _VALID_UNTIL, _CEILING, _OPTIMISM, _INDICES = range(6)


@inline
def _index(firm: Firm, arm: int, optimism: float) -> float:
    pulls = firm.pulls[arm]
    return firm.successes[arm] / pulls + math.sqrt(optimism / pulls) if pulls else math.inf


@outline
def _compare_all(firm: Firm) -> int:
    memory, t = firm.memory, firm.customers + firm.borrowed + 1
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
    on_streak = only_own_news(firm, _HEARD) and arm == memory[_LEADER]
    on_streak &= firm.customers + firm.borrowed < memory[_VALID_UNTIL]
    if on_streak and _index(firm, arm, memory[_OPTIMISM]) > memory[_CEILING]:
        return arm
    return _compare_all(firm)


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
        return _INDICES + config.n_arms
