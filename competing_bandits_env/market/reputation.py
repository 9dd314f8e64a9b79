"""A firm's reputation: the mean reward of its last customers."""

from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, unsigned


@inline
def clear_reputation(firm: Firm) -> None:
    firm.window_next = firm.window_fill = firm.window_sum = 0


@inline
def add_to_reputation(firm: Firm, reward: int) -> None:
    window, slot = firm.window, firm.window_next
    if firm.window_fill == len(window):
        firm.window_sum += reward - window[unsigned(slot)]
    else:
        firm.window_sum += reward
        firm.window_fill += 1
    window[unsigned(slot)] = reward
    firm.window_next = 0 if slot + 1 == len(window) else slot + 1


@inline
def reputation(firm: Firm) -> float:
    return firm.window_sum / max(firm.window_fill, 1)


@inline
def reputation_lead(firm: Firm, other: Firm) -> int:
    """Has the sign of the difference in reputation. In integers, because exact ties are common."""
    return firm.window_sum * max(other.window_fill, 1) - other.window_sum * max(firm.window_fill, 1)
