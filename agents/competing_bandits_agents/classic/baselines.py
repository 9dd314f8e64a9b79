"""The two ends of the scale: the best arm, and any arm."""

from dataclasses import dataclass

from competing_bandits_env.market.draws import below
from competing_bandits_env.market.state import Firm
from competing_bandits_env.policy.base import CompiledPolicy, policy_kernel, seldom_drawing_kernel


@seldom_drawing_kernel
def _oracle(firm: Firm) -> int:
    return firm.best_arm


@policy_kernel
def _random(firm: Firm) -> int:
    return below(firm.stream, firm.n_arms)


@dataclass
class Oracle(CompiledPolicy):
    """Always the arm with the highest true mean. Of equal arms it keeps to the first."""

    names = ("oracle",)
    choose = _oracle
    observes = False


@dataclass
class Random(CompiledPolicy):
    """A uniformly random arm."""

    names = ("random",)
    choose = _random
    observes = False
