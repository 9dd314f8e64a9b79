"""Policies in one table must be told apart by their labels."""

from collections import Counter
from collections.abc import Iterable

from competing_bandits_env.policy import BasePolicy


def distinct_labels(policies: Iterable[BasePolicy]) -> tuple[str, ...]:
    labels = tuple(policy.label for policy in policies)
    for label, count in Counter(labels).items():
        if count > 1:
            raise ValueError(
                f"{count} policies have the label {label!r}, so their results could not be told apart. "
                "List each policy once, and give any that differ a label of their own."
            )
    return labels
