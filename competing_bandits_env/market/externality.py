"""Externality arrivals: arm a is liked with chance (theta_a + S_a)^alpha over the sum for all arms.

`weights` has n_arms + 2 entries: each arm's term, divided by scale^alpha so that no alpha overflows,
then the scale and the terms' total. `rewards` is S and `bias` is theta.
"""

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.native.compiler import inline, outline

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

EXTRA_WEIGHTS = 2
_SCALE, _TOTAL = -2, -1


@inline
def liking_chance(weights: Floats, arm: int) -> float:
    return weights[arm] / weights[_TOTAL]


@inline
def _power(base: float, alpha: float) -> float:
    return base if alpha == 1.0 else base**alpha


@outline
def weigh_all_arms(weights: Floats, bias: Floats, rewards: Counts, alpha: float) -> None:
    weights[_SCALE] = weights[_TOTAL] = 0.0
    for arm in range(len(rewards)):
        weights[_SCALE] = max(weights[_SCALE], bias[arm] + rewards[arm])
    for arm in range(len(rewards)):
        weights[arm] = _power((bias[arm] + rewards[arm]) / weights[_SCALE], alpha)
        weights[_TOTAL] += weights[arm]


@inline
def reweigh_arm(weights: Floats, bias: Floats, rewards: Counts, alpha: float, arm: int) -> None:
    """Bring the weights up to date after `rewards[arm]` has grown."""
    weight = _power((bias[arm] + rewards[arm]) / weights[_SCALE], alpha)
    if weight < 1e100:
        weights[_TOTAL] += weight - weights[arm]
        weights[arm] = weight
    else:
        weigh_all_arms(weights, bias, rewards, alpha)
