"""Policies made from a user's function or object."""

from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.state import IN_POLICY, Firm
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy, Policy
from competing_bandits_env.policy.compiled_view import FIRM
from competing_bandits_env.policy.views import FirmsView, FirmView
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


class PlainFunction(FunctionPolicy, Policy):
    def act(self, firm: FirmView) -> int:
        return self.function(firm, **self.options)


class PlainObject(Policy):
    """Any object with `act(firm)`, and perhaps `learn(arm, reward)`."""

    def __init__(self, inner: Any) -> None:
        self.inner, self.label = inner, type(inner).__name__
        self.observation = "public" if getattr(inner, "observation", None) == "public" else "private"

    def act(self, firm: FirmView) -> int:
        return self.inner.act(firm)

    def learn(self, arm: int, reward: int) -> None:
        if hasattr(self.inner, "learn"):
            self.inner.learn(arm, reward)

    def made_of(self) -> list[Any]:
        return [self.inner, type(self.inner)]


class BatchFunction(FunctionPolicy, BatchPolicy):
    arguments = ("firms",)

    def act(self, firms: FirmsView) -> ArrayLike:
        return self.function(firms, **self.options)


class CompiledFunction(FunctionPolicy, CompiledUserFunction, CompiledPolicy):
    view, whole_answer = FIRM, True

    def entry_point(self, call: Any) -> Callable[[Firm], int]:
        def choose(firm: Firm) -> int:
            firm.busy = IN_POLICY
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
    function: Callable[..., ArrayLike] | None = None, *, memory: Memory = 0, observation: str = "private"
) -> Any:
    """Make a policy from a function that takes a `FirmsView` and returns one arm for each firm.

    Args:
        memory: How many floats of `firms.memory` each firm gets, or a function from a `MarketConfig` to that.
        observation: `"public"` adds the rivals' reputations to `firms.observation`.
    """
    return decorator(BatchFunction, function, memory=memory, observation=observation)


def compiled(
    function: Callable[..., int] | None = None, *, memory: Memory = 0, observation: str = "private"
) -> Any:
    """Make a policy from a function (firm) -> arm that Numba can compile. Its arguments are `batched`'s."""
    return decorator(CompiledFunction, function, memory=memory, observation=observation)
