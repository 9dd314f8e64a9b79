"""Pickling things that hold a user's code, which plain `pickle` can only name."""

import copy
import functools
import hashlib
import io
import pickle
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from competing_bandits_env.usercode.loading import SOURCE_HASH
from competing_bandits_env.usercode.origins import is_defined_by_user
from competing_bandits_env.usercode.streams import global_streams

# Code that this process has packed or unpacked. Unpickling a class again would replace the methods of the
# class that is in use here.
_known: dict[bytes, list[Any]] = {}
_MAX_KNOWN = 64
CachedFunction: Any = type(functools.cache(abs))  # pickle would look it up by name


class Portable:
    """A pickle or a deep copy of this comes back as its contents."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self.contents, memo)

    def __reduce__(self) -> tuple[Any, ...]:
        state, code = io.BytesIO(), io.BytesIO()
        pickler = _StatePickler(state)
        pickler.dump(self.contents)
        CodePickler(code).dump(pickler.code)
        _remember(code.getvalue(), pickler.code)
        return unpack, (code.getvalue(), state.getvalue())


def _remember(pickled: bytes, code: list[Any]) -> None:
    _known[hashlib.sha256(pickled).digest()] = code
    if len(_known) > _MAX_KNOWN:
        del _known[next(iter(_known))]


def unpack(pickled_code: bytes, state: bytes) -> Any:
    code = _known.get(hashlib.sha256(pickled_code).digest()) or pickle.loads(pickled_code)
    _remember(pickled_code, code)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return code[index]

    return Unpickler(io.BytesIO(state)).load()


class CodePickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._streams = global_streams().items()

    def reducer_override(self, value: Any) -> Any:
        # No other process could import a module that `load` has kept to itself.
        if isinstance(value, ModuleType) and SOURCE_HASH in vars(value):
            unused = ("__builtins__", "__loader__", "__spec__")
            state = {name: held for name, held in vars(value).items() if name not in unused}
            return ModuleType, (value.__name__,), state
        if isinstance(value, CodeType):  # cloudpickle drops its file's name, which errors and warnings show
            make, parts = self.dispatch_table[CodeType](value)
            return _in_file, (value.co_filename, make, parts)
        if isinstance(value, CachedFunction) and is_defined_by_user(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        for name, stream in self._streams:
            if value is stream.generator:  # a copy of it would escape the seed
                return _global_generator, (name,)
        return super().reducer_override(value)


class _StatePickler(CodePickler):
    """Sets code aside."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.code: list[Any] = []
        self._places: dict[int, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        # A closure stays with the state, since it may hold some of it.
        if not (
            isinstance(value, type | ModuleType) or (type(value) is FunctionType and not value.__closure__)
        ):
            return None
        if id(value) not in self._places:
            self._places[id(value)] = len(self.code)
            self.code.append(value)
        return self._places[id(value)]


def _in_file(name: str, make: Any, parts: Any) -> CodeType:
    return make(*parts).replace(co_filename=name)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _global_generator(name: str) -> Any:
    return global_streams()[name].generator
