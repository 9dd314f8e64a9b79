"""Means with 95% confidence intervals."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Z95 = NormalDist().inv_cdf(0.975)


def mean_interval(samples: ArrayLike, axis: int = 0) -> tuple[Any, Any]:
    """The mean along an axis, and the half-width of its 95% interval (normal; NaN for one sample)."""
    values = np.asarray(samples)
    count, mean = values.shape[axis], values.mean(axis, dtype=np.float64)
    if count < 2:
        return mean, mean * np.nan
    return mean, Z95 * values.std(axis, ddof=1, dtype=np.float64) / np.sqrt(count)
