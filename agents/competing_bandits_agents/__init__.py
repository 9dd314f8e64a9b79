"""Reference policies: classic bandit algorithms and trained firms."""

from competing_bandits_agents.classic.balanced import Balanced
from competing_bandits_agents.classic.balanced_elimination import BalancedElimination
from competing_bandits_agents.classic.baselines import Oracle, Random
from competing_bandits_agents.classic.explore_then_commit import ExploreThenCommit
from competing_bandits_agents.classic.greedy import BayesIndex, EpsilonGreedy, Greedy
from competing_bandits_agents.classic.thompson import Thompson
from competing_bandits_agents.classic.ucb import UCB
from competing_bandits_agents.rl.firm import TrainedFirm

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
