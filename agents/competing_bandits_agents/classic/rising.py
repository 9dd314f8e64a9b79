"""The highest of some costly indices, with few of them worked out.

The index is a function (firm, successes, failures, t) that rises with the successes and with t, the number of
the firm's next result, and falls with the failures. So an idle arm's index at a later t is a ceiling until
then, and the leader's with a few more failures is a floor until it has had them.
"""

import math
from collections.abc import Callable
from typing import Any

from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, outline
from competing_bandits_env.native.structs import clear, part
from competing_bandits_env.policy.index import highest, only_own_news

# firm.memory. The leader is safe up to that t and that many failures. Then come three numbers for each arm.
_HEARD, _LEADER, _SAFE_UNTIL, _SAFE_FAILURES, _ARMS = range(5)


def rising_memory(n_arms: int) -> int:
    return _ARMS + 3 * n_arms


def best_rising_arm(index: Callable[[Firm, int, int, int], float]) -> Any:
    """A compiled function (firm, first_of_ties) -> the arm with the highest index."""

    @inline
    def of_arm(firm: Firm, arm: int, t: int, more_failures: int) -> float:
        return index(firm, firm.successes[arm], firm.pulls[arm] - firm.successes[arm] + more_failures, t)

    @outline
    def compare(firm: Firm, t: int, first_of_ties: bool) -> int:
        memory, n_arms, last = firm.memory, firm.n_arms, max(firm.last_arm, 0)
        scores, ceilings = part(memory, _ARMS, n_arms), part(memory, _ARMS + n_arms, n_arms)
        expiries = part(memory, _ARMS + 2 * n_arms, n_arms)
        top = scores[last] = of_arm(firm, last, t, 0)
        expiries[last] = 0
        for arm in range(n_arms):
            if arm != last:
                if (
                    t > expiries[arm]
                ):  # hope for a long rest. An arm that is too close for it gets a short one
                    expiries[arm] = t + t // 2 + 4
                    ceilings[arm] = of_arm(firm, arm, int(expiries[arm]), 0)
                if ceilings[arm] >= top and expiries[arm] > t + t // 32 + 2:
                    expiries[arm] = t + t // 32 + 2
                    ceilings[arm] = of_arm(firm, arm, int(expiries[arm]), 0)
                scores[arm] = of_arm(firm, arm, t, 0) if ceilings[arm] >= top else -math.inf
                top = max(top, scores[arm])
        leader, ceiling, until = highest(firm, scores, first_of_ties), -math.inf, math.inf
        for arm in range(n_arms):
            if arm != leader:
                ceiling, until = max(ceiling, ceilings[arm]), min(until, expiries[arm])
        memory[_LEADER], memory[_SAFE_UNTIL] = leader, until if leader == last and top > ceiling else 0
        if memory[_SAFE_UNTIL]:
            spare = int(min(0.8 * (top - ceiling), 1.0) * firm.pulls[leader])
            spare *= spare > 0 and of_arm(firm, leader, t, spare) > ceiling
            memory[_SAFE_FAILURES] = firm.pulls[leader] - firm.successes[leader] + spare
        return leader

    @inline
    def best_arm(firm: Firm, first_of_ties: bool) -> int:
        memory, arm, t = firm.memory, firm.last_arm, firm.customers + firm.borrowed + 1
        if not only_own_news(firm, _HEARD):
            clear(part(memory, _ARMS, 3 * firm.n_arms))
            return compare(firm, t, first_of_ties)
        is_safe = arm == memory[_LEADER] and t <= memory[_SAFE_UNTIL]
        if is_safe and firm.pulls[arm] - firm.successes[arm] <= memory[_SAFE_FAILURES]:
            return arm
        return compare(firm, t, first_of_ties)

    return best_arm
