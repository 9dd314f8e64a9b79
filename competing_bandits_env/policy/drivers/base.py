"""What all kinds of policy are told about a bad answer."""

from typing import Any

from competing_bandits_env.checks import refusal
from competing_bandits_env.policy.base import BasePolicy


def bad_arm(policy: BasePolicy, arm: Any, n_arms: int) -> ValueError:
    return refusal(f"The arm from policy {policy.label!r}", arm, f"a whole number from 0 to {n_arms - 1}")
