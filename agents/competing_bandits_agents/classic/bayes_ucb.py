"""Bayes-UCB (Kaufmann, Cappe and Garivier, 2012): the highest 1 - 1/t quantile of the Beta posterior."""

from competing_bandits_agents.classic.beta_quantile import upper_quantile
from competing_bandits_agents.classic.posterior import FIRST_OF_TIES, BayesianPolicy, posterior
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.policy.base import seldom_drawing_kernel
from competing_bandits_env.policy.leader import best_rising_arm, rising_memory


@inline
def _index(firm: Firm, arm: int, t: int) -> float:
    a, b = posterior(firm, arm)
    return upper_quantile(a, b, 1 / t)


_best_arm = best_rising_arm(_index)


@seldom_drawing_kernel
def _choose(firm: Firm) -> int:
    return _best_arm(firm, firm.params[FIRST_OF_TIES] != 0.0)


class BayesUCB(BayesianPolicy):
    """The arm with the highest 1 - 1/t quantile of its posterior, for the firm's t-th result."""

    names = ("bayes_ucb",)
    choose = _choose

    def memory_size(self, config: MarketConfig) -> int:
        return rising_memory(config.n_arms)
