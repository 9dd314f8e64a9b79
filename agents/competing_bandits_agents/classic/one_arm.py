"""The benchmark's floor: a firm that learns nothing, as a network does once it has collapsed."""

from dataclasses import dataclass

from competing_bandits_env.market.state import Firm
from competing_bandits_env.policy.base import CompiledPolicy, seldom_drawing_kernel


@seldom_drawing_kernel
def _first_arm(firm: Firm) -> int:
    return 0


@dataclass
class OneArm(CompiledPolicy):
    """Always the first arm."""

    names = ("one_arm",)
    choose = _first_arm
    observes = False
