"""What a policy is, how to find one by name, and how policies are seated in games."""

from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy, Policy
from competing_bandits_env.policy.functions import batched, compiled
from competing_bandits_env.policy.index import index_policy
from competing_bandits_env.policy.player import Player
from competing_bandits_env.policy.registry import PolicyLike, make_policy, policy_names
from competing_bandits_env.policy.views import FirmsView, FirmView

__all__ = [
    "BasePolicy",
    "BatchPolicy",
    "CompiledPolicy",
    "FirmView",
    "FirmsView",
    "Player",
    "Policy",
    "PolicyLike",
    "batched",
    "compiled",
    "index_policy",
    "make_policy",
    "policy_names",
]
