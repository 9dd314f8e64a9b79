"""Drawing an item with a chance proportional to exp(score / temperature), when few scores change at a time.

Its memory holds an origin, and then each item's weight: exp((score - origin) / temperature).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, outline, unsigned

Floats = NDArray[np.float64]
ALL = -1  # in place of the item whose score has changed


@inline
def total_weight(weights: Floats) -> float:
    total = 0.0
    for item in range(len(weights)):
        total += weights[item]
    return total


@inline
def draw_by_weight(weights: Floats, draw: float) -> int:
    """The item on which a draw from 0 to the total weight falls."""
    chosen, covered = 0, 0.0
    for item in range(len(weights) - 1):
        covered += weights[item]
        chosen += covered <= draw
    return chosen


def softmax_of(score: Callable[[Any, int], float]) -> tuple[Any, Any]:
    """The compiled functions `weigh` and `draw`, for `score(subject, item)`."""

    @inline
    def weigh(subject: Any, memory: Floats, temperature: float, item: int) -> None:
        memory[unsigned(1 + item)] = math.exp((score(subject, item) - memory[0]) / temperature)

    @outline
    def weigh_all(subject: Any, memory: Floats, temperature: float) -> None:
        memory[0] = 0.0
        for item in range(len(memory) - 1):
            memory[0] = max(memory[0], score(subject, item))
        for item in range(len(memory) - 1):
            weigh(subject, memory, temperature, item)

    @inline
    def draw(subject: Any, memory: Floats, temperature: float, changed: int, uniform: float) -> int:
        weights, total = part(memory, 1, len(memory) - 1), 0.0
        if changed != ALL:
            weigh(subject, memory, temperature, changed)
            total = total_weight(weights)
        if not 1e-100 < total < 1e100:
            weigh_all(subject, memory, temperature)
            total = total_weight(weights)
        return draw_by_weight(weights, uniform * total)

    return weigh, draw
