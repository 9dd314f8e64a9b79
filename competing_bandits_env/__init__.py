"""Firms that learn which product customers like while competing for those customers."""

from competing_bandits_env import competing_bandits_v0
from competing_bandits_env.envs.registration import register_environments
from competing_bandits_env.experiments.agent import Agent
from competing_bandits_env.experiments.payoffs.round_robin import family_equilibria, tournament
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.scores import BenchmarkResult
from competing_bandits_env.experiments.simulation import Interrupted, simulate
from competing_bandits_env.experiments.suite import benchmark
from competing_bandits_env.experiments.sweeps.grid import sweep
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.custom_rules import choice_rule, reputation_rule
from competing_bandits_env.market.observation import arm_counts
from competing_bandits_env.policy import (
    BatchPolicy,
    Player,
    Policy,
    batched,
    compiled,
    index_policy,
    make_policy,
)
from competing_bandits_env.scenarios import Scenario

__all__ = [
    "Agent",
    "BatchPolicy",
    "BenchmarkResult",
    "Interrupted",
    "MarketConfig",
    "Player",
    "Policy",
    "Result",
    "Scenario",
    "arm_counts",
    "batched",
    "benchmark",
    "choice_rule",
    "competing_bandits_v0",
    "compiled",
    "family_equilibria",
    "index_policy",
    "make_policy",
    "reputation_rule",
    "simulate",
    "sweep",
    "tournament",
]

register_environments()
