"""Picking the arm with the highest score, in constant time while the leader stays ahead.

A policy that uses these keeps `SCORES` floats of bookkeeping at the start of `firm.memory`, then one score
for each arm. Anything else of its own goes after those.
"""

import math

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.checks import check_choice
from competing_bandits_env.market.draws import below
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline, unsigned

STARTED, LEADER, RUNNER_UP_SCORE, SCORES = range(4)
TIES = ("random", "first")


def check_ties(ties: str) -> str:
    return check_choice("ties", ties, TIES)


@inline
def changed_arms(firm: Firm) -> tuple[int, int]:
    """The range of arms whose counts are new since the policy last acted: all at first, then one."""
    if firm.memory[STARTED]:
        return firm.last_arm, firm.last_arm + 1
    firm.memory[STARTED], firm.memory[LEADER] = 1.0, -2.0
    return 0, firm.n_arms


@inline
def leading_arm(firm: Firm, first_of_ties: bool) -> int:
    """The arm with the highest stored score, given that only the last arm's score has changed."""
    memory, arm = firm.memory, firm.last_arm
    if arm == memory[LEADER] and memory[unsigned(SCORES + arm)] > memory[RUNNER_UP_SCORE]:
        return arm
    return _find_leader(firm, first_of_ties)


@outline
def _find_leader(firm: Firm, first_of_ties: bool) -> int:
    scores = firm.memory[SCORES : SCORES + firm.n_arms]
    leader = highest(firm, scores, first_of_ties)
    runner_up = -math.inf
    for arm in range(len(scores)):
        runner_up = max(runner_up, -math.inf if arm == leader else scores[arm])
    firm.memory[LEADER], firm.memory[RUNNER_UP_SCORE] = leader, runner_up
    return leader


@inline
def highest(firm: Firm, scores: NDArray[np.float64], first_of_ties: bool) -> int:
    """The position of the highest score. Ties go to the first, or are broken uniformly."""
    top, n_tied = scores[0], 0
    for arm in range(len(scores)):
        top = max(top, scores[arm])
    for arm in range(len(scores)):
        n_tied += scores[arm] == top
    skip = 0 if first_of_ties or n_tied == 1 else below(firm.stream, n_tied)
    for arm in range(len(scores)):
        skip -= scores[arm] == top
        if skip < 0:
            return arm
    return -1  # only if a score is NaN, which the market then reports
