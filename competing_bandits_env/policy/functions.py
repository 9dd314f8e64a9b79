"""Policies made from a user's function."""

from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.state import Firm
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy
from competing_bandits_env.policy.compiled_view import FIRM, counts_size, widen_counts
from competing_bandits_env.policy.views import FirmsView
from competing_bandits_env.usercode.compiling import CompiledUserFunction
from competing_bandits_env.usercode.functions import Memory, UserFunction, decorator


class FunctionPolicy(UserFunction, BasePolicy):
    kind = "policy"
    arguments: ClassVar[tuple[str, ...]] = ("firm",)

    def __init__(self, function: Any, memory: Memory = 0, observation: str | None = None) -> None:
        super().__init__(function, memory)
        self.observation = observation or getattr(function, "observation", "private")

    def _default_label(self) -> str:
        return repr(self)

    def check_market(self, config: MarketConfig) -> None:
        self.all_options()

    def made_of(self) -> list[Any]:
        return [*super().made_of(), self.observation]


class BatchFunction(FunctionPolicy, BatchPolicy):
    arguments, keeps_lists = ("firms",), True

    def __init__(self, function: Any, memory: Memory, observation: str, every_round: bool) -> None:
        super().__init__(function, memory, observation)
        self.every_round = bool(every_round)

    def made_of(self) -> list[Any]:
        return super().made_of() + ["every_round"] * self.every_round

    def act(self, firms: FirmsView) -> ArrayLike:
        return self.function(firms, **self.options)


class CompiledFunction(FunctionPolicy, CompiledUserFunction, CompiledPolicy):
    view, whole_answer = FIRM, True
    other_forms = " A plain or a @batched policy may use any library."

    def memory_size(self, config: MarketConfig) -> int:
        return super().memory_size(config) + counts_size(config.n_arms)

    def entry_point(self, call: Any) -> Callable[[Firm], int]:
        def choose(firm: Firm) -> int:
            firm.busy = firm.strategy
            widen_counts(firm)
            prepare_draws(firm)
            arm = call(firm)
            firm.busy = 0
            return arm

        return choose

    def parameters(self, config: MarketConfig) -> list[float]:
        return self.option_values()

    def address(self) -> int:
        return self.compile().address

    def reads_observation(self) -> bool:
        return "observation" in self.compile().reads


def batched(
    function: Callable[..., ArrayLike] | None = None,
    *,
    memory: Memory = 0,
    observation: str = "private",
    every_round: bool = False,
) -> Any:
    """Make a policy from a function that takes a `FirmsView` and returns one arm for each firm.

    Args:
        memory: How many floats of `firms.memory` each firm gets, or a function from a `MarketConfig` to that.
        observation: `"public"` adds the rivals' reputations to `firms.observation`.
        every_round: Whether it is also asked in the rounds that go to a rival, and keeps those changes to its
            memory. A recurrent network that was trained with a step for each round needs that.
    """
    return decorator(BatchFunction, function, memory=memory, observation=observation, every_round=every_round)


def compiled(
    function: Callable[..., int] | None = None, *, memory: Memory = 0, observation: str = "private"
) -> Any:
    """Make a policy from a function (firm) -> arm that Numba can compile.

    `memory` and `observation` are as for `batched`.
    """
    return decorator(CompiledFunction, function, memory=memory, observation=observation)
