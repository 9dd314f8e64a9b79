"""Finding the arm with the highest index, without working out every arm's index in every round.

A firm's memory has the *leader*, which is the arm that was best, and the most that any other arm's index can
be. While only the leader's counts change and its index stays above that, no other arm needs a look. These
functions prepare their own draws, which only a tie needs.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.draws import below
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, outline, unsigned

HEARD, _LEADER, _RUNNER_UP, SCORES = range(4)  # the start of firm.memory. Then comes a score for each arm


@inline
def only_last_arm_changed(firm: Firm, slot: int) -> bool:
    """Whether its last customer's result is all that a firm has learned since it last asked this.

    That is false at its first turn, and after shared data. `firm.memory[slot]` keeps track.
    """
    if firm.memory[slot] == firm.borrowed + 1:
        return True
    firm.memory[slot] = firm.borrowed + 1
    return False


@inline
def highest(firm: Firm, scores: NDArray[np.float64], first_of_ties: bool) -> int:
    """The position of the highest score. Ties go to the first, or are broken uniformly."""
    top, best, n_tied = scores[0], 0, 0
    for arm in range(1, len(scores)):
        best = arm if scores[arm] > top else best
        top = scores[arm] if scores[arm] > top else top
    for arm in range(len(scores)):
        n_tied += scores[arm] == top
    if n_tied > 1 and not first_of_ties:
        for _ in range(below(firm.stream, n_tied)):
            best += 1
            while scores[unsigned(best)] != top:
                best += 1
    return best if n_tied else -1  # NaN, which the market then reports


@inline
def _still_leads(firm: Firm, score: float) -> bool:
    """Whether the last arm, which now has this score, is sure to be the only best one."""
    return firm.last_arm == firm.memory[_LEADER] and score > firm.memory[_RUNNER_UP]


@outline
def _find_leader(firm: Firm, ceilings_start: int, first_of_ties: bool) -> int:
    """From `ceilings_start` on, the memory has the most that each arm's score can become while it rests."""
    prepare_draws(firm)
    leader = highest(firm, part(firm.memory, SCORES, firm.n_arms), first_of_ties)
    ceilings, runner_up = part(firm.memory, ceilings_start, firm.n_arms), -math.inf
    for arm in range(len(ceilings)):
        runner_up = ceilings[arm] if (arm != leader) & (ceilings[arm] > runner_up) else runner_up
    firm.memory[_LEADER], firm.memory[_RUNNER_UP] = leader, runner_up
    return leader


def best_arm_by(index: Callable[[Firm, int], float], *, own_counts: bool, compile: Any = inline) -> Any:
    """A compiled function (firm, first_of_ties) -> the arm with the highest `index(firm, arm)`.

    It needs `SCORES + n_arms` floats of memory.

    Args:
        own_counts: Whether an arm's index depends on its own counts alone. If not, every arm's is worked out
            in every round, and the caller must prepare the draws.
    """

    @compile
    def of_all_arms(firm: Firm, first_of_ties: bool) -> int:
        scores = part(firm.memory, SCORES, firm.n_arms)
        for arm in range(len(scores)):
            scores[arm] = index(firm, arm)
        return (
            _find_leader(firm, SCORES, first_of_ties) if own_counts else highest(firm, scores, first_of_ties)
        )

    @compile
    def of_last_arm(firm: Firm, first_of_ties: bool) -> int:
        if not only_last_arm_changed(firm, HEARD):
            return of_all_arms(firm, first_of_ties)
        arm = firm.last_arm
        firm.memory[unsigned(SCORES + arm)] = score = index(firm, arm)
        return arm if _still_leads(firm, score) else _find_leader(firm, SCORES, first_of_ties)

    return of_last_arm if own_counts else of_all_arms


def rising_memory(n_arms: int) -> int:
    return SCORES + 2 * n_arms + 1


def best_rising_arm(index: Callable[[Firm, int, int], float]) -> Any:
    """Like `best_arm_by`, for `index(firm, arm, t)`, which rises with t, the number of the next result.

    An arm's index at a later t is then a ceiling until that t, for as long as the arm rests.
    """

    @outline
    def compare(firm: Firm, t: int, until: int, last_score: float, first_of_ties: bool) -> int:
        scores, ceilings = (
            part(firm.memory, SCORES, firm.n_arms),
            part(firm.memory, SCORES + firm.n_arms, firm.n_arms),
        )
        top = last_score
        for arm in range(firm.n_arms):
            if ceilings[arm] == math.inf:  # it is not known
                ceilings[arm] = index(firm, arm, until)
            scores[arm] = index(firm, arm, t) if ceilings[arm] >= top else -math.inf
            top = max(top, scores[arm])
        return _find_leader(firm, SCORES + firm.n_arms, first_of_ties)

    @inline
    def best_arm(firm: Firm, first_of_ties: bool) -> int:
        ceilings, until = (
            part(firm.memory, SCORES + firm.n_arms, firm.n_arms),
            unsigned(SCORES + 2 * firm.n_arms),
        )
        t, score = firm.customers + firm.borrowed + 1, -math.inf
        if only_last_arm_changed(firm, HEARD) and t < firm.memory[until]:
            ceilings[unsigned(firm.last_arm)], score = math.inf, index(firm, firm.last_arm, t)
            if _still_leads(firm, score):
                return firm.last_arm
        else:
            firm.memory[until] = t + t // 32 + 4
            for arm in range(firm.n_arms):
                ceilings[arm] = math.inf
        return compare(firm, t, int(firm.memory[until]), score, first_of_ties)

    return best_arm
