"""Balanced exploration: keep all arms equally popular, then commit."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.commitment import commit, committed_arm
from competing_bandits_agents.classic.laggards import FIRST_OF_TIES, laggard_size, lagging_arm
from competing_bandits_agents.classic.ties import check_ties
from competing_bandits_env.checks import check_choice, check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.policy.base import CompiledPolicy, policy_kernel
from competing_bandits_env.policy.leader import highest

_COUNTS_ROUNDS, _THRESHOLD = FIRST_OF_TIES + 1, FIRST_OF_TIES + 2
_DEFAULT_SCALES = {"rewards": 2.0, "rounds": 1.0}


@policy_kernel
def _choose(firm: Firm) -> int:
    if committed_arm(firm) >= 0:
        return committed_arm(firm)
    laggard = lagging_arm(firm)
    if firm.params[_COUNTS_ROUNDS] != 0.0:
        if firm.customers + 1 <= firm.params[_THRESHOLD]:
            return laggard
    elif firm.successes[laggard] < firm.params[_THRESHOLD]:
        return laggard
    start = laggard_size(firm.n_arms)
    means = firm.memory[start : start + firm.n_arms]
    for arm in range(firm.n_arms):
        means[arm] = firm.successes[arm] / max(firm.pulls[arm], 1)
    return commit(firm, highest(firm, means, firm.params[FIRST_OF_TIES] != 0.0))


@dataclass(kw_only=True)
class Balanced(CompiledPolicy):
    """BE in Shah et al. (2018): the arm with the least cumulative reward, then the best empirical mean.

    It explores up to a threshold of `scale` x ln ln T x ln T, where T is the horizon.

    Attributes:
        stop: `"rewards"` commits once every arm has that much reward, so an arm that almost never pays keeps
            it exploring. This is our reconstruction. `"rounds"` commits after that many customers, as the
            poster words it, which is too soon to find the best arm reliably.
        scale: By default 2 for `"rewards"` and 1 for `"rounds"`.
        ties: `"random"`, or `"first"` for the lowest index.
    """

    stop: str = "rewards"
    scale: float | None = None
    ties: str = "random"

    names = ("balanced", "be")
    choose = _choose
    observes = False

    def __post_init__(self) -> None:
        self.stop, self.ties = check_choice("stop", self.stop, _DEFAULT_SCALES), check_ties(self.ties)
        if self.scale is not None:
            self.scale = check_number("scale", self.scale, 0, 1e9, strict=True)

    def parameters(self, config: MarketConfig) -> list[float]:
        log_t = math.log(max(config.horizon, 3))  # ln ln T is not positive below 3
        threshold = (self.scale or _DEFAULT_SCALES[self.stop]) * math.log(log_t) * log_t
        return [self.ties == "first", self.stop == "rounds", threshold]

    def memory_size(self, config: MarketConfig) -> int:
        return laggard_size(config.n_arms) + config.n_arms
