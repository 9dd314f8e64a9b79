"""Hashing what can be stated of a policy, a rule or an instance: its source, options and weights.

Code may also depend on globals, closures and files. Only playing it again shows those: see
`experiments/storage/replay.py`.
"""

import hashlib
import inspect
import os
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy.base import BasePolicy, CompiledPolicy
from competing_bandits_env.usercode.functions import UserFunction
from competing_bandits_env.usercode.loading import SOURCE_HASH
from competing_bandits_env.usercode.origins import is_ours, is_users

_SCALARS = (type(None), bool, int, float, str, bytes, np.generic)


def fingerprint(subject: Any) -> str:
    """A hash that is the same in every process and every release."""
    return hashlib.sha256(ascii(_stated(subject)).encode()).hexdigest()


def is_built_in(policy: BasePolicy) -> bool:
    """Whether it is a classic or a trained firm. The fingerprint of these says all about their games."""
    is_users_function = isinstance(policy, UserFunction)
    return isinstance(policy, CompiledPolicy) and is_ours(type(policy).__module__) and not is_users_function


def describe_policies(policies: Iterable[BasePolicy]) -> dict[str, str]:
    return {policy.label: fingerprint(policy) for policy in policies}


def describe_market(config: MarketConfig) -> dict[str, Any]:
    """The settings that are not at their default, so that one which a later release adds changes nothing."""
    return {name: fingerprint(v) if callable(v) else v for name, v in config.changed().items()}


def _stated(value: Any) -> Any:
    if isinstance(value, _SCALARS):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_stated(item) for item in value]
    if isinstance(value, Mapping):
        return sorted(map(_stated, value.items()), key=ascii)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, FunctionType):
        return [value.__name__, _source(value)]
    if isinstance(value, type):
        return _stated_class(value)
    return _stated_object(value)


def _stated_class(kind: type) -> Any:
    if is_ours(kind.__module__):
        return getattr(kind, "names", ())[:1] or kind.__name__
    methods = (each for base in kind.__mro__ for each in vars(base).values() if inspect.isfunction(each))
    return [kind.__name__, sorted(set(filter(None, map(_source, methods))))]


def _stated_object(value: Any) -> Any:
    """One of ours says what it is `made_of`. Any other counts by its class, its numbers and its text."""
    kind = type(value)
    if isinstance(value, BasePolicy) and value.shared:
        return "shared"  # it changes as it plays
    if hasattr(kind, "detach") and hasattr(kind, "numpy"):  # a torch tensor
        return _stated(value.detach().cpu().to_dense().double().numpy())
    parts = value.made_of() if hasattr(kind, "made_of") else [kind]
    if hasattr(kind, "state_dict"):
        parts = [*parts, value.state_dict()]
    if not is_ours(kind.__module__):
        held = getattr(value, "__dict__", {}).items()
        parts = [*parts, {n: v for n, v in held if isinstance(v, _SCALARS) and not n.startswith("_")}]
    return _stated(parts)


def _source(function: FunctionType) -> str | None:
    """The files that a user's function was loaded from by name, or else its own lines."""
    if SOURCE_HASH in function.__globals__:
        return function.__globals__[SOURCE_HASH]
    # A lambda's lines are the whole statement around it, which may be the very call that extends a run.
    if not is_users(function.__globals__) or function.__name__ == "<lambda>":
        return None
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):  # it was typed at a prompt, or generated
        return None
