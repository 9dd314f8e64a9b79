"""A user's index policy: each arm gets a number, and the arm with the highest is pulled."""

import math
from collections.abc import Callable
from typing import Any

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.state import BadAnswerError, Firm
from competing_bandits_env.policy.compiled_view import FIRM_WITHOUT_MEMORY, counts_size, widen_counts
from competing_bandits_env.policy.functions import CompiledFunction
from competing_bandits_env.policy.leader import SCORES, best_arm_by
from competing_bandits_env.usercode.functions import decorator
from competing_bandits_env.usercode.inspection import reads_only


class IndexFunction(CompiledFunction):
    arguments, view, whole_answer = ("firm", "arm"), FIRM_WITHOUT_MEMORY, False

    def memory_size(self, config: MarketConfig) -> int:
        return SCORES + config.n_arms + counts_size(config.n_arms)

    def entry_point(self, call: Any) -> Callable[[Firm], int]:
        @self.jit
        def index(firm: Firm, arm: int) -> float:
            score = float(call(firm, arm))
            if math.isnan(score):
                firm.answer = score
                raise BadAnswerError
            return score

        own_counts = reads_only(self.function.__code__, ("n_arms", "horizon"), ("pulls", "successes"))
        best_arm = best_arm_by(index, own_counts=own_counts, compile=self.jit)

        def choose(firm: Firm) -> int:
            firm.busy = firm.strategy
            widen_counts(firm)
            if not own_counts:
                prepare_draws(firm)
            arm = best_arm(firm, False)
            firm.busy = 0
            return arm

        return choose


def index_policy(function: Callable[..., float] | None = None, *, observation: str = "private") -> Any:
    """Make a policy from a function (firm, arm) -> number that Numba can compile.

    The arm with the highest number is pulled, and ties are broken at random. `firm` is as for `compiled`,
    without `memory`. A function that reads only `firm.pulls[arm]` and `firm.successes[arm]` is called once a
    round, for the arm that has changed. Further parameters are options.

    Args:
        observation: `"public"` adds the rivals' reputations to `firm.observation`.
    """
    return decorator(IndexFunction, function, observation=observation)
