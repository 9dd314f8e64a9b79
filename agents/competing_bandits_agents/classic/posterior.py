"""The Beta posterior that the Bayesian policies share."""

from dataclasses import dataclass
from typing import Any

from competing_bandits_agents.classic.ties import check_ties
from competing_bandits_env.checks import check_number, is_list, refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.policy.base import CompiledPolicy

PRIOR_A, PRIOR_B, FIRST_OF_TIES, OWN_OPTIONS = range(4)  # the first of firm.params


@dataclass(kw_only=True)
class BayesianPolicy(CompiledPolicy):
    """A policy that keeps a Beta posterior for each arm.

    Attributes:
        prior: The two parameters of every arm's Beta prior.
        ties: `"random"`, or `"first"` for the lowest index.
    """

    prior: tuple[float, float] = (1.0, 1.0)
    ties: str = "random"

    observes = False

    def __post_init__(self) -> None:
        if not is_list(self.prior) or len(self.prior) != 2:
            raise refusal("prior", self.prior, "the two parameters of a Beta distribution, such as (1, 1)")
        a, b = (check_number(f"prior[{index}]", value, 1e-6, 1e9) for index, value in enumerate(self.prior))
        self.prior, self.ties = (a, b), check_ties(self.ties)

    def parameters(self, config: MarketConfig) -> Any:
        return [*self.prior, self.ties == "first"]


@inline
def posterior(firm: Firm, arm: int) -> tuple[float, float]:
    """The parameters of an arm's Beta posterior."""
    successes = firm.successes[arm]
    return firm.params[PRIOR_A] + successes, firm.params[PRIOR_B] + (firm.pulls[arm] - successes)
