"""Index policies: each arm gets a number, and the arm with the highest is pulled.

Such a policy keeps `SCORES` floats of bookkeeping at the start of `firm.memory`, then one score for each arm.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import below
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.state import IN_POLICY, BadAnswerError, Firm
from competing_bandits_env.native.compiler import inline, outline, unsigned
from competing_bandits_env.native.structs import part
from competing_bandits_env.policy.compiled_view import FIRM_WITHOUT_MEMORY
from competing_bandits_env.policy.functions import CompiledFunction
from competing_bandits_env.usercode.functions import decorator
from competing_bandits_env.usercode.inspection import reads_only

HEARD, LEADER, RUNNER_UP_SCORE, SCORES = range(4)


@inline
def only_own_news(firm: Firm, slot: int) -> bool:
    """Whether its last customer's result is all that a firm has learned since it last asked this.

    That is false at its first turn, and after shared data. `firm.memory[slot]` keeps track.
    """
    if firm.memory[slot] == firm.borrowed + 1:
        return True
    firm.memory[slot] = firm.borrowed + 1
    return False


@inline
def highest(firm: Firm, scores: NDArray[np.float64], first_of_ties: bool) -> int:
    """The position of the highest score. Ties go to the first, or are broken uniformly."""
    top, best, n_tied = scores[0], 0, 0
    for arm in range(1, len(scores)):
        best = arm if scores[arm] > top else best
        top = scores[arm] if scores[arm] > top else top
    for arm in range(len(scores)):
        n_tied += scores[arm] == top
    if n_tied > 1 and not first_of_ties:
        for _ in range(below(firm.stream, n_tied)):
            best += 1
            while scores[unsigned(best)] != top:
                best += 1
    return best if n_tied else -1  # NaN, which the market then reports


@outline
def _find_leader(firm: Firm, first_of_ties: bool) -> int:
    scores, runner_up = part(firm.memory, SCORES, firm.n_arms), -math.inf
    prepare_draws(firm)
    leader = highest(firm, scores, first_of_ties)
    for arm in range(len(scores)):
        runner_up = max(runner_up, -math.inf if arm == leader else scores[arm])
    firm.memory[LEADER], firm.memory[RUNNER_UP_SCORE] = leader, runner_up
    return leader


def best_arm_by(index: Callable[[Firm, int], float], *, own_counts: bool, compile: Any = inline) -> Any:
    """A compiled function (firm, first_of_ties) -> the arm with the highest `index(firm, arm)`.

    Args:
        own_counts: Whether an arm's index depends on its own counts alone. Then only the last arm's is worked
            out again, which takes constant time while the leader stays ahead. It prepares its own draws.
    """

    @compile
    def of_all_arms(firm: Firm, first_of_ties: bool) -> int:
        scores = part(firm.memory, SCORES, firm.n_arms)
        for arm in range(len(scores)):
            scores[arm] = index(firm, arm)
        return _find_leader(firm, first_of_ties) if own_counts else highest(firm, scores, first_of_ties)

    @compile
    def of_last_arm(firm: Firm, first_of_ties: bool) -> int:
        if not only_own_news(firm, HEARD):
            return of_all_arms(firm, first_of_ties)
        memory, arm = firm.memory, firm.last_arm
        memory[unsigned(SCORES + arm)] = score = index(firm, arm)
        if arm == memory[LEADER] and score > memory[RUNNER_UP_SCORE]:
            return arm
        return _find_leader(firm, first_of_ties)

    return of_last_arm if own_counts else of_all_arms


class IndexFunction(CompiledFunction):
    arguments, view, whole_answer = ("firm", "arm"), FIRM_WITHOUT_MEMORY, False

    def memory_size(self, config: MarketConfig) -> int:
        return SCORES + config.n_arms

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
            firm.busy = IN_POLICY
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
