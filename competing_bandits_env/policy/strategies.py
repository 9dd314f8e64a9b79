"""Describing a policy to the compiled loop, and its failures to the user."""

from typing import Any

import numpy as np

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.markets import Markets
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import PLAYING, PYTHON_POLICY, BadAnswerError
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy
from competing_bandits_env.policy.drivers.base import bad_arm


def describe_strategy(row: Any, policy: BasePolicy, config: MarketConfig, markets: Markets) -> None:
    """Fill in one `Strategy`. `markets` keeps its parameters."""
    row["waits_for"], row["observes"] = PYTHON_POLICY, True
    if isinstance(policy, CompiledPolicy):
        row["params"] = markets.span(policy.parameters(config))
        row["waits_for"], row["told_best_arm"] = PLAYING, policy.told_best_arm
        row["function"], row["observes"] = policy.address(), policy.reads_observation()
        row["skips_drift"] = policy.skips_drift
    elif isinstance(policy, BatchPolicy):
        row["every_round"], row["keeps_memory"] = policy.every_round, policy.keeps_memory
    row["memory_size"] = policy.memory_size(config)
    row["observation_size"] = observation_size(config, policy.observation)


def policy_failure(error: Exception, policy: BasePolicy, firm: Any) -> Exception:
    """The error to show for one that came out of a compiled policy, which knew no label."""
    if isinstance(error, BadAnswerError) and np.isnan(firm["answer"]):
        return ValueError(f"The index from policy {policy.label!r} must be a number; got NaN.")
    if isinstance(error, BadAnswerError):
        return bad_arm(policy, int(firm["answer"]), firm["n_arms"])
    error.args = (f"{error} (in policy {policy.label!r})",)
    return error
