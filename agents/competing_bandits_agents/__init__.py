"""Reference policies: classic bandit algorithms and trained firms."""

from competing_bandits_agents.baselines import Oracle, Random
from competing_bandits_agents.greedy import BayesIndex, EpsilonGreedy, Greedy
from competing_bandits_agents.thompson import Thompson

__all__ = ["BayesIndex", "EpsilonGreedy", "Greedy", "Oracle", "Random", "Thompson"]
