"""The three kinds of policy: plain, batched and compiled."""

import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import Kernel, kernel
from competing_bandits_env.policy.views import FirmsView, FirmView


class BasePolicy:
    """What all policies share. Subclass `Policy`, `BatchPolicy` or `CompiledPolicy`, not this."""

    #: Set to "public" if the policy needs the rivals' reputations in its observation.
    observation: str = "private"
    _label: str | None = None

    @property
    def label(self) -> str:
        """The name in tables and plots: the class's, with any dataclass fields not at their default."""
        if self._label is not None:
            return self._label
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        fields: tuple[Any, ...] = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        values = {field: getattr(self, field.name) for field in fields if field.repr}
        options = [f"{f.name}={value}" for f, value in values.items() if repr(value) != repr(f.default)]
        return f"{name}({', '.join(options)})" if options else name

    @label.setter
    def label(self, label: str) -> None:
        self._label = label

    def check_market(self, config: MarketConfig) -> None:
        """Raise a ValueError that names the mismatch if the policy cannot play this market."""

    def memory_size(self, config: MarketConfig) -> int:
        """How many floats of `memory` each firm that plays this policy needs."""
        return 0


class Policy(BasePolicy, ABC):
    """A policy in plain Python. Each firm of each game plays a fresh copy of it, so it may keep state."""

    @abstractmethod
    def act(self, firm: FirmView) -> int:
        """The arm for the next customer. That customer may go to a rival, so learn only in `learn`."""

    def learn(self, arm: int, reward: int) -> None:
        """Hear the result of a customer that the firm served, before it next has to act."""


class BatchPolicy(BasePolicy, ABC):
    """A policy that acts for many games at once. Keep each game's state in `firms.memory`."""

    @abstractmethod
    def act(self, firms: FirmsView) -> ArrayLike:
        """One arm for each firm."""


class CompiledPolicy(BasePolicy):
    """A policy that runs inside the compiled loop. Its function sees every customer's result exactly once."""

    #: A function (firm) -> arm, decorated with `policy_kernel`.
    choose: ClassVar[Kernel]
    #: False skips updating `firm.observation`, `round`, `phase` and `reputation`, which is faster.
    observes: bool = True
    #: True for the oracle alone, which gets `firm.best_arm`.
    told_best_arm: ClassVar[bool] = False

    def parameters(self, config: MarketConfig) -> ArrayLike:
        """The numbers that the function reads from `firm.params`."""
        return ()

    def address(self) -> int:
        return self.choose.address


def policy_kernel(function: Callable[[Firm], int], **options: Any) -> Kernel:
    """Compile a `CompiledPolicy`'s function and cache it on disk. It must not allocate arrays."""
    return kernel(Firm.numba_type, no_cpython_wrapper=True, **options)(function)
