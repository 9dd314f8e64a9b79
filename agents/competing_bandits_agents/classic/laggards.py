"""Picking an arm with the least cumulative reward, in constant time on average.

A policy that uses these keeps `laggard_size(n_arms)` floats at the start of `firm.memory`: its commitment,
the list of active arms that are tied for the least reward, and a mark on each arm that it has dropped.
`firm.params[FIRST_OF_TIES]` says how to break ties.
"""

import math

from competing_bandits_agents.classic.commitment import COMMITTED
from competing_bandits_env.market.draws import below
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline
from competing_bandits_env.policy.leader import only_last_arm_changed

FIRST_OF_TIES = 0
_HEARD, _COUNT, _PICKED, _LIST = range(COMMITTED + 1, COMMITTED + 5)


@inline
def laggard_size(n_arms: int) -> int:
    return _LIST + 2 * n_arms


@inline
def is_active(firm: Firm, arm: int) -> bool:
    return firm.memory[_LIST + firm.n_arms + arm] == 0.0


@inline
def drop_arm(firm: Firm, arm: int) -> None:
    firm.memory[_LIST + firm.n_arms + arm] = 1.0
    firm.memory[_COUNT] = 0.0


@outline
def _list_laggards(firm: Firm) -> None:
    least, count = math.inf, 0
    for arm in range(firm.n_arms - 1, -1, -1):  # downwards, so that the lowest index ends the list
        if is_active(firm, arm) and firm.successes[arm] <= least:
            count = count if firm.successes[arm] == least else 0
            least = firm.successes[arm]
            firm.memory[_LIST + count] = arm
            count += 1
    firm.memory[_COUNT] = count


@inline
def lagging_arm(firm: Firm) -> int:
    """An active arm with the least cumulative reward."""
    memory = firm.memory
    if not only_last_arm_changed(firm, _HEARD):
        memory[_COUNT] = 0.0
    if memory[_COUNT] > 0:
        picked = _LIST + int(memory[_PICKED])
        if memory[picked] != firm.last_arm:  # a user's loop overrode the policy's choice
            memory[_COUNT] = 0.0
        elif firm.last_reward:
            memory[_COUNT] -= 1
            memory[picked] = memory[_LIST + int(memory[_COUNT])]
    if memory[_COUNT] == 0:
        _list_laggards(firm)
    count = int(memory[_COUNT])
    position = count - 1 if firm.params[FIRST_OF_TIES] != 0.0 else below(firm.stream, count)
    memory[_PICKED] = position
    return int(memory[_LIST + position])
