"""The options that change what a learner sees, how long its action lasts and when it is paid.

None changes a rule of the market. They belong to a strategy, so a trained firm plays with those that it
learned with.
"""

from typing import NamedTuple

from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.observation import (
    N_ARM_FEATURES,
    N_DRIFT_FEATURES,
    N_OWN_FEATURES,
    VIEWS,
)
from competing_bandits_env.market.ranking import is_before, sort_arms
from competing_bandits_env.market.state import COMPETITION, NO_ARM, Firm, Game, firm_of
from competing_bandits_env.native.arrays import clear, copy_into, part
from competing_bandits_env.native.compiler import inline, outline

REWARDS = ("market_share", "satisfaction", "shaped")
SATISFACTION, SHAPED = REWARDS.index("satisfaction"), REWARDS.index("shaped")
_RANKED, _RAW = VIEWS.index("ranked"), VIEWS.index("raw")
HOLD_SIZE = 4
HELD_FROM, _HELD_UNTIL, _HELD_ARM, _HELD_RANK = range(HOLD_SIZE)  # firm.hold


class StepOptions(NamedTuple):
    view: str | None = None
    stride: float = 0.0


@hook
def show(firm: Firm) -> int:
    """Make a firm's observation from its features, as its view says."""
    n_arms, seen, features = firm.n_arms, firm.observation, firm.features
    own = n_arms * N_ARM_FEATURES
    if firm.view_index == _RAW:
        clear(part(seen, 0, n_arms))
        if firm.last_arm != NO_ARM:
            seen[firm.last_arm] = 1
        seen[n_arms] = firm.last_reward
        copy_into(part(seen, n_arms + 1, N_OWN_FEATURES), part(features, own, N_OWN_FEATURES))
        copy_into(
            part(seen, n_arms + 1 + N_OWN_FEATURES, len(seen) - n_arms - 1 - N_OWN_FEATURES),
            firm.rival_reputations,
        )
        return 0
    copy_into(seen, features)
    if firm.view_index == _RANKED:
        sort_arms(firm)
        _rank(firm, 0, N_ARM_FEATURES)
        if firm.believes:
            _rank(firm, own + N_OWN_FEATURES, N_DRIFT_FEATURES)
    return 0


@inline
def _rank(firm: Firm, start: int, size: int) -> None:
    for place in range(firm.n_arms):
        for feature in range(size):
            firm.observation[start + place * size + feature] = firm.features[
                start + firm.order[place] * size + feature
            ]


@hook
def holds(firm: Firm) -> int:
    """Whether a firm's last action is still in force: it has time left, and its arm has kept its rank."""
    if firm.round >= firm.hold[_HELD_UNTIL]:
        return False
    if firm.data_sharing:  # or else no other arm's counts have changed
        sort_arms(firm)
    order, arm, rank = firm.order, firm.hold[_HELD_ARM], firm.hold[_HELD_RANK]
    has_risen = rank > 0 and is_before(firm, arm, order[rank - 1])
    has_fallen = rank < firm.n_arms - 1 and is_before(firm, order[rank + 1], arm)
    return order[rank] == arm and not (has_risen or has_fallen)


@inline
def end_hold(firm: Firm) -> None:
    firm.hold[_HELD_UNTIL] = 0


@hook
def arm_for(firm: Firm) -> int:
    """The arm that a firm's new action stands for, or without one the arm that it holds."""
    if firm.action == NO_ARM:
        return firm.hold[_HELD_ARM]
    sort_arms(firm)
    arm, rank = firm.order[firm.action] if firm.view_index == _RANKED else firm.action, 0
    if firm.stride:
        while firm.order[rank] != arm:
            rank += 1
        so_far = (firm.round - firm.phase_start) * (firm.phase == COMPETITION)
        firm.hold[HELD_FROM], firm.hold[_HELD_UNTIL] = (
            firm.round,
            firm.round + max(int(firm.stride * so_far), 1),
        )
        firm.hold[_HELD_ARM], firm.hold[_HELD_RANK] = arm, rank
    return arm


@inline
def _cautious_reputation(firm: Firm) -> float:
    """A reputation that rests on fewer reviews than the warm start gives counts for that much less."""
    enough = min(firm.competition_start - firm.head_start, firm.window)
    return firm.reputation * firm.window_fill / enough if firm.window_fill < enough else firm.reputation


@outline
def potential(game: Game, index: int) -> float:
    """A guess at the share that a firm has yet to win, from its lead in reputation over its best rival."""
    own, best = _cautious_reputation(firm_of(game, index)), 0.0
    for rival in range(game.n_firms):
        if rival != index:
            best = max(best, _cautious_reputation(firm_of(game, rival)))
    left = min((game.n_rounds - game.round) / game.horizon, 1.0)
    return left * (1 / game.n_firms + own - best)
