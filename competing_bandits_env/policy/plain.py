"""The forms of a plain policy, and how each gives a firm one of its own.

A class is built afresh, and anything else is deep-copied. Options are never copied.
"""

import copy
import functools
import random
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy.base import BasePolicy, Policy
from competing_bandits_env.policy.functions import FunctionPolicy
from competing_bandits_env.policy.views import FirmView
from competing_bandits_env.usercode.copies import CopyError, check_deep_copy, deep_copy
from competing_bandits_env.usercode.streams import borrowed_streams, seed_streams


class PlainFunction(FunctionPolicy, Policy):
    """A function, or a bound method, `functools.partial` or other object that can be called."""

    keeps_lists = True

    def act(self, firm: FirmView) -> int:
        return self.function(firm, **self.options)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        made = copy.copy(self)
        made.function = deep_copy(self.function, memo)
        return made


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
        return [self.inner]


class _Wrapper(Policy):
    """Stands for the policy `inner`. A deep copy of it is the same object."""

    inner: Policy

    def __init__(self, inner: Policy) -> None:
        vars(self).update(inner=inner, observation=inner.observation, _label=inner.label)

    def act(self, firm: FirmView) -> int:
        return self.inner.act(firm)

    def learn(self, arm: int, reward: int) -> None:
        self.inner.learn(arm, reward)

    def check_market(self, config: MarketConfig) -> None:
        self.inner.check_market(config)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("label", "observation"):
            raise AttributeError(
                f"Setting {name} here would not reach policy {self.label!r}. Give it to make_policy as an "
                "option, or set it on an object of your own."
            )
        super().__setattr__(name, value)


class PlainClass(_Wrapper):
    """A class with its options. `inner` is an example of it, which only checks the market."""

    kind: Callable[..., Any]
    options: dict[str, Any]

    def __init__(self, kind: Callable[..., Any], options: dict[str, Any], example: Policy) -> None:
        super().__init__(example)
        vars(self).update(kind=kind, options=options)

    def made_of(self) -> list[Any]:
        return [self.kind, self.options]

    def __getstate__(self) -> dict[str, Any]:
        """Without the example, which may hold what cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "inner"}

    @functools.cached_property
    def inner(self) -> Policy:  # type: ignore[override]
        return as_plain(build_seeded(self.kind, self.options))


class SharedPolicy(_Wrapper):
    """The one object that plays all its seats and games."""

    shared = True

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        if isinstance(policy, PlainClass):
            vars(self)["inner"] = policy.inner


def as_plain(policy: Any) -> Policy:
    if isinstance(policy, Policy):
        return policy
    return PlainObject(policy) if hasattr(policy, "act") else PlainFunction(policy)


def build_seeded(kind: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Build a policy outside any game, with the same draws each time and none of the user's."""
    with borrowed_streams():
        seed_streams(0)
        return kind(**options)


def fresh(policy: Policy) -> Policy:
    """What one firm plays in one game."""
    return as_plain(policy.kind(**policy.options)) if isinstance(policy, PlainClass) else deep_copy(policy)


def copied_part(policy: BasePolicy) -> Any:
    return policy.function if isinstance(policy, PlainFunction) else policy


def check_copyable(policy: BasePolicy) -> None:
    """Refuse an object whose copies would not play as fresh ones do."""
    try:
        parts = check_deep_copy(copied_part(policy), {})
        torch_generator = getattr(sys.modules.get("torch"), "Generator", ())
        generators = (np.random.BitGenerator, np.random.RandomState, random.Random, torch_generator)
        if any(isinstance(part, (np.random.Generator, *generators)) for part in parts):
            raise CopyError(
                "it holds a random generator, whose copies would give every firm and game the same draws. "
                "Draw from firm.rng or np.random instead, which the seed fixes"
            )
    except CopyError as error:
        raise ValueError(
            f"Policy {policy.label!r} is an object, so each firm would play a deep copy, but {error}. A "
            "class is never copied: pass the class itself, or make_policy(TheClass, option=value)."
        ) from None
