"""A label names a policy in a table. It never says that two policies are the same."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable

from competing_bandits_env.experiments.simulation import play_games
from competing_bandits_env.experiments.storage.replay import agree, first_games, sample_size
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy
from competing_bandits_env.policy.fingerprint import fingerprint, is_built_in


def distinct_labels(policies: Iterable[BasePolicy]) -> tuple[str, ...]:
    labels = tuple(policy.label for policy in policies)
    for label, count in Counter(labels).items():
        if count > 1:
            raise ValueError(
                f"{count} policies have the label {label!r}, so their results could not be told apart. "
                "List each policy once, and give any that differ a label of their own."
            )
    return labels


def free_label(label: str, taken: Collection[str]) -> str:
    """The label itself, or else the first of `label (2)`, `label (3)` and so on that is not taken."""
    numbered = (f"{label} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([label], numbered) if each not in taken)


def is_same_policy(one: BasePolicy, other: BasePolicy, config: MarketConfig) -> bool:
    """Whether two policies have one label, one fingerprint and, unless built in, the same first games."""
    if one is other:
        return True
    if one.label != other.label or one.shared or fingerprint(one) != fingerprint(other):
        return False
    games = range(sample_size(config))
    results = (play_games([policy] * config.n_firms, config, 0, games) for policy in (one, other))
    return is_built_in(one) or agree(*map(first_games, results))
