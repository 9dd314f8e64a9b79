"""Random exploration, then one arm for good."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.commitment import COMMITTED, commit, committed_arm
from competing_bandits_agents.classic.ties import check_ties
from competing_bandits_env.checks import check_count
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import below
from competing_bandits_env.market.limits import MAX_ROUNDS
from competing_bandits_env.market.state import Firm
from competing_bandits_env.policy.base import CompiledPolicy, policy_kernel
from competing_bandits_env.policy.leader import highest

_CUSTOMERS, _FIRST_OF_TIES = range(2)  # firm.params
_REWARDS = COMMITTED + 1  # firm.memory


@policy_kernel
def _choose(firm: Firm) -> int:
    if committed_arm(firm) >= 0:
        return committed_arm(firm)
    if firm.customers < firm.params[_CUSTOMERS]:
        return below(firm.stream, firm.n_arms)
    rewards = firm.memory[_REWARDS : _REWARDS + firm.n_arms]
    for arm in range(firm.n_arms):
        rewards[arm] = firm.successes[arm]
    return commit(firm, highest(firm, rewards, firm.params[_FIRST_OF_TIES] != 0.0))


@dataclass(kw_only=True)
class ExploreThenCommit(CompiledPolicy):
    """REC in Shah et al. (2018): uniform arms at first, then always the arm that gave the most reward.

    Attributes:
        customers: How many customers get a uniform arm. By default the square root of the horizon.
        ties: `"random"`, or `"first"` for the lowest index.
    """

    customers: int | None = None
    ties: str = "random"

    names = ("explore_then_commit", "rec")
    choose = _choose
    observes = False

    def __post_init__(self) -> None:
        if self.customers is not None:
            self.customers = check_count("customers", self.customers, 1, MAX_ROUNDS)
        self.ties = check_ties(self.ties)

    def parameters(self, config: MarketConfig) -> list[float]:
        return [self.customers or math.isqrt(config.horizon), self.ties == "first"]

    def memory_size(self, config: MarketConfig) -> int:
        return _REWARDS + config.n_arms
