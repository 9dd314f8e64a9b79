"""KL-UCB (Garivier and Cappe, 2011): the largest q with pulls x KL(mean, q) <= ln t."""

import math
from dataclasses import dataclass

from competing_bandits_agents.classic.ties import check_ties
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import outline
from competing_bandits_env.policy.base import CompiledPolicy, seldom_drawing_kernel
from competing_bandits_env.policy.leader import best_rising_arm, rising_memory


@outline
def kl_bound(firm: Firm, arm: int, t: int) -> float:
    successes, failures = firm.successes[arm], firm.pulls[arm] - firm.successes[arm]
    if failures == 0:
        return 1.0 if successes else math.inf
    mean, room = successes / (successes + failures), math.log(t) / (successes + failures)
    if successes == 0 or room == 0:
        return mean - (1 - mean) * math.expm1(-room)
    # In y = -ln(1 - q) the divergence is convex and nearly straight, so Newton's steps fall to the root.
    entropy = -mean * math.log(mean) - (1 - mean) * math.log1p(-mean)
    y, guess = (room + entropy) / (1 - mean), mean + room + math.sqrt(2 * room * min(mean, 0.25))
    y = min(y, -math.log1p(-guess)) if guess < 1 else y
    for _ in range(50):
        q = -math.expm1(-y)
        step = ((1 - mean) * y - mean * math.log(q) - entropy - room) * q / (q - mean)
        y -= step
        if abs(step) < 1e-7 * y:
            break
    return -math.expm1(-y)


_best_arm = best_rising_arm(kl_bound)


@seldom_drawing_kernel
def _choose(firm: Firm) -> int:
    return _best_arm(firm, firm.params[0] != 0.0)


@dataclass(kw_only=True)
class KLUCB(CompiledPolicy):
    """Each arm once, then the largest q with pulls x KL(mean, q) <= ln t, for the firm's t-th result.

    Attributes:
        ties: `"random"`, or `"first"` for the lowest index.
    """

    ties: str = "random"

    names = ("kl_ucb",)
    choose = _choose
    observes = False

    def __post_init__(self) -> None:
        self.ties = check_ties(self.ties)

    def parameters(self, config: MarketConfig) -> list[float]:
        return [self.ties == "first"]

    def memory_size(self, config: MarketConfig) -> int:
        return rising_memory(config.n_arms)
