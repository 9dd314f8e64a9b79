"""Tournaments: the game in which each firm commits to a policy."""

from competing_bandits_env.experiments.payoffs.table import Tournament

__all__ = ["Tournament"]
