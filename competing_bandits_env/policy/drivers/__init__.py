"""Asking Python policies for their arms, so that each firm's play depends on that firm alone."""

from typing import Any

from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, Policy
from competing_bandits_env.policy.drivers.batch import BatchDriver
from competing_bandits_env.policy.drivers.plain import PlainDriver


def make_driver(policy: BasePolicy | None) -> Any:
    """The driver for a Python policy, which `bind` must seat. None for a compiled policy or a learner."""
    if isinstance(policy, Policy):
        return PlainDriver(policy)
    return BatchDriver(policy) if isinstance(policy, BatchPolicy) else None
