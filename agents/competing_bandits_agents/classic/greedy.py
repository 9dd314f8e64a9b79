"""Policies that pull the arm with the best posterior index."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.posterior import FIRST_OF_TIES, BayesianPolicy, posterior
from competing_bandits_agents.classic.scores import SCORES, changed_arms, leading_arm
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import below, uniform
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline, unsigned
from competing_bandits_env.policy.base import policy_kernel

_BONUS, _EPSILON = FIRST_OF_TIES + 1, FIRST_OF_TIES + 2


@inline
def _score(firm: Firm, arm: int) -> None:
    a, b = posterior(firm, arm)
    score = a / (a + b)
    if firm.params[_BONUS] != 0.0:
        score += firm.params[_BONUS] * math.sqrt(score * (1.0 - score) / (a + b + 1.0))
    firm.memory[unsigned(SCORES + arm)] = score


@outline
def _score_all(firm: Firm) -> None:
    for arm in range(firm.n_arms):
        _score(firm, arm)


@policy_kernel
def _choose(firm: Firm) -> int:
    start, stop = changed_arms(firm)
    _score(firm, start)  # nearly always the only one
    if stop > start + 1:
        _score_all(firm)
    best = leading_arm(firm, firm.params[FIRST_OF_TIES] != 0.0)
    if firm.params[_EPSILON] != 0.0 and uniform(firm.stream) < firm.params[_EPSILON]:
        return below(firm.stream, firm.n_arms)
    return best


class Greedy(BayesianPolicy):
    """DG in Aridor et al. (2019): the arm with the highest posterior mean."""

    choose = _choose

    def parameters(self, config: MarketConfig) -> list[float]:
        return [*super().parameters(config), getattr(self, "c", 0.0), getattr(self, "epsilon", 0.0)]

    def memory_size(self, config: MarketConfig) -> int:
        return SCORES + config.n_arms


@dataclass(kw_only=True)
class EpsilonGreedy(Greedy):
    """DEG in Aridor et al. (2019): a uniform arm with chance `epsilon`, and otherwise greedy."""

    epsilon: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        self.epsilon = check_number("epsilon", self.epsilon, 0, 1)


@dataclass(kw_only=True)
class BayesIndex(Greedy):
    """The arm with the highest posterior mean + `c` x posterior standard deviation."""

    c: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.c = check_number("c", self.c, -1e6, 1e6)
