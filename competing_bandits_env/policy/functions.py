"""Policies made from a single function."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.errors import NumbaError
from numpy.typing import ArrayLike

from competing_bandits_env.checks import check_count
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import native_address
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy, Policy
from competing_bandits_env.policy.views import FirmsView, FirmView


class _FromFunction(BasePolicy):
    def __init__(self, function: Callable[[Any], Any], memory: int = 0) -> None:
        self.function, self._memory = function, check_count("memory", memory, 0, 10**8)
        self.label = getattr(function, "__name__", type(function).__name__)

    def memory_size(self, config: MarketConfig) -> int:
        return self._memory


class PlainFunction(_FromFunction, Policy):
    def act(self, firm: FirmView) -> int:
        return self.function(firm)


class PlainObject(Policy):
    """Any object with `act(firm)`, and perhaps `learn(arm, reward)`."""

    def __init__(self, inner: Any) -> None:
        self.inner, self.label = inner, type(inner).__name__

    def act(self, firm: FirmView) -> int:
        return self.inner.act(firm)

    def learn(self, arm: int, reward: int) -> None:
        if hasattr(self.inner, "learn"):
            self.inner.learn(arm, reward)


class BatchFunction(_FromFunction, BatchPolicy):
    def act(self, firms: FirmsView) -> ArrayLike:
        return self.function(firms)


class CompiledFunction(_FromFunction, CompiledPolicy):
    def __init__(self, function: Callable[[Any], Any], memory: int = 0) -> None:
        # Bounds are checked: a slip in a user's policy must not corrupt the market.
        super().__init__(numba.njit(boundscheck=True)(getattr(function, "py_func", function)), memory)

    def address(self) -> int:
        dispatcher: Any = self.function
        arguments = (Firm.numba_type,)
        try:
            dispatcher.compile(arguments)
        except NumbaError as error:
            raise ValueError(
                f"Numba cannot compile policy {self.label!r}. It can still run as plain Python.\n{error}"
            ) from None
        result = dispatcher.overloads[arguments]
        returned = result.signature.return_type
        if not isinstance(returned, numba.types.Integer):
            raise ValueError(
                f"Policy {self.label!r} must return an arm, a whole number; it returns {returned}."
            )
        if returned.bitwidth != 64:
            self.function = numba.njit(lambda firm: numba.int64(dispatcher(firm)))
            return self.address()
        return native_address(result)


def batched(function: Callable[[FirmsView], ArrayLike] | None = None, *, memory: int = 0) -> Any:
    """Make a policy from a function that takes a `FirmsView` and returns one arm for each firm.

    Use it as `@batched`, or as `@batched(memory=n)` to get `n` floats of `firms.memory` for each firm.
    """
    return BatchFunction(function, memory) if function else lambda function: BatchFunction(function, memory)


def compiled(function: Callable[[Any], int] | None = None, *, memory: int = 0) -> Any:
    """Make a policy from a function (firm) -> arm that Numba can compile.

    Use it as `@compiled`, or as `@compiled(memory=n)` to get `n` floats of `firm.memory`. The arrays that it
    sees are the market's own, so it must write to none but `firm.memory`.
    """
    return (
        CompiledFunction(function, memory)
        if function
        else lambda function: CompiledFunction(function, memory)
    )
