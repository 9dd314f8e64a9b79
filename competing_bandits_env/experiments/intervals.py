"""Confidence intervals for the mean of something that is bounded, such as a market share.

A normal interval trusts the sample's variance, so it shrinks to nothing when an event was too rare to be
seen. This one extends the score interval of Wilson (1927) from coin tosses to any bounded values: each end is
the furthest mean that the sample would still agree with, if games at that side's bound had been missed.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

ERROR_RATE = 0.05
#: The least and the most that a value can be.
Span = tuple[Any, Any]
UNIT: Span = (0.0, 1.0)


class Interval(NamedTuple):
    """A mean and the ends of its interval: numbers, or arrays of one shape."""

    mean: Any
    low: Any
    high: Any

    @property
    def half_width(self) -> Any:
        """The distance to the further end."""
        return np.maximum(self.high - self.mean, self.mean - self.low)

    def text(self, style: str = ".3f", sign: str = "+-") -> str:
        return (
            "-"
            if np.isnan(self.mean)
            else f"{self.mean:{style}} {sign} {self.half_width:{style.lstrip('+')}}"
        )


def from_moments(
    mean: Any, variance: Any, count: Any, span: Span, error_rate: float = ERROR_RATE
) -> Interval:
    weight = count / NormalDist().inv_cdf(error_rate / 2) ** 2 + 1

    def reach(room: Any) -> Any:
        # Moving the mean by d with games at the bound adds d x pull - d^2 to the variance.
        pull = np.maximum(room - variance / np.maximum(room, 1e-300), 0)
        return np.minimum(
            (pull + np.sqrt(pull**2 + 4 * weight * variance)) / (2 * weight), np.maximum(room, 0)
        )

    with np.errstate(over="ignore"):
        return Interval(mean, mean - reach(mean - span[0]), mean + reach(span[1] - mean))


def moments(samples: ArrayLike) -> tuple[Any, Any, int]:
    """The mean and the variance over the first axis, and its length."""
    values = np.asarray(samples)
    return (
        values.mean(0, dtype=np.float64),
        values.var(0, ddof=len(values) > 1, dtype=np.float64),
        len(values),
    )


def interval(samples: ArrayLike, span: Span = UNIT, error_rate: float = ERROR_RATE) -> Interval:
    """The mean over the first axis, with its interval."""
    return from_moments(*moments(samples), span, error_rate)
