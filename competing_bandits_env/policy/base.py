"""The three kinds of policy: plain, batched and compiled."""

import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from competing_bandits_env.checks import check_choice, check_count
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.observation import OBSERVATIONS, observation_size
from competing_bandits_env.market.state import Firm
from competing_bandits_env.market.steps import StepOptions
from competing_bandits_env.native.compiler import Kernel, inline, kernel
from competing_bandits_env.policy.views import FirmsView, FirmView
from competing_bandits_env.usercode.functions import MAX_MEMORY, with_options
from competing_bandits_env.usercode.origins import is_ours


class BasePolicy:
    """What all policies share. Subclass `Policy`, `BatchPolicy` or `CompiledPolicy`, not this."""

    #: Set to "public" if the policy needs the rivals' reputations in its observation.
    observation: str = "private"
    #: True if `make_policy(shared=True)` made it, so that one object plays all its games, in this process.
    shared: bool = False
    #: The view and the stride of the environment in which a firm was trained. The market applies them.
    step_options: StepOptions = StepOptions()
    #: A built-in policy's name, and then its abbreviations.
    names: ClassVar[tuple[str, ...]] = ()
    _label: str | None = None

    @property
    def label(self) -> str:
        """The name in tables and plots, with any options that are not at their default."""
        return self._default_label() if self._label is None else self._label

    @label.setter
    def label(self, label: str) -> None:
        object.__setattr__(self, "_label", label)  # also for a frozen dataclass

    def _default_label(self) -> str:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        return with_options(
            vars(type(self)).get("names", [name])[0] if is_ours(type(self).__module__) else name,
            self.changed_options(),
        )

    def changed_options(self) -> dict[str, Any]:
        """The dataclass fields that are not at their default."""
        fields: tuple[Any, ...] = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        values = {field: getattr(self, field.name) for field in fields if field.repr}
        return {field.name: value for field, value in values.items() if repr(value) != repr(field.default)}

    def made_of(self) -> list[Any]:
        """Its code, options and weights, by which a folder knows it. A new option must not change them."""
        return [type(self), self.changed_options()]

    def check_market(self, config: MarketConfig) -> None:
        """Raise a ValueError that names the mismatch if the policy cannot play this market."""

    def memory_size(self, config: MarketConfig) -> int:
        """How many floats of `memory` each firm that plays this policy needs."""
        return 0


def observation_size_of(policy: BasePolicy, config: MarketConfig) -> int:
    return observation_size(config, policy.observation, policy.step_options.view)


def check_policy(policy: BasePolicy, config: MarketConfig) -> None:
    check_choice(f"The observation of policy {policy.label!r}", policy.observation, OBSERVATIONS)
    policy.check_market(config)
    check_count(f"The memory of policy {policy.label!r}", policy.memory_size(config), 0, MAX_MEMORY)


class Policy(BasePolicy, ABC):
    """A policy in plain Python. Each firm of each game gets a fresh one, so it may keep state on `self`."""

    @abstractmethod
    def act(self, firm: FirmView) -> int:
        """The arm for the next customer."""

    def learn(self, arm: int, reward: int) -> None:
        """Hear a result that has entered the firm's counts, before it next has to act."""


class BatchPolicy(BasePolicy, ABC):
    """A policy that acts for many games at once. Keep each game's state in `firms.memory`."""

    #: True if it must also act in the rounds that go to a rival, as a recurrent network may have in training.
    every_round: bool = False
    #: True if its memory outlasts `incumbent_keeps="reputation"`, as a recurrent network's does in training.
    keeps_memory: bool = False
    #: False for our own networks, which need no check that each firm's arm depends on that firm alone.
    probed: ClassVar[bool] = True

    @abstractmethod
    def act(self, firms: FirmsView) -> ArrayLike:
        """One arm for each firm."""


class CompiledPolicy(BasePolicy):
    """A policy that runs inside the compiled loop. Its function sees every customer's result exactly once."""

    #: A function (firm) -> arm, decorated with `policy_kernel`.
    choose: ClassVar[Kernel]
    #: As for `BatchPolicy`.
    every_round: bool = False
    #: False skips updating `firm.observation`, which is faster.
    observes: bool = True
    #: True skips only its features for drift.
    skips_drift: bool = False

    def parameters(self, config: MarketConfig) -> ArrayLike:
        """The numbers that the function reads from `firm.params`."""
        return ()

    def address(self) -> int:
        return self.choose.address

    def reads_observation(self) -> bool:
        return self.observes


def policy_kernel(function: Callable[[Firm], int]) -> Kernel:
    """Compile a `CompiledPolicy`'s function and cache it on disk. It must not allocate arrays."""
    inner = inline(function)

    def choose(firm: Firm) -> int:
        prepare_draws(firm)
        return inner(firm)

    choose.__module__, choose.__qualname__ = function.__module__, function.__qualname__  # its symbol
    return kernel(Firm.numba_type, cached_as=function, no_cpython_wrapper=True)(choose)


def seldom_drawing_kernel(function: Callable[[Firm], int]) -> Kernel:
    """Like `policy_kernel`, for a function that calls `prepare_draws` itself, in turns that draw."""
    return kernel(Firm.numba_type, no_cpython_wrapper=True)(function)
