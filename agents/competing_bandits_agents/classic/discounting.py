"""Counts that fade with every round of the market, and indices on them, worked out for four arms at a time.

In `firm.memory` the scores are followed by each arm's failures, and then by each arm's successes. Each of the
three has room for a whole number of vectors.
"""

import math
from typing import Any

from competing_bandits_agents.classic.greedy import optimistic_mean
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.sharing import shared_result, unheard_rounds
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, outline, unsigned
from competing_bandits_env.native.vectors import (
    LANES,
    count_and_first,
    filled,
    largest,
    load,
    maximum,
    numbered,
    store,
    where_above,
    where_equal,
)
from competing_bandits_env.policy.leader import HEARD, SCORES, highest

_NEGLIGIBLE = 1e-200  # added to each count, because the tiniest floats are many times slower


@inline
def padded(n_arms: int) -> int:
    return (n_arms + LANES - 1) & -LANES


@inline
def memory_size(n_arms: int) -> int:
    return SCORES + 3 * padded(n_arms)


@inline
def _counts(firm: Firm) -> tuple[Any, int]:
    size = padded(firm.n_arms)
    return part(firm.memory, SCORES + size, 2 * size), size


@inline
def discounted_counts(firm: Firm, arm: int) -> tuple[float, float]:
    """An arm's successes and failures."""
    counts, size = _counts(firm)
    return counts[unsigned(size + arm)], counts[unsigned(arm)]


@inline
def fade_last_arm(firm: Firm, failures_kept: float, successes_kept: float) -> None:
    counts, size = _counts(firm)
    counts[unsigned(firm.last_arm)] *= failures_kept
    counts[unsigned(size + firm.last_arm)] *= successes_kept


@inline
def add_last_result(firm: Firm) -> None:
    """In place of `discount`, in a round in which nothing fades."""
    counts, size = _counts(firm)
    counts[unsigned(firm.last_reward * size + firm.last_arm)] += 1.0


@inline
def _add_and_decay(firm: Firm, kept: float) -> None:
    counts, size = _counts(firm)
    added = firm.last_reward * size + firm.last_arm
    places = numbered(filled(0.0))
    for start in range(0, 2 * size, LANES):
        store(
            counts, start, (load(counts, start) + where_equal(places, added, 1.0, 0.0)) * kept + _NEGLIGIBLE
        )
        places = places + LANES


@outline
def _catch_up(firm: Firm, decay: float) -> None:
    """At a first turn, or after rounds that went to rivals."""
    (counts, size), is_first = _counts(firm), not firm.memory[HEARD]
    firm.memory[HEARD] = 1.0
    if firm.customers and is_first:  # a Player that joins late knows no result's age
        for arm in range(firm.n_arms):
            counts[arm], counts[size + arm] = firm.pulls[arm] - firm.successes[arm], firm.successes[arm]
        return
    _add_and_decay(firm, decay ** (firm.round - firm.last_round_served))
    weight, rounds = decay, unheard_rounds(firm)
    for played in range(rounds.stop - 1, rounds.start - 1, -1):
        arm, reward = shared_result(firm.shared[played])
        if arm >= 0:
            counts[reward * size + arm] += weight
        weight *= decay * (weight > _NEGLIGIBLE)


@inline
def discount(firm: Firm, decay: float) -> None:
    """Bring the counts up to this round."""
    if firm.memory[HEARD] and firm.round - firm.last_round_served == 1:
        _add_and_decay(firm, decay)
    else:
        _catch_up(firm, decay)


@inline
def most_optimistic(firm: Firm, prior_a: float, prior_b: float, c: float, first_of_ties: bool) -> int:
    """The arm with the highest posterior mean + c x standard deviation. It prepares its own draws."""
    (counts, size), scores = _counts(firm), part(firm.memory, SCORES, padded(firm.n_arms))
    rest, arms = filled(-math.inf), numbered(filled(0.0))
    for start in range(0, size, LANES):
        index = optimistic_mean(load(counts, size + start) + prior_a, load(counts, start) + prior_b, c)
        index = where_above(arms, firm.n_arms - 1, -math.inf, index)
        store(scores, start, index)
        rest, arms = maximum(rest, where_equal(arms, firm.last_arm, -math.inf, index)), arms + LANES
    # The last arm usually stays. As a branch, that lets the CPU start on the next round before it knows.
    top, last = largest(rest), scores[unsigned(firm.last_arm)] if firm.customers else -math.inf
    if last > top:
        return firm.last_arm
    best = n_tied = 0
    for start in range(0, size, LANES):
        count, first = count_and_first(load(scores, start), top)
        best, n_tied = best + count * (start + first), n_tied + count
    return best if n_tied == 1 else _break_tie(firm, first_of_ties)


@outline
def _break_tie(firm: Firm, first_of_ties: bool) -> int:
    prepare_draws(firm)
    return highest(firm, part(firm.memory, SCORES, firm.n_arms), first_of_ties)
