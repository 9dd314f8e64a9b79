"""Settling on one arm for the rest of the game.

A policy that uses these keeps its choice in `firm.memory[COMMITTED]`.
"""

from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline

COMMITTED = 0  # holds the arm plus one, since memory starts at zero


@inline
def committed_arm(firm: Firm) -> int:
    """The arm that the firm has settled on, or -1."""
    return int(firm.memory[COMMITTED]) - 1


@inline
def commit(firm: Firm, arm: int) -> int:
    firm.memory[COMMITTED] = arm + 1
    return arm
