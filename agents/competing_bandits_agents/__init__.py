"""Reference policies: classic bandit algorithms and trained firms."""

from competing_bandits_agents.classic.balanced import Balanced
from competing_bandits_agents.classic.balanced_elimination import BalancedElimination
from competing_bandits_agents.classic.baselines import Oracle, Random
from competing_bandits_agents.classic.bayes_ucb import BayesUCB
from competing_bandits_agents.classic.boltzmann import Boltzmann
from competing_bandits_agents.classic.discounted import DiscountedIndex, DiscountedThompson
from competing_bandits_agents.classic.exp3 import Exp3
from competing_bandits_agents.classic.explore_then_commit import ExploreThenCommit
from competing_bandits_agents.classic.gittins import Gittins
from competing_bandits_agents.classic.greedy import BayesIndex, EpsilonGreedy, Greedy
from competing_bandits_agents.classic.kl_ucb import KLUCB
from competing_bandits_agents.classic.thompson import Thompson
from competing_bandits_agents.classic.ucb import UCB
from competing_bandits_agents.rl.firm import TrainedFirm

__all__ = [
    "KLUCB",
    "UCB",
    "Balanced",
    "BalancedElimination",
    "BayesIndex",
    "BayesUCB",
    "Boltzmann",
    "DiscountedIndex",
    "DiscountedThompson",
    "EpsilonGreedy",
    "Exp3",
    "ExploreThenCommit",
    "Gittins",
    "Greedy",
    "Oracle",
    "Random",
    "Thompson",
    "TrainedFirm",
]
