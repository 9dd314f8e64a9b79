"""Deep copies of a user's object, and what such a copy would break."""

import copy
import gc
import itertools
import sys
import weakref
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from competing_bandits_env.usercode.streams import global_streams


class CopyError(ValueError):
    """A deep copy would not behave as its original does. The message completes "because"."""


def deep_copy(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """`copy.deepcopy`, except that whatever draws from a global stream still does, as SciPy's laws do."""
    memo = {} if memo is None else memo
    memo |= {id(stream.generator): stream.generator for stream in global_streams().values()}
    return copy.deepcopy(value, memo)


def check_deep_copy(value: Any, memo: dict[int, Any]) -> list[Any]:
    """Make a deep copy, and return the originals of its parts. `memo` is `copy.deepcopy`'s.

    Raises:
        CopyError: If there is no copy, or if it would come apart.
    """
    earlier = len(memo.get(id(memo), ()))
    try:
        made = deep_copy(value, memo)
    except Exception as error:  # whatever the class of a file, a lock or a tensor chooses to raise
        raise CopyError(f"copy.deepcopy fails on it ({str(error).strip().rstrip('.')})") from None
    # `deepcopy` keeps each original alive in this list. NumPy's scalars are copied, though they never change.
    parts = [part for part in memo.get(id(memo), [])[earlier:] if not isinstance(part, np.generic | np.dtype)]
    if parts and not {*map(id, parts)}.isdisjoint(map(id, _contents(made))):
        raise CopyError("a lambda, inner function or bound method in it would still use the original")
    if _views_come_apart(parts, memo):
        raise CopyError("some of its arrays are views of others, and the copies would not be")
    if _trains_nothing(made, [memo[id(part)] for part in parts]):
        raise CopyError("its optimizer trains a network that it does not hold, and the copy's would not")
    return parts


def _contents(root: Any, skipped: tuple[type, ...] = ()) -> Iterator[Any]:
    """All that an object holds. Classes, modules and a function's globals belong to everybody."""
    seen, pending = {}, [root]
    while pending:
        value = pending.pop()
        if id(value) in seen or isinstance(value, (type, ModuleType, *skipped)):
            continue
        seen[id(value)] = value
        yield value
        if isinstance(value, FunctionType):
            pending += value.__closure__, value.__defaults__, value.__kwdefaults__
        else:
            pending += [value()] if type(value) is weakref.ref else gc.get_referents(value)


def _views_come_apart(parts: list[Any], memo: dict[int, Any]) -> bool:
    pairs = [(array, _as_array(memo[id(part)])) for part in parts if (array := _as_array(part)) is not None]
    views = [pair for pair in pairs if not pair[0].flags.owndata]
    return any(
        view is not other and np.shares_memory(view, other) and not np.shares_memory(view_copy, other_copy)
        for (view, view_copy), (other, other_copy) in itertools.product(views, pairs)
    )


def _as_array(value: Any) -> Any:
    """An array over the memory of an array or a tensor. None for anything else."""
    tensor: Any = getattr(sys.modules.get("torch"), "Tensor", ())
    if isinstance(value, tensor):
        try:
            return value.detach().numpy()
        except TypeError:  # NumPy has no such layout, type or device
            return None
    return value if isinstance(value, np.ndarray) else None


def _trains_nothing(made: Any, copies: list[Any]) -> bool:
    """Whether the copy of an optimizer trains copied weights that nothing else holds."""
    optimizer: Any = getattr(sys.modules.get("torch.optim"), "Optimizer", ())
    groups = [group for part in copies if isinstance(part, optimizer) for group in part.param_groups]
    trained = {id(weights) for group in groups for weights in group["params"]}
    return bool(trained) and not trained <= {*map(id, _contents(made, (optimizer,)))}
