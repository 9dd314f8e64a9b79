"""Checks on the arguments that studies share."""

from collections import Counter
from collections.abc import Iterable

from competing_bandits_env.checks import check_count
from competing_bandits_env.market.limits import MAX_WORKERS
from competing_bandits_env.policy import BasePolicy


def check_workers(workers: int | None) -> int | None:
    return None if workers is None else check_count("workers", workers, 1, MAX_WORKERS)


def distinct_labels(policies: Iterable[BasePolicy]) -> tuple[str, ...]:
    labels = tuple(policy.label for policy in policies)
    for label, count in Counter(labels).items():
        if count > 1:
            raise ValueError(
                f"{count} policies have the label {label!r}, so their results could not be told apart. "
                "List each policy once, and give any that differ a label of their own."
            )
    return labels
