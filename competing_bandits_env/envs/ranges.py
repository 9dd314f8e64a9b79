"""Settings that are drawn anew for each episode."""

import itertools
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from competing_bandits_env.checks import blaming, check_names, is_list, refusal
from competing_bandits_env.market.config import SETTINGS, MarketConfig, loaded

#: Episodes draw from this many markets at most. They are laid out once, so that a reset needs no Python.
N_MARKETS = 1024
_COUNTS = ("n_firms", "n_arms", "horizon", "warm_start", "window", "head_start", "incumbent")


def check_ranges(ranges: Any) -> dict[str, Any]:
    if not isinstance(ranges, Mapping):
        raise refusal("ranges", ranges, "a dictionary such as {'horizon': (30, 300)}")
    check_names("setting", ranges, SETTINGS)
    for name, values in ranges.items():
        if not (is_list(values) or isinstance(values, range)) or len(values) == 0:
            raise refusal(f"ranges[{name!r}]", values, "two numbers, from low to high, or a list of values")
        if _is_interval(values) and not values[0] <= values[1]:
            raise refusal(f"ranges[{name!r}]", values, "two numbers from low to high")
    return dict(ranges)


def _is_interval(values: Any) -> bool:
    return not isinstance(values, range) and len(values) == 2 and all(isinstance(v, Real) for v in values)


def markets_in(config: MarketConfig, ranges: Mapping[str, Any]) -> list[MarketConfig]:
    """Every combination of the values, or if those are too many, a sample that covers each range evenly."""
    choices = {}
    for name, values in sorted(ranges.items()):
        if not _is_interval(values):
            choices[name] = values if isinstance(values, range) else [loaded(name, each) for each in values]
        elif name not in _COUNTS:
            choices[name] = np.linspace(values[0], values[1], 2 * N_MARKETS + 1)[1::2].tolist()
        elif all(isinstance(end, Integral) for end in values):
            choices[name] = range(values[0], values[1] + 1)
        else:
            raise refusal(f"ranges[{name!r}]", values, "two whole numbers")
    points: Any = itertools.product(*choices.values()) if _count(choices) <= N_MARKETS else _sample(choices)
    with blaming("In ranges"):
        return [config.replace(**dict(zip(choices, point, strict=True))) for point in points]


def _count(choices: Mapping[str, Any]) -> int:
    return math.prod(map(len, choices.values()))


def _sample(choices: Mapping[str, Any]) -> Any:
    """A Latin hypercube, the same in every environment. NumPy never changes `RandomState`'s draws."""
    rng, columns = np.random.RandomState(0), []
    for values in choices.values():
        places = (2 * rng.permutation(N_MARKETS) + 1) * len(values) // (2 * N_MARKETS)
        columns.append([values[place] for place in places.tolist()])
    return zip(*columns, strict=True)
