"""Input checks. Every error names the setting, the value and what is allowed."""

import contextlib
import difflib
import math
import reprlib
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_SEED = 2**64 - 1


def refusal(name: str, value: Any, allowed: str) -> ValueError:
    shown = repr(value) if isinstance(value, str) else reprlib.repr(_plain(value))
    return ValueError(f"{name} must be {allowed}; got {shown}.{odd_characters(shown)}")


def suggestion(word: Any, known: Iterable[str], closeness: float = 0.6) -> str:
    """A sentence naming the nearest known word, or nothing if none is near."""
    near = difflib.get_close_matches(str(word).lower(), list(known), 1, closeness)
    return f" Did you mean {near[0]!r}?" if near else ""


def odd_characters(text: str) -> str:
    """A sentence naming the quotes, spaces and dashes that a word processor puts in and that look plain."""
    kinds = ("Pi", "Pf", "Zs", "Cf", "Pd", "Sm")
    odd = {
        unicodedata.name(c).lower(): None
        for c in text
        if not c.isascii() and unicodedata.category(c) in kinds
    }
    return f"\nThis has a {' and a '.join(odd)}. Type plain quotes, spaces and hyphens." if odd else ""


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where a refusal comes from."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            allowed = ", ".join(known) or "none"
            raise ValueError(f"Unknown {kind} {name!r}.{suggestion(name, known)} Allowed: {allowed}.")


def check_choice(name: str, value: Any, options: Collection[str]) -> str:
    if not (isinstance(value, str) and value in options):
        error = refusal(name, value, "one of " + ", ".join(map(repr, options)))
        raise ValueError(f"{error}{suggestion(value, options)}")
    return str(value)


def check_count(name: str, value: Any, low: int, high: int) -> int:
    """A whole number in [low, high]. Whole floats such as 1e6 pass."""
    number = _plain(value)
    if isinstance(number, float) and number.is_integer():
        number = int(number)
    if isinstance(number, bool) or not isinstance(number, Integral) or not low <= int(number) <= high:
        raise refusal(name, value, f"a whole number from {low:,} to {high:,}")
    return int(number)


def check_number(name: str, value: Any, low: float, high: float = math.inf, *, strict: bool = False) -> float:
    """A finite number in [low, high], or in (low, high] if `strict`."""
    number = _plain(value)
    is_number = isinstance(number, Real) and not isinstance(number, bool)
    if not (is_number and low <= number <= min(high, 1e300)) or (strict and number == low):
        start = f"above {low:g}" if strict else f"of at least {low:g}"
        raise refusal(
            name, value, f"a number {start}" + (f" and at most {high:g}" if high < math.inf else "")
        )
    return float(number)


def check_seed(seed: Any) -> int:
    """The seed itself, or a fresh one for None."""
    if seed is None:
        return int(np.random.default_rng().integers(2**62))
    return check_count("seed", seed, 0, MAX_SEED)


def is_list(value: Any) -> bool:
    """Whether a value is an ordered collection: a list, tuple, array or the like, but not text."""
    unordered_or_text = isinstance(value, str | bytes | Mapping | set | frozenset | type)
    return isinstance(value, Collection) and not unordered_or_text and getattr(value, "ndim", 1) > 0


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value
