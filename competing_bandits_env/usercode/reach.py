"""Everything that decides what a user's object does: its code, its state, and the variables that it uses."""

import functools
import hashlib
import inspect
import os
import random
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from competing_bandits_env.usercode.bytecode import Names, names_in
from competing_bandits_env.usercode.loading import SOURCE_HASH
from competing_bandits_env.usercode.origins import is_ours, is_users, is_users_class

MISSING: Any = ...
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes, range, np.generic, np.dtype)
_PLAIN_DATA = (*_ATOMS, list, dict, set, deque, np.ndarray, os.PathLike)
_NODE_BYTES = 500  # copying one small object takes as long as copying an array of this size


@dataclass(frozen=True, eq=False)
class Variable:
    """A place that outlives a call: in a module, a closure, a class, or a function's defaults."""

    holder: Any
    name: str

    def get(self) -> Any:
        if isinstance(self.holder, CellType):
            try:
                return self.holder.cell_contents
            except ValueError:  # it is empty
                return MISSING
        if isinstance(self.holder, FunctionType):
            return _defaults(self.holder)[self.name]
        return (self.holder if isinstance(self.holder, dict) else vars(self.holder)).get(self.name, MISSING)

    def set(self, value: Any) -> None:
        if isinstance(self.holder, dict):
            self.holder[self.name] = value
            if value is MISSING:
                del self.holder[self.name]
            return
        if isinstance(self.holder, FunctionType):
            defaults = _defaults(self.holder) | {self.name: value}
            self.holder.__kwdefaults__ = {
                name: defaults.pop(name) for name in self.holder.__kwdefaults__ or ()
            }
            self.holder.__defaults__ = tuple(defaults.values())
            return
        name = "cell_contents" if isinstance(self.holder, CellType) else self.name
        setattr(self.holder, name, value)
        if value is MISSING:
            delattr(self.holder, name)


def _defaults(function: FunctionType) -> dict[str, Any]:
    code, values = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
    return dict(zip(names, values, strict=True)) | (function.__kwdefaults__ or {})


def variable_of(function: FunctionType, name: str) -> Variable:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    return Variable(cells.get(name, function.__globals__), name)


