"""The two ends of the normalised score: 0 for always pulling one arm, and 1 for the tuned classic."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

#: `scripts/anchors.py` writes it. A change to it needs a new version of the suites.
ANCHORS_FILE = Path(__file__).with_suffix(".json")


class Anchors(NamedTuple):
    """The shares of `one_arm` and of `classic`, the best tuned classic, in a named scenario."""

    floor: float
    top: float
    classic: str


ANCHORS = {
    name: Anchors(**fields) for name, fields in json.loads(ANCHORS_FILE.read_text(encoding="utf-8")).items()
}


def normalise(share: Any, names: Sequence[str]) -> Any:
    """The normalised score of a mean share over some scenarios, or None unless all of them have anchors.

    The anchors are averaged first, so that the luck in a scenario whose two are close is not magnified.
    """
    if any(name not in ANCHORS for name in names):
        return None
    floor, top = fmean(ANCHORS[name].floor for name in names), fmean(ANCHORS[name].top for name in names)
    return (share - floor) / (top - floor)
