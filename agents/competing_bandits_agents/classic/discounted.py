"""Policies on counts that are multiplied by `decay` after every round of the market, for means that drift.

The discounting follows Garivier and Moulines (2011), and Raj and Kalyani (2017) for Thompson sampling, except
that the last round's result weighs `decay` here and 1 there. The prior does not decay.
"""

from dataclasses import dataclass

from competing_bandits_agents.classic.discounting import (
    discount,
    discounted_counts,
    memory_size,
    most_optimistic,
)
from competing_bandits_agents.classic.posterior import (
    FIRST_OF_TIES,
    OWN_OPTIONS,
    PRIOR_A,
    PRIOR_B,
    BayesianPolicy,
)
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import beta
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.policy.base import policy_kernel, seldom_drawing_kernel
from competing_bandits_env.policy.leader import best_arm_by

_DECAY, _BONUS = OWN_OPTIONS, OWN_OPTIONS + 1


@seldom_drawing_kernel
def _by_index(firm: Firm) -> int:
    options = firm.params
    discount(firm, options[_DECAY])
    return most_optimistic(
        firm, options[PRIOR_A], options[PRIOR_B], options[_BONUS], options[FIRST_OF_TIES] != 0
    )


@inline
def _sample(firm: Firm, arm: int) -> float:
    successes, failures = discounted_counts(firm, arm)
    return beta(firm.stream, firm.params[PRIOR_A] + successes, firm.params[PRIOR_B] + failures)


_best_sample = best_arm_by(_sample, own_counts=False)


@policy_kernel
def _by_sample(firm: Firm) -> int:
    discount(firm, firm.params[_DECAY])
    return _best_sample(firm, firm.params[FIRST_OF_TIES] != 0.0)


@dataclass(kw_only=True)
class DiscountedThompson(BayesianPolicy):
    """`thompson` on discounted counts."""

    decay: float = 0.97

    names = ("discounted_thompson",)
    choose = _by_sample

    def __post_init__(self) -> None:
        super().__post_init__()
        self.decay = check_number("decay", self.decay, 0, 1)

    def parameters(self, config: MarketConfig) -> list[float]:
        return [*super().parameters(config), self.decay, getattr(self, "c", 0.0)]

    def memory_size(self, config: MarketConfig) -> int:
        return memory_size(config.n_arms)


@dataclass(kw_only=True)
class DiscountedIndex(DiscountedThompson):
    """`bayes_index` on discounted counts."""

    c: float = 1.0

    names = ("discounted_index",)
    choose = _by_index

    def __post_init__(self) -> None:
        super().__post_init__()
        self.c = check_number("c", self.c, -1e6, 1e6)
