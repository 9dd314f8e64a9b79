"""A firm's reputation. Each rule takes the firm just after a review, and returns the new reputation.

Every firm keeps its last `window` reviews, whatever the rule, since it observes how full that window is.
"""

from typing import Any

import numpy as np
from numba import float64

from competing_bandits_env.market.catalogue import Catalogue
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, unsigned

REPUTATION_RULES = Catalogue("reputation", Firm, float64)


@inline
def add_to_window(firm: Firm, reward: int, count: int) -> None:
    """Add a review if `count` is 1, and nothing if it is 0. A branch on that would be mispredicted."""
    slot = firm.window_next
    byte, bit = unsigned(slot >> 3), slot & 7
    bits: Any = np.int64(firm.reviews[byte])
    change = count * (reward - ((bits >> bit) & 1))  # a slot that has had no review yet holds 0
    firm.reviews[byte] = bits + (change << bit)
    firm.window_sum += change
    firm.window_fill += count * (firm.window_fill < firm.window_length)
    firm.window_next = 0 if slot + count == firm.window_length else slot + count


@REPUTATION_RULES.add()
@inline
def window(firm: Firm) -> float:
    """The mean of the last `window` reviews. Equal means are equal floats, and unequal ones never are."""
    return firm.window_sum / max(firm.window_fill, 1)


@REPUTATION_RULES.add(initial=0.5)
def bayesian_average(firm: Firm) -> float:
    """(sum + 1) / (count + 2) over the last `window` reviews."""
    return (firm.window_sum + 1) / (firm.window_fill + 2)


@REPUTATION_RULES.add(memory=lambda config: 2, constants=lambda config: [1 - 1 / config.window])
def discounted(firm: Firm) -> float:
    """The mean of all reviews, of which one that has k later ones weighs (1 - 1 / `window`)^k."""
    memory, kept = firm.review_memory, firm.review_params[0]
    total, weight = kept * memory[0] + firm.last_reward, kept * memory[1] + 1
    memory[0], memory[1] = total, weight
    return total / weight
