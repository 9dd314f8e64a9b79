"""The policies from which one rival is drawn for each game."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from competing_bandits_env.checks import check_number, is_list, refusal
from competing_bandits_env.policy.base import BasePolicy
from competing_bandits_env.policy.registry import make_policies


class Pool(list[BasePolicy]):
    def __init__(self, policies: Iterable[BasePolicy], weights: Sequence[float] | None = None) -> None:
        super().__init__(policies)
        self.weights = [1.0] * len(self) if weights is None else list(weights)


def make_pool(rival: Any) -> Pool:
    """From a policy, a list of policies, a list of (policy, weight) pairs, or a dictionary of weights."""
    if isinstance(rival, Pool):
        return rival
    if isinstance(rival, Mapping) and "policy" not in rival:
        rival = list(rival.items())
    members = list(rival) if is_list(rival) else [rival]
    pairs = [member if is_list(member) and len(member) == 2 else (member, 1.0) for member in members]
    policies = make_policies("A pool of rivals", [policy for policy, _ in pairs])
    weights = [
        check_number(f"The weight of {p.label!r}", w, 0) for p, (_, w) in zip(policies, pairs, strict=True)
    ]
    if not sum(weights):
        raise refusal("The weights of a pool", weights, "above 0 for at least one policy")
    return Pool(policies, weights)
