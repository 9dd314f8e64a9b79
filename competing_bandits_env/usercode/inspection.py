"""What a function that is to be compiled uses. From bytecode, since one typed at a prompt has no source."""

import contextlib
import dis
import functools
import hashlib
import random
import re
from collections.abc import Collection, Hashable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from competing_bandits_env.native.compiler import options_of
from competing_bandits_env.usercode.functions import UserFunction
from competing_bandits_env.usercode.origins import is_users

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


@functools.lru_cache(4096)
def paths_in(code: CodeType) -> list[tuple[str, ...]]:
    """Each variable that a function or its inner ones read, with the attributes that follow it.

    An example is `("np", "random", "beta")`. The attributes of any other value follow the name "".
    """
    paths: list[tuple[str, ...]] = []
    follows = False
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            paths.append((*(paths.pop() if follows else ("",)), step.argval))
            follows = True
        elif step.opname != "EXTENDED_ARG":
            follows = bool(re.search("LOAD_(GLOBAL|DEREF|FAST)", step.opname))
            if follows:  # two instructions in one have two names
                paths.append((step.argval[-1] if isinstance(step.argval, tuple) else step.argval,))
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return paths + [path for each in inner for path in paths_in(each)]


def variables_of(function: FunctionType) -> dict[str, Any]:
    """The globals and closure variables that a function reads."""
    code, scope = function.__code__, function.__globals__
    values = {name: scope[name] for name in _global_names(code) if name in scope}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is empty
            values[name] = cell.cell_contents
    return values


@functools.lru_cache(4096)
def _global_names(code: CodeType) -> list[str]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    return own + [
        name for each in code.co_consts if isinstance(each, CodeType) for name in _global_names(each)
    ]


def names_in(code: CodeType) -> set[str]:
    return {name for path in paths_in(code) for name in path}


class Uses:
    """All that Numba would compile in with a function: the user's other functions, and the values they read.

    Attributes:
        facts: They differ whenever the machine code would.
        names: Every name in the code.
        fields: The attributes that it reads from its arguments and from what it works out.
        values: The variables that it reads, each with its name.
        draws: Whether it uses a random generator.
    """

    def __init__(self, function: FunctionType, options: dict[str, Any], fixed: dict[str, Any]) -> None:
        """`fixed` are those of the `options` whose values are compiled in."""
        self.facts: list[Any] = []
        self.names: set[str] = set()
        self.fields: set[str] = set()
        self.values: list[tuple[str, Any]] = []
        self.draws = False
        self._seen: set[Any] = set()
        self._add_function(function, options)
        for name, value in fixed.items():
            self._add(name, value, self.names)

    def _add_function(self, function: FunctionType, options: Collection[str] = ()) -> None:
        code, variables = function.__code__, variables_of(function)
        self.facts.append(code)
        if function in self._seen:
            return
        self._seen.add(function)
        self.names |= (names := names_in(code))
        for name, *attributes in paths_in(code):
            if name not in variables and name not in options:
                self.fields.update(attributes)
            value = variables.get(name)
            for attribute in attributes:
                value = getattr(value, attribute, None) if isinstance(value, ModuleType) else value
                self.draws |= _is_random(value)
        if not options:
            defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
            self._add("", defaults, names)
        for name, value in variables.items():
            self._add(name, value, names)

    def _add(self, name: str, value: Any, names: set[str]) -> None:
        """`names` are those in the function that reads the value."""
        self.values.append((name, value))
        self.facts.append((name, type(value)))
        self.draws |= _is_random(value)
        function = value.function if isinstance(value, UserFunction) else getattr(value, "py_func", value)
        if isinstance(function, FunctionType) and (function is not value or is_users(function.__globals__)):
            self.facts.append(repr(options_of(value)))
            self._add_function(function)
        elif isinstance(value, ModuleType) and is_users(vars(value)):
            if (key := (value, frozenset(names))) not in self._seen:
                self._seen.add(key)
                for inner in sorted(names & vars(value).keys()):
                    self._add(inner, vars(value)[inner], names)
        elif isinstance(value, tuple):
            self.facts.append(len(value))
            for item in value:
                self._add(name, item, names)
        elif isinstance(value, np.ndarray):
            self.facts.append((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
        else:  # a function or a class is kept, so that no other can take its place under the same address
            self.facts.append(value if callable(value) and isinstance(value, Hashable) else repr(value))


def _is_random(value: Any) -> bool:
    return isinstance(getattr(value, "__self__", value), _GENERATORS) or value is np.random


def reads_only(code: CodeType, constants: Collection[str], arrays: Collection[str]) -> bool:
    """Whether a function (a, b) uses `a` only as `a.constant` or as `a.array[b]`, and never changes `b`."""
    subject, key = code.co_varnames[:2]
    steps: list[tuple[str, Any]] = []
    for step in dis.get_instructions(code):
        # Some instructions are two in one, such as STORE_FAST_LOAD_FAST.
        kinds = re.findall("(?:LOAD|STORE|DELETE)_FAST", step.opname) or [step.opname]
        values = (
            step.argval if len(kinds) > 1 else [step.argrepr if step.opname == "BINARY_OP" else step.argval]
        )
        steps += zip(kinds, values, strict=True)
    for index, (kind, name) in enumerate(steps):
        if kind == "LOAD_FAST" and name == subject:
            (how, field), *rest = steps[index + 1 : index + 4]
            is_indexed = rest in (
                [("LOAD_FAST", key), ("BINARY_SUBSCR", None)],
                [("LOAD_FAST", key), ("BINARY_OP", "[]")],
            )
            if how != "LOAD_ATTR" or not (field in constants or (field in arrays and is_indexed)):
                return False
    return not {subject, key} & {*code.co_cellvars, *(name for kind, name in steps if kind == "STORE_FAST")}
