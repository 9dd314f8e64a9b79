"""A user's object as it is now, with its own classes, modules and variables, from which to make copies.

Such a copy shares no state with the original, wherever that is kept. Real games never need that. It is for
checking them, and for other processes.
"""

import builtins
import contextlib
import io
import operator
import pickle
import sys
import threading
from collections.abc import Callable
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from competing_bandits_env.usercode.loading import SOURCE_HASH
from competing_bandits_env.usercode.origins import is_defined_by_user, is_ours, is_users
from competing_bandits_env.usercode.pickling import CachedFunction, CodePickler, Portable

T = TypeVar("T")
_lock = threading.RLock()  # cloudpickle has one list of the modules that it pickles by value
_CONTAINERS = (list, tuple, dict, set, CellType, FunctionType, MethodType, ModuleType, type)
_ATOMS = (int, float, str, bytes, type(None))


class Snapshot:
    """What cannot be pickled, such as an open or a mapped file, is shared by the original and its copies.
    So is a `functools.cache`, which may take long to fill again.

    Attributes:
        pickled: All the rest. None if even that failed.
    """

    def __init__(self, subject: Any) -> None:
        self._subject, file = subject, io.BytesIO()
        self.pickled: bytes | None = None
        with _lock, contextlib.suppress(Exception), contextlib.ExitStack() as registered:
            pickler = _Pickler(file, registered)
            pickler.dump(subject)
            self.pickled, self._shared = file.getvalue(), pickler.shared

    @property
    def is_whole(self) -> bool:
        """Whether `pickle.loads(pickled)` gives a copy, in any process."""
        return self.pickled is not None and not self._shared

    def copy(self) -> Any:
        unpickler = _Unpickler(io.BytesIO(self.pickled or b""))
        unpickler.shared = self._shared
        return unpickler.load()

    def run(self, task: Callable[[Callable[[], Any]], T]) -> T:
        """Do a task, which is given a function that makes copies.

        Some code works only where it was defined. So if the task fails, it is done with the original.
        """
        try:
            return task(self.copy)
        except RecursionError:  # trying again at every depth would never end
            raise
        except Exception:
            pass
        return task(lambda: self._subject)


class _Unpickler(pickle.Unpickler):
    shared: dict[int, Any]

    def persistent_load(self, key: int) -> Any:
        return self.shared[key]


class _Pickler(CodePickler):
    """Pickles the user's modules by value. Importing one would run it again, and miss what was set since."""

    def __init__(self, file: io.BytesIO, registered: contextlib.ExitStack) -> None:
        super().__init__(file)
        self._registered = registered
        self.shared: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> int | None:
        kind = type(value)
        if (
            kind in _ATOMS
            or isinstance(value, _CONTAINERS)
            or is_ours(kind.__module__)
            or is_defined_by_user(kind)
        ):
            return None
        if kind is np.ndarray and not value.dtype.hasobject:
            return None
        if not isinstance(value, (np.memmap, CachedFunction)) and _can_pickle(value):
            return None
        self.shared[id(value)] = value
        return id(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Portable):  # which in this process would come back with the original's code
            return operator.getitem, ([value.contents], 0)
        if isinstance(value, FunctionType | type | ModuleType):
            self._by_value(value.__name__ if isinstance(value, ModuleType) else value.__module__)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # Without its tracking number, cloudpickle makes a new class, and leaves the original alone.
            make, (*parts, _, extra), *rest = reduced
            return make, (*parts, None, extra), *rest
        if type(value) is FunctionType and SOURCE_HASH in value.__globals__ and reduced is not NotImplemented:
            importer = value.__globals__["__builtins__"]["__import__"]
            return _importing_by, (importer, *reduced[:2]), *reduced[2:]
        return reduced

    def _by_value(self, name: str) -> None:
        module = sys.modules.get(name)
        if module and is_users(vars(module)) and name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._registered.callback(cloudpickle.unregister_pickle_by_value, module)


def _can_pickle(value: Any) -> bool:
    """A library's object is copied whole or not at all, since half a copy might close the original's file."""
    try:
        CodePickler(io.BytesIO()).dump(value)
    except Exception:
        return False
    return True


def _importing_by(importer: Any, make: Callable[..., Any], parts: Any) -> FunctionType:
    """Make a function of a named file, whose import statements must still find that file's neighbours."""
    function = make(*parts)
    function.__globals__["__builtins__"] = vars(builtins) | {"__import__": importer}
    return FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
