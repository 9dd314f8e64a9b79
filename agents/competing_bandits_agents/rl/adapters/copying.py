"""A deep copy that also goes into a user's functions, where `copy.deepcopy` stops."""

import io
import pickle
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from competing_bandits_env.usercode.origins import is_users


def copy_with_variables(value: Any) -> Any:
    """Each of the user's functions gets its own copy of the globals and the closure that it uses."""
    shared: list[Any] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            # Unpickling a class would replace the methods of the one that is in use.
            if not isinstance(part, type | ModuleType):
                return None
            shared.append(part)
            return len(shared) - 1

        def reducer_override(self, part: Any) -> Any:
            is_own = isinstance(part, FunctionType) and is_users(part.__globals__)
            return super().reducer_override(_twin(part) if is_own else part)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return shared[index]

    stream = io.BytesIO()
    Pickler(stream).dump(value)
    stream.seek(0)
    return Unpickler(stream).load()


def _twin(function: FunctionType) -> FunctionType:
    """The same function, which cloudpickle cannot find by its name and so pickles by value."""
    twin = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin).update(vars(function))
    return twin
