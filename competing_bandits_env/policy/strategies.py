"""Describing a policy to the compiled loop, and its failures to the user."""

import math
from collections.abc import Sequence
from typing import Any

from competing_bandits_env.market import steps
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.layout import Lengths, RecordLayout, array_lengths
from competing_bandits_env.market.observation import VIEWS, observation_size
from competing_bandits_env.market.state import LEARNER, PLAYING, PYTHON_POLICY, BadAnswerError, FirmState
from competing_bandits_env.market.steps import StepOptions
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy, observation_size_of
from competing_bandits_env.policy.drivers.base import bad_arm


class Learner(BasePolicy):
    """Stands for the agents of an environment among a batch's policies.

    Args:
        multi_agent: Whether every learner acts in every step, and the environment has a `state()`. Otherwise
            a step lasts until the one learner has a customer.
    """

    def __init__(
        self,
        observation: str = "private",
        view: str | None = None,
        stride: float = 0.0,
        multi_agent: bool = False,
    ) -> None:
        self.observation, self.step_options = observation, StepOptions(view, stride)
        self.multi_agent, self.every_round = multi_agent, multi_agent and stride > 0


def _observes(policy: BasePolicy) -> bool:
    return not isinstance(policy, CompiledPolicy) or policy.reads_observation() or any(policy.step_options)


def lengths_for(
    config: MarketConfig, policies: Sequence[BasePolicy], all_observe: bool, trace_every: int, details: bool
) -> Lengths:
    """The arrays of a game in which any firm may play any of these policies."""
    seen = max((observation_size(config, p.observation) for p in policies if _observes(p)), default=0)
    # A policy that needs no observation keeps the start of its memory in that place.
    spare = 0 if all_observe else (seen + 1) // 2
    memory = max(policy.memory_size(config) - spare * (not _observes(policy)) for policy in policies)
    options = {policy.step_options for policy in policies}
    return array_lengths(config, max(memory, 0), seen, trace_every, details, options)


def describe_strategy(
    policy: BasePolicy,
    config: MarketConfig,
    layout: RecordLayout,
    lengths: Lengths,
    in_state: str | None = None,
) -> dict[str, Any]:
    """The fields of a `Strategy`. `in_state` is the observation of it that `state()` has, if there is one."""
    has_features, (view, stride) = _observes(policy) or in_state is not None, policy.step_options
    is_public, offsets = has_features and "public" in (policy.observation, in_state), layout.offsets
    fields: dict[str, Any] = layout.spans(FirmState, lengths) | {
        "features": (offsets["features"], observation_size(config, policy.observation) * has_features),
        "rival_reputations": (
            offsets["features"] + 4 * observation_size(config),
            (config.n_firms - 1) * is_public,
        ),
        "observation": (offsets["observation"], observation_size_of(policy, config) * has_features),
        "memory": (offsets["memory" if has_features else "observation"], policy.memory_size(config)),
    }
    fields |= {
        "waits_for": LEARNER if isinstance(policy, Learner) else PYTHON_POLICY,
        "observes": _observes(policy),
        "is_slow": has_features,
        "believes": bool(config.drift) and (in_state is not None or (has_features and view != "raw")),
        "view_index": VIEWS.index(view),
        "stride": stride,
        "show": steps.show.address if _observes(policy) and lengths["features"] else 0,
        "holds": steps.holds.address if stride else 0,
        "arm_for": steps.arm_for.address if stride or view == "ranked" else 0,
    }
    if isinstance(policy, Learner | BatchPolicy | CompiledPolicy):
        fields["every_round"] = policy.every_round
    if isinstance(policy, BatchPolicy):
        fields["keeps_memory"] = policy.keeps_memory
    if isinstance(policy, CompiledPolicy):
        fields |= {"waits_for": PLAYING, "function": policy.address(), "params": policy.parameters(config)}
        fields["believes"] &= in_state is not None or not policy.skips_drift
    return fields


def policy_failure(error: Exception, policy: BasePolicy, answer: float, n_arms: int) -> Exception:
    """The error to show for one that came out of a compiled policy, which knew no label."""
    if isinstance(error, BadAnswerError) and math.isnan(answer):
        return ValueError(f"The index from policy {policy.label!r} must be a number; got NaN.")
    if isinstance(error, BadAnswerError):
        return bad_arm(policy, int(answer), n_arms)
    error.args = (f"{error} (in policy {policy.label!r})",)
    return error
