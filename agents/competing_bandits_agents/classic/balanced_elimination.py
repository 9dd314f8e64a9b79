"""Balanced exploration that drops an arm as soon as it is clearly worse than another."""

import math
from dataclasses import dataclass

import numpy as np

from competing_bandits_agents.classic.commitment import commit, committed_arm
from competing_bandits_agents.classic.laggards import (
    FIRST_OF_TIES,
    drop_arm,
    is_active,
    laggard_size,
    lagging_arm,
)
from competing_bandits_agents.classic.ties import check_ties
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.externality import (
    EXTRA_WEIGHTS,
    Floats,
    liking_chance,
    reweigh_arm,
    weigh_all_arms,
)
from competing_bandits_env.market.sharing import shared_result, unheard_rounds
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, outline
from competing_bandits_env.policy.base import CompiledPolicy, policy_kernel

_RADIUS, _ALPHA, _BIAS = range(FIRST_OF_TIES + 1, FIRST_OF_TIES + 4)  # firm.params
_NO_EXTERNALITY = -1.0
# Its own part of firm.memory. No active arm's lower bound is above _TOP_LOWER, nor upper below _BOTTOM_UPPER.
_STARTED, _TOP_LOWER, _BOTTOM_UPPER, _SUMS = range(4)
# Rivals can make an arm pay that the firm's own history calls all but impossible to like.
_LEAST_CHANCE = 1e-12


@inline
def _taste(firm: Firm) -> tuple[Floats, Floats]:
    """Its own copy of the arms' weights, and of the rewards that it has taken into them."""
    start = laggard_size(firm.n_arms) + _SUMS + firm.n_arms
    return part(firm.memory, start + firm.n_arms, firm.n_arms + EXTRA_WEIGHTS), part(
        firm.memory, start, firm.n_arms
    )


@inline
def _worth(firm: Firm, arm: int) -> float:
    """What one reward counts for: 1 / the chance that the arm was liked."""
    if firm.params[_ALPHA] == _NO_EXTERNALITY:
        return 1.0
    return 1.0 / max(liking_chance(_taste(firm)[0], arm), _LEAST_CHANCE)


@inline
def _bounds(firm: Firm, arm: int) -> tuple[float, float]:
    pulls = firm.pulls[arm]
    if pulls == 0:
        return -math.inf, math.inf
    estimate = firm.memory[laggard_size(firm.n_arms) + _SUMS + arm] / pulls
    half_width = firm.params[_RADIUS] / math.sqrt(pulls)
    return estimate - half_width, estimate + half_width


@outline
def _eliminate(firm: Firm) -> None:
    top_lower, bottom_upper, n_active, survivor = -math.inf, math.inf, 0, 0
    for arm in range(firm.n_arms):
        if is_active(firm, arm):
            top_lower = max(top_lower, _bounds(firm, arm)[0])
    for arm in range(firm.n_arms):
        if is_active(firm, arm):
            upper = _bounds(firm, arm)[1]
            if upper < top_lower:
                drop_arm(firm, arm)
            else:
                bottom_upper, n_active, survivor = min(bottom_upper, upper), n_active + 1, arm
    own = part(firm.memory, laggard_size(firm.n_arms), _SUMS + firm.n_arms)
    own[_TOP_LOWER], own[_BOTTOM_UPPER] = top_lower, bottom_upper
    if n_active == 1:
        commit(firm, survivor)


@outline
def _start(firm: Firm) -> None:
    """Begin from the firm's counts. Any earlier chances are lost, so the present ones stand in."""
    own, (weights, rewards) = part(firm.memory, laggard_size(firm.n_arms), _SUMS + firm.n_arms), _taste(firm)
    own[_STARTED] = 1.0
    for arm in range(firm.n_arms):
        rewards[arm] = firm.successes[arm]
    weigh_all_arms(weights, part(firm.params, _BIAS, firm.n_arms), rewards, max(firm.params[_ALPHA], 0.0))
    for arm in range(firm.n_arms):
        own[_SUMS + arm] = firm.successes[arm] * _worth(firm, arm)
    _eliminate(firm)


@inline
def _count_reward(firm: Firm, arm: int) -> None:
    firm.memory[laggard_size(firm.n_arms) + _SUMS + arm] += _worth(
        firm, arm
    )  # before reweighing: the chance when the customer came
    if firm.params[_ALPHA] != _NO_EXTERNALITY:
        weights, rewards = _taste(firm)
        rewards[arm] += 1
        reweigh_arm(weights, part(firm.params, _BIAS, firm.n_arms), rewards, firm.params[_ALPHA], arm)


@outline
def _learn_from_rivals(firm: Firm) -> None:
    for played in unheard_rounds(firm):
        arm, reward = shared_result(firm.shared[played])
        if arm >= 0 and reward:
            _count_reward(firm, arm)
    _eliminate(firm)


@inline
def _learn(firm: Firm) -> None:
    own = part(firm.memory, laggard_size(firm.n_arms), _SUMS + firm.n_arms)
    if firm.last_reward:
        _count_reward(firm, firm.last_arm)
    if len(unheard_rounds(firm)):
        _learn_from_rivals(firm)
        return
    lower, upper = _bounds(firm, firm.last_arm)
    own[_TOP_LOWER], own[_BOTTOM_UPPER] = max(own[_TOP_LOWER], lower), min(own[_BOTTOM_UPPER], upper)
    if own[_BOTTOM_UPPER] < own[_TOP_LOWER]:
        _eliminate(firm)


@policy_kernel
def _choose(firm: Firm) -> int:
    if committed_arm(firm) >= 0:
        return committed_arm(firm)
    if firm.memory[laggard_size(firm.n_arms) + _STARTED]:
        _learn(firm)
    else:
        _start(firm)
    return lagging_arm(firm)


@dataclass(kw_only=True)
class BalancedElimination(CompiledPolicy):
    """Our reconstruction of BE-AE in Shah et al. (2018): the active arm with the least cumulative reward.

    An arm's estimate is its average of reward / (chance that it was liked). The chance comes from the
    market's alpha and theta and the firm's own rewards, so it is only an estimate when rivals' rewards count
    too. Without externalities it is 1. An arm is dropped once its upper bound is below another's lower bound.
    Like `Balanced`, it needs every mean to be above zero: it waits for each arm's first rewards.

    Attributes:
        width: The bounds lie `width` x sqrt(ln T / pulls) either side of the estimate; T is the horizon.
        ties: `"random"`, or `"first"` for the lowest index.
    """

    width: float = 0.5
    ties: str = "random"

    names = ("balanced_elimination", "be_ae")
    choose = _choose
    observes = False

    def __post_init__(self) -> None:
        self.width, self.ties = check_number("width", self.width, 0, 1e6, strict=True), check_ties(self.ties)

    def parameters(self, config: MarketConfig) -> list[float]:
        radius = self.width * math.sqrt(math.log(max(config.horizon, 2)))
        alpha = _NO_EXTERNALITY if config.externality is None else config.externality
        return [self.ties == "first", radius, alpha, *np.full(config.n_arms, config.externality_bias)]

    def memory_size(self, config: MarketConfig) -> int:
        return laggard_size(config.n_arms) + _SUMS + 3 * config.n_arms + EXTRA_WEIGHTS
