"""Policies on counts that are multiplied by `decay` after every round of the market, for means that drift.

The discounting is that of Garivier and Moulines (2011), and of Raj and Kalyani (2017) for Thompson sampling.
The prior does not decay.
"""

from dataclasses import dataclass

from competing_bandits_agents.classic.greedy import optimistic_mean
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
from competing_bandits_env.market.sharing import shared_result, unheard_rounds
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline, unsigned
from competing_bandits_env.native.structs import part
from competing_bandits_env.policy.base import policy_kernel
from competing_bandits_env.policy.index import HEARD, SCORES, best_arm_by

_DECAY, _BONUS = OWN_OPTIONS, OWN_OPTIONS + 1
# In firm.memory the scores are followed by each arm's failures, and then by each arm's successes.
_NEGLIGIBLE = 1e-200  # added to each count, because the tiniest floats are many times slower


@inline
def _add_and_decay(firm: Firm, arm: int, reward: int, rounds: int) -> None:
    counts, decay = part(firm.memory, SCORES + firm.n_arms, 2 * firm.n_arms), firm.params[_DECAY]
    kept, added = decay if rounds == 1 else decay**rounds, reward * firm.n_arms + arm if arm >= 0 else -1
    for index in range(len(counts)):
        counts[index] = (counts[index] + (1.0 if index == added else 0.0)) * kept + _NEGLIGIBLE


@outline
def _catch_up(firm: Firm) -> None:
    """At a first turn, or after rounds that went to rivals."""
    counts, n_arms = part(firm.memory, SCORES + firm.n_arms, 2 * firm.n_arms), firm.n_arms
    if firm.customers and not firm.memory[HEARD]:  # a Player that joins late knows no result's age
        for arm in range(n_arms):
            counts[arm], counts[n_arms + arm] = firm.pulls[arm] - firm.successes[arm], firm.successes[arm]
        return
    _add_and_decay(firm, firm.last_arm, firm.last_reward, firm.round - firm.last_round_served)
    weight, rounds = firm.params[_DECAY], unheard_rounds(firm)
    for played in range(rounds.stop - 1, rounds.start - 1, -1):
        arm, reward = shared_result(firm.shared[played])
        if arm >= 0:
            counts[reward * n_arms + arm] += weight
        weight *= firm.params[_DECAY] * (weight > _NEGLIGIBLE)


@inline
def _discount(firm: Firm) -> None:
    if firm.memory[HEARD] and firm.round - firm.last_round_served == 1:
        _add_and_decay(firm, firm.last_arm, firm.last_reward, 1)
    else:
        _catch_up(firm)
        firm.memory[HEARD] = 1.0


@inline
def _posterior(firm: Firm, arm: int) -> tuple[float, float]:
    counts = part(firm.memory, SCORES + firm.n_arms, 2 * firm.n_arms)
    return firm.params[PRIOR_A] + counts[unsigned(firm.n_arms + arm)], firm.params[PRIOR_B] + counts[
        unsigned(arm)
    ]


@inline
def _index(firm: Firm, arm: int) -> float:
    a, b = _posterior(firm, arm)
    return optimistic_mean(a, b, firm.params[_BONUS])


@inline
def _sample(firm: Firm, arm: int) -> float:
    a, b = _posterior(firm, arm)
    return beta(firm.stream, a, b)


_best_index, _best_sample = (best_arm_by(each, own_counts=False) for each in (_index, _sample))


@policy_kernel
def _by_index(firm: Firm) -> int:
    _discount(firm)
    return _best_index(firm, firm.params[FIRST_OF_TIES] != 0.0)


@policy_kernel
def _by_sample(firm: Firm) -> int:
    _discount(firm)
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
        return SCORES + 3 * config.n_arms


@dataclass(kw_only=True)
class DiscountedIndex(DiscountedThompson):
    """`bayes_index` on discounted counts."""

    c: float = 1.0

    names = ("discounted_index",)
    choose = _by_index

    def __post_init__(self) -> None:
        super().__post_init__()
        self.c = check_number("c", self.c, -1e6, 1e6)
