"""Asking Python policies for their arms."""

from competing_bandits_env.policy.drivers.batch import BatchDriver
from competing_bandits_env.policy.drivers.plain import PlainDriver

__all__ = ["BatchDriver", "PlainDriver"]