class Reach:
    """A walk from one object through all that it can use. A library's code counts by its name alone.

    An object of ours may say what it stands for with a method `made_of`.

    Args:
        exact: Whether to go into logs too, and give a pickled copy the same digest.

    Attributes:
        digest: A hash that is the same in every process, and leaves out logs.
        size: Roughly what a copy would cost, in bytes.
        names: The names that the user's code uses.
        variables: The variables that can affect it.
        logs: Those that it only adds to.
        has_own_logs: Whether it also has attributes that it only adds to.
        fixtures: What it holds that cannot be copied, such as modules and open files.
        generators: The random generators that it holds.
        called_generators: Those whose methods it holds, as with `np.random.beta`.
        modules: The names of the user's modules that it uses.
        libraries: Those of all other modules.
        texts: Its text, which may name files. True where that is an option or a variable, not a constant.
    """

    def __init__(self, root: Any, exact: bool = False) -> None:
        self.names, self.size, self._exact = Names(), 0, exact
        self.has_own_logs = False
        self.modules: set[str] = set()
        self.libraries: set[str] = set()
        self.variables: list[Variable] = []
        self.logs: list[Variable] = []
        self.fixtures: list[Any] = []
        self.generators: list[Any] = []
        self.called_generators: list[Any] = []
        self.texts: dict[str, bool] = {}
        self._hash = hashlib.sha256()
        self._seen: dict[Any, tuple[int, Any]] = {}  # which keeps each object alive, so that no id is reused
        self._homes: set[str] = set()
        self._pending, self._data = deque([root]), deque[tuple[str, Any]]()
        while self._pending or self._data:
            if self._pending:
                self._visit(self._pending.popleft())
            else:  # data comes last, when the code has shown which of it is only a log
                self._visit_data(*self._data.popleft())
        if not exact:  # a log may be read under another name
            self.variables += [log for log in self.logs if id(log.get()) in self._seen]
        self.logs = [log for log in self.logs if log not in self.variables]
        self.digest = self._hash.hexdigest()

    def _note(self, *facts: Any) -> None:
        self._hash.update(ascii(facts).encode())

    def _is_new(self, key: Any, value: Any) -> bool:
        if key in self._seen:
            self._note("again", self._seen[key][0])
            return False
        self._seen[key] = len(self._seen), value
        return True

    def _add(self, variable: Variable) -> None:
        if self._is_new((id(variable.holder), variable.name), variable):
            self._data.append((variable.name, variable))

    def _visit_data(self, name: str, held: Any) -> None:
        value = held.get() if isinstance(held, Variable) else held
        is_log = name in self.names.filled and name not in self.names.read and not callable(value)
        is_log = is_log and not isinstance(value, (ModuleType, *GENERATORS))
        if isinstance(held, Variable):
            (self.logs if is_log else self.variables).append(held)
        else:
            self.has_own_logs |= is_log
        if self._exact or not (is_log and isinstance(value, _PLAIN_DATA)):
            self._note(name)
            self._pending.append(type(value) if is_log and not self._exact else value)
        if is_log and hasattr(value, "fileno"):
            self.fixtures.append(value)

    def _visit(self, value: Any) -> None:
        self.size += _NODE_BYTES
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, _ATOMS):
            self._note(value.item() if isinstance(value, np.generic) else value)
            if isinstance(value, str):
                self.texts[value] = True
        elif isinstance(value, tuple | frozenset) or self._is_new(id(value), value):
            self._pending.extend(self._parts(value))

    def _parts(self, value: Any) -> Iterable[Any]:
        """Note what is particular to a value, and return what it contains."""
        kind, torch = type(value), sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            self.fixtures += [value] * (not value.is_leaf)
            self.libraries.add("torch")
            dense = value.detach().cpu().to_dense()
            return [(dense.float() if dense.dtype == torch.bfloat16 else dense).numpy()]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._note(value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest())
            self.size += value.nbytes
            return []
        if isinstance(value, GENERATORS) or (torch and isinstance(value, torch.Generator)):
            self.generators.append(value)  # its state never matters, because each firm's is seeded anew
            return []
        if kind in (list, tuple, set, frozenset):
            self._note(kind.__name__, len(value))
            return value if kind in (list, tuple) else sorted(value, key=repr)
        if kind is dict:
            self._note([key for key in value if isinstance(key, _ATOMS)])
            return [*(key for key in value if not isinstance(key, _ATOMS)), *value.values()]
        if isinstance(value, ModuleType):
            self.fixtures.append(value)
            self._note(None if is_users(vars(value)) else value.__name__)
            self._use(value.__name__, is_users(vars(value)))
            return []
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, CodeType):
            self._note(value.co_code, value.co_names, value.co_argcount, value.co_exceptiontable)
            self._note([constant for constant in value.co_consts if isinstance(constant, str)])
            return [constant for constant in value.co_consts if not isinstance(constant, str)]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, MethodType | BuiltinFunctionType):
            self._note(value.__name__)
            if isinstance(value.__self__, GENERATORS):
                self.called_generators.append(value.__self__)
            return [value.__self__, getattr(value, "__func__", None)]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if inspect.getattr_static(value, "__wrapped__", None):  # Numba's and Python's decorators
            self.fixtures.append(value)
            return [kind, value.__wrapped__]
        return self._object_parts(value)

    def _object_parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if hasattr(kind, "made_of"):
            parts = value.made_of()
            # The module that defines a policy or rule counts as the user's, even if it is installed.
            self._homes |= {part.__module__ for part in parts if isinstance(part, type | FunctionType)}
            if parts[0] is not kind or is_ours(kind.__module__):
                return parts
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # a file, a lock, a scripted network: whatever its class chooses to raise
            self.fixtures.append(value)
            return [
                kind,
                value.state_dict() if hasattr(kind, "state_dict") else getattr(value, "__dict__", None),
            ]
        if isinstance(reduced, str):
            return [reduced]
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if isinstance(state, dict):
            self._data.extend((str(name), held) for name, held in state.items() if name != "_label")
            state = None
        return [kind, arguments, state, list(items or ()), list(pairs or ())]

    def _use(self, module: str | None, is_own: bool) -> None:
        if is_own or not self._is_home(module):
            (self.modules if is_own else self.libraries).add(module or "__main__")

    def _is_home(self, module: str | None) -> bool:
        return module in self._homes and not is_ours(module)

    def _class_parts(self, kind: type) -> Iterable[Any]:
        self._note(kind.__qualname__)
        self._use(kind.__module__, is_users_class(kind))
        if not (is_users_class(kind) or self._is_home(kind.__module__)):
            return []
        parts: list[Any] = list(kind.__bases__)
        for name, value in sorted(vars(kind).items()) if self._exact else vars(kind).items():
            if isinstance(
                value, FunctionType | property | staticmethod | classmethod | functools.cached_property
            ):
                if (
                    not name.startswith("__")
                    or name in ("__init__", "__post_init__", "__call__")
                    or _is_written(value)
                ):
                    self._note(name)
                    parts.append(value)
            elif not name.startswith(("__", "_abc_")) and not inspect.isdatadescriptor(value):
                self._add(Variable(kind, name))
        return parts

    def _function_parts(self, function: FunctionType) -> Iterable[Any]:
        code, scope = function.__code__, function.__globals__
        self._note(code.co_name)
        self._use(scope.get("__name__"), is_users(scope))
        if not (is_users(scope) or self._is_home(scope.get("__name__"))):
            return [variable_of(function, name).get() for name in code.co_freevars]  # it may wrap the user's
        names = names_in(code)
        self.names.read |= names.read
        self.names.filled |= names.filled
        if code.co_name not in ("__init__", "__post_init__"):  # these have run already
            self.names.rebound |= names.rebound
            self.names.bare_calls |= names.bare_calls
        for text in names.texts:
            self.texts.setdefault(text, False)
            if scope.get("__file__"):
                self.texts.setdefault(str(Path(scope["__file__"]).parent / text), False)
        for name in _defaults(function):
            self._add(Variable(function, name))
        for name in sorted(names.mentioned & vars(function).keys()):
            self._add(Variable(vars(function), name))
        parts = [part for path in names.paths for part in self._follow(function, path)]
        for module in _imported_by(function):
            self._use(module.__name__, is_users(vars(module)))
            self._open(module, names)
        if SOURCE_HASH in scope and not self._exact:  # it is the same under every version of Python
            self._note(scope[SOURCE_HASH], code.co_firstlineno)
            return parts
        return [code, *parts]

    def _follow(self, function: FunctionType, path: tuple[str, ...]) -> list[Any]:
        """Add a variable, and what its attributes lead to while those are modules."""
        variable, names = variable_of(function, path[0]), names_in(function.__code__)
        value = variable.get()
        if value is not MISSING or path[0] in names.rebound:
            self._add(variable)
        if isinstance(value, ModuleType):
            self._open(value, names)
        for name in path[1:]:
            if not isinstance(value, ModuleType):
                break
            value = getattr(value, name, None)
            self._note(name)
        return [value] if isinstance(getattr(value, "__self__", None), GENERATORS) else []

    def _open(self, module: ModuleType, names: Names) -> None:
        """Add each variable of a user's module that a function mentions."""
        if is_users(vars(module)) and self._is_new((id(module), id(names)), names):
            for name in sorted(names.mentioned & vars(module).keys()):
                self._add(Variable(vars(module), name))
                if isinstance(inner := vars(module)[name], ModuleType):
                    self._open(inner, names)


def _is_written(method: Any) -> bool:
    """False for the methods that `dataclass` and the like generate, which differ between Pythons."""
    code = getattr(inspect.unwrap(method), "__code__", _is_written.__code__)
    return not (code.co_filename.startswith("<string") or code.co_name.startswith("__annotate"))


def _imported_by(function: Any) -> Iterable[ModuleType]:
    for name, parts, level in names_in(function.__code__).imports:
        try:
            yield function.__builtins__["__import__"](name, function.__globals__, None, parts, level)
        except ImportError:
            continue  # it is optional, or the function will raise this itself
