"""Boltzmann exploration (Sutton and Barto, 1998): chances proportional to exp(mean / temperature)."""

from dataclasses import dataclass

from competing_bandits_agents.classic.posterior import OWN_OPTIONS, BayesianPolicy, posterior
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import uniform
from competing_bandits_env.market.softmax import ALL, softmax_of
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.policy.base import policy_kernel
from competing_bandits_env.policy.leader import only_last_arm_changed

_TEMPERATURE = OWN_OPTIONS
_HEARD, _WEIGHTS = range(2)  # firm.memory


@inline
def _mean(firm: Firm, arm: int) -> float:
    a, b = posterior(firm, arm)
    return a / (a + b)


_, _draw = softmax_of(_mean)


@policy_kernel
def _choose(firm: Firm) -> int:
    changed = firm.last_arm if only_last_arm_changed(firm, _HEARD) else ALL
    weights = part(firm.memory, _WEIGHTS, 1 + firm.n_arms)
    return _draw(firm, weights, firm.params[_TEMPERATURE], changed, uniform(firm.stream))


@dataclass(kw_only=True)
class Boltzmann(BayesianPolicy):
    """An arm with chance proportional to exp(posterior mean / `temperature`)."""

    temperature: float = 0.05

    names = ("boltzmann",)
    choose = _choose

    def __post_init__(self) -> None:
        super().__post_init__()
        self.temperature = check_number("temperature", self.temperature, 1e-9, 1e9)
        if self.ties != "random":
            raise ValueError("boltzmann draws its arm, so it has no ties to break.")

    def parameters(self, config: MarketConfig) -> list[float]:
        return [*super().parameters(config), self.temperature]

    def memory_size(self, config: MarketConfig) -> int:
        return _WEIGHTS + 1 + config.n_arms
