"""Describing a policy to the compiled loop, and its failures to the user."""

import math
from collections.abc import Sequence
from typing import Any

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.layout import Layout, Lengths, array_lengths
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import LEARNER, PLAYING, PYTHON_POLICY, BadAnswerError, FirmState
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy
from competing_bandits_env.policy.drivers.base import bad_arm


class Learner(BasePolicy):
    """Stands for the agents of an environment among a batch's policies."""

    def __init__(self, observation: str) -> None:
        self.observation = observation


def _observes(policy: BasePolicy) -> bool:
    return not isinstance(policy, CompiledPolicy) or policy.reads_observation()


def lengths_for(
    config: MarketConfig, policies: Sequence[BasePolicy], all_observe: bool, trace_every: int, details: bool
) -> Lengths:
    """The arrays of a game in which any firm may play any of these policies."""
    seen = max((observation_size(config, p.observation) for p in policies if _observes(p)), default=0)
    # A policy that needs no observation keeps the start of its memory in that place.
    spare = 0 if all_observe else (seen + 1) // 2
    memory = max(policy.memory_size(config) - spare * (not _observes(policy)) for policy in policies)
    return array_lengths(config, max(memory, 0), seen, trace_every, details)


def describe_strategy(
    policy: BasePolicy, config: MarketConfig, layout: Layout, lengths: Lengths, shown_as: str | None = None
) -> dict[str, Any]:
    """The fields of a `Strategy`. `shown_as` is the observation that `state()` has of it, if any."""
    has_observation = _observes(policy) or shown_as is not None
    fields = layout.spans(FirmState, lengths)
    start, private = layout.offsets["observation"], observation_size(config)
    fields["observation"] = start, observation_size(config, policy.observation) * has_observation
    is_public = has_observation and "public" in (policy.observation, shown_as)
    fields["rival_reputations"] = start + 4 * private, (config.n_firms - 1) * is_public
    fields["memory"] = layout.offsets["memory"] if has_observation else start, policy.memory_size(config)

    own: dict[str, Any] = {"waits_for": LEARNER if isinstance(policy, Learner) else PYTHON_POLICY}
    reads_drift = has_observation
    if isinstance(policy, CompiledPolicy):
        own = {"waits_for": PLAYING, "function": policy.address(), "params": policy.parameters(config)}
        reads_drift = shown_as is not None or (has_observation and not policy.skips_drift)
    elif isinstance(policy, BatchPolicy):
        own |= {"every_round": policy.every_round, "keeps_memory": policy.keeps_memory}
    believes = bool(config.drift) and reads_drift
    return fields | own | {"observes": _observes(policy), "is_slow": has_observation, "believes": believes}


def policy_failure(error: Exception, policy: BasePolicy, answer: float, n_arms: int) -> Exception:
    """The error to show for one that came out of a compiled policy, which knew no label."""
    if isinstance(error, BadAnswerError) and math.isnan(answer):
        return ValueError(f"The index from policy {policy.label!r} must be a number; got NaN.")
    if isinstance(error, BadAnswerError):
        return bad_arm(policy, int(answer), n_arms)
    error.args = (f"{error} (in policy {policy.label!r})",)
    return error
