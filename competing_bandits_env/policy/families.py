"""A policy with a range for one option, written like `epsilon_greedy(epsilon=0..0.3)`."""

import re
from typing import Any, NamedTuple

import numpy as np

from competing_bandits_env.policy.base import BasePolicy
from competing_bandits_env.policy.registry import make_policy

FAMILY_POINTS = 7
_NUMBER = r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:e-?\d+)?"
_RANGE = re.compile(rf"(\w+)\s*=\s*({_NUMBER})\s*\.\.\s*({_NUMBER})")


class Family(NamedTuple):
    option: str
    values: list[float]  # in rising order
    policies: list[BasePolicy]


def family_of(text: Any, points: int = FAMILY_POINTS) -> Family | None:
    """The policies at evenly spaced values, or None if this is not a family.

    The values are whole numbers if both ends are written so and lie far enough apart.
    """
    ranges = list(_RANGE.finditer(text)) if isinstance(text, str) else []
    if not ranges:
        return None
    option, *ends = ranges[0].groups()
    low, high = sorted(map(float, ends))
    if len(ranges) > 1 or low == high:
        raise ValueError(f"A family needs one range, with two different ends; got {text!r}.")
    values = [float(f"{value:.6g}") for value in np.linspace(low, high, points)]
    if high - low >= points - 1 and all(end.lstrip("-").isdigit() for end in ends):
        values = [round(value) for value in values]
    policies = [make_policy(_RANGE.sub(f"{option}={value}", text)) for value in values]
    if len({policy.label for policy in policies}) < points:  # the class does not show its options
        policies = [
            make_policy(p, label=f"{p.label}({option}={v})") for p, v in zip(policies, values, strict=True)
        ]
    return Family(option, values, policies)
