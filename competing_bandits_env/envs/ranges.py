"""Settings that are drawn anew for each episode."""

import itertools
import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from competing_bandits_env.checks import blaming, check_names, is_list, refusal
from competing_bandits_env.market.config import SETTINGS, MarketConfig, loaded

#: Episodes draw from this many markets at most. They are laid out once, so that a reset needs no Python.
N_MARKETS = 1024
_COUNTS = ("n_firms", "n_arms", "horizon", "warm_start", "window", "head_start", "incumbent")


def spelled_out(ranges: Any) -> dict[str, dict[str, Any]]:
    """Each range as `{"interval": ends}` or `{"values": values}`, which keep their meaning in JSON."""
    if not isinstance(ranges, Mapping):
        raise refusal("ranges", ranges, "a dictionary such as {'horizon': (30, 300)}")
    check_names("setting", ranges, SETTINGS)
    return {name: _spell_out(f"ranges[{name!r}]", given) for name, given in ranges.items()}


def _spell_out(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping) and list(given) in (["interval"], ["values"]):
        ((kind, values),) = given.items()
    elif not _is_two_numbers(given):
        kind, values = "values", given
    elif isinstance(given, tuple):
        kind, values = "interval", given
    else:
        pair = np.array(given).tolist()
        raise ValueError(
            f"{name} is {pair}, which could be an interval or two values. "
            f"Write {{'interval': {pair}}} or {{'values': {pair}}}."
        )
    if kind == "interval" and not (_is_two_numbers(values) and values[0] <= values[1]):
        raise refusal(name, values, "two numbers from low to high")
    if not is_list(values) or _length(values) == 0:
        raise refusal(name, given, "two numbers (low, high), or a list of values")
    return {kind: values}


def _is_two_numbers(values: Any) -> bool:
    is_pair = is_list(values) and not isinstance(values, range) and len(values) == 2
    return is_pair and all(isinstance(value, Real) for value in values)


def _length(values: Sequence[Any]) -> int:
    """`len` overflows on a huge `range`."""
    return values.index(values[-1]) + 1 if isinstance(values, range) and values else len(values)


def markets_in(config: MarketConfig, ranges: Mapping[str, Any]) -> list[MarketConfig]:
    """Every combination of the values, or if those are too many, a sample that covers each range evenly."""
    choices = {name: _values(name, spelled) for name, spelled in sorted(spelled_out(ranges).items())}
    are_few = math.prod(map(_length, choices.values())) <= N_MARKETS
    points = itertools.product(*choices.values()) if are_few else _sample(choices)
    with blaming("In ranges"):
        return [config.replace(**dict(zip(choices, point, strict=True))) for point in points]


def _values(name: str, spelled: Mapping[str, Any]) -> Sequence[Any]:
    if (values := spelled.get("values")) is not None:
        return values if isinstance(values, range) else [loaded(name, each) for each in values]
    low, high = ends = spelled["interval"]
    if name not in _COUNTS:
        return np.linspace(low, high, 2 * N_MARKETS + 1)[1::2].tolist()
    if not all(isinstance(end, Integral) for end in ends):
        raise refusal(f"ranges[{name!r}]", ends, "two whole numbers")
    return range(low, high + 1)


def _sample(choices: Mapping[str, Any]) -> Any:
    """A Latin hypercube, the same in every environment. NumPy never changes `RandomState`'s draws."""
    rng, columns = np.random.RandomState(0), []
    for values in choices.values():
        strata, length = rng.permutation(N_MARKETS).tolist(), _length(values)
        columns.append([values[(2 * stratum + 1) * length // (2 * N_MARKETS)] for stratum in strata])
    return zip(*columns, strict=True)
