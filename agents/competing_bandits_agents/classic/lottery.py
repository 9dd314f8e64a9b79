"""Drawing an arm with a chance that is proportional to its weight."""

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.draws import uniform
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline


@inline
def total_weight(weights: NDArray[np.float64]) -> float:
    total = 0.0
    for arm in range(len(weights)):
        total += weights[arm]
    return total


@inline
def draw_arm(firm: Firm, weights: NDArray[np.float64], total: float) -> int:
    chosen, covered, draw = 0, 0.0, uniform(firm.stream) * total
    for arm in range(len(weights) - 1):
        covered += weights[arm]
        chosen += covered <= draw
    return chosen
