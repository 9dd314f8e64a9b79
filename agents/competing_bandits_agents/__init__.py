"""Reference policies: classic bandit algorithms and trained firms."""

from competing_bandits_agents.balanced import Balanced
from competing_bandits_agents.balanced_elimination import BalancedElimination
from competing_bandits_agents.baselines import Oracle, Random
from competing_bandits_agents.explore_then_commit import ExploreThenCommit
from competing_bandits_agents.greedy import BayesIndex, EpsilonGreedy, Greedy
from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_agents.thompson import Thompson
from competing_bandits_agents.ucb import UCB

__all__ = [
    "UCB",
    "Balanced",
    "BalancedElimination",
    "BayesIndex",
    "EpsilonGreedy",
    "ExploreThenCommit",
    "Greedy",
    "Oracle",
    "Random",
    "Thompson",
    "TrainedFirm",
]
