"""What a firm's results say about the arms' present means, when those drift.

This is Bayes's rule on a grid of 32 means, with a uniform prior: between two results of an arm, its mean has
stayed with chance (1 - drift)^rounds, and has otherwise been drawn again. For each arm, `firm.beliefs` holds
the grid's chances and then their first two moments, as of the round in `firm.believed_at`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, unsigned
from competing_bandits_env.native.vectors import WIDTH, add_product, filled_row, load_row, store, total

BELIEF_SIZE = WIDTH + 2
_GRID = ((np.arange(WIDTH) + 0.5) / WIDTH).astype(np.float32)
_LIKELIHOODS = np.concatenate([1 - _GRID, _GRID])
_PRIOR_MEAN, _PRIOR_SQUARE = 0.5, float(np.mean(_GRID**2))
_STEP = 64


def stay_chances(drift: float) -> NDArray[np.float64]:
    """Powers of 1 - drift: the first 64, then every 64th. A product of two is far quicker than a power."""
    return (1 - drift) ** np.concatenate([np.arange(_STEP), np.arange(_STEP) * _STEP])


@inline
def _stay_chance(firm: Firm, arm: int) -> float:
    since, table = firm.believed_at[unsigned(arm)], firm.stay_chances
    if since < 0:
        return 0.0
    age = unsigned(firm.round - since)
    if age < _STEP * _STEP:
        return table[age % unsigned(_STEP)] * table[unsigned(_STEP) + age // unsigned(_STEP)]
    return math.exp(age * firm.log_stay)


@hook
def believe(firm: Firm, arm: int, reward: int) -> int:
    start, zero = arm * BELIEF_SIZE, filled_row(0.0)
    stay = _stay_chance(firm, arm)
    # The floor keeps a chance from vanishing under a tiny drift, and from being slow on its way there.
    before = add_product(
        filled_row(max(1 - stay, 1e-20) / WIDTH), filled_row(stay), load_row(firm.beliefs, start)
    )
    weights = add_product(zero, before, load_row(_LIKELIHOODS, reward * WIDTH))
    chances = add_product(zero, weights, filled_row(1 / total(weights)))
    store(firm.beliefs, start, chances)
    weighted = add_product(zero, chances, load_row(_GRID, 0))
    firm.beliefs[start + WIDTH] = total(weighted)
    firm.beliefs[start + WIDTH + 1] = total(add_product(zero, weighted, load_row(_GRID, 0)))
    firm.believed_at[arm] = firm.round
    return 0


@inline
def belief_now(firm: Firm, arm: int) -> tuple[float, float, float]:
    """An arm's expected mean, twice its standard deviation, and the chance that it has been redrawn."""
    stay, moments = _stay_chance(firm, arm), unsigned(arm * BELIEF_SIZE + WIDTH)
    mean = _PRIOR_MEAN + stay * (firm.beliefs[moments] - _PRIOR_MEAN)
    square = _PRIOR_SQUARE + stay * (firm.beliefs[moments + unsigned(1)] - _PRIOR_SQUARE)
    return mean, 2 * math.sqrt(max(square - mean * mean, 0.0)), 1 - stay
