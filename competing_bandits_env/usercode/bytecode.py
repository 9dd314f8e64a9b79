"""Which names a function uses, and how. From bytecode, since a function typed at a prompt has no source."""

import dis
import functools
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_VARIABLE_STORES = ("STORE_GLOBAL", "STORE_DEREF")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_WRITE_MODE = re.compile(r"[wax][bt+]{0,2}")

Instructions = list[dis.Instruction]


@dataclass
class Names:
    """The names in a function and in those nested in it.

    Attributes:
        paths: Each variable with the attributes that follow it, such as `("np", "random", "beta")`.
        read: Variables and attributes whose value can affect what the function does.
        filled: Those that a statement only adds to, as in `log.append(x)` or `calls += 1`.
        rebound: Those that are assigned to.
        bare_calls: What is called with no arguments.
        imports: The modules that it imports as it runs, with their level.
        texts: Its text constants, less the names of files that it opens to write.
    """

    paths: dict[tuple[str, ...], None] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    filled: set[str] = field(default_factory=set)
    rebound: set[str] = field(default_factory=set)
    bare_calls: set[str] = field(default_factory=set)
    imports: list[tuple[str, tuple[str, ...], int]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    @property
    def mentioned(self) -> set[str]:
        return self.read | self.filled | self.rebound


@functools.lru_cache(4096)
def names_in(code: CodeType) -> Names:
    names = Names()
    _scan(code, names)
    return names


def _scan(code: CodeType, names: Names) -> None:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        name = step.argval
        if isinstance(name, tuple) and "LOAD_FAST" in step.opname:  # two instructions in one
            names.read.update(name)
        elif step.opname.startswith((*_VARIABLE_LOADS, *_ATTRIBUTE_LOADS, "LOAD_FAST")):
            (names.filled if _only_writes(steps, index) else names.read).add(name)
            after = next(
                later for later in steps[index + 1 :] if later.opname not in ("PUSH_NULL", "PRECALL")
            )
            if (after.opname, after.arg) == ("CALL", 0):
                names.bare_calls.add(name)
        if step.opname in (*_VARIABLE_STORES, "STORE_ATTR"):
            names.rebound.add(name)
        if step.opname in (*_VARIABLE_LOADS, *_VARIABLE_STORES):
            end = index + 1
            while steps[end].opname in _ATTRIBUTE_LOADS:
                end += 1
            names.paths[tuple(each.argval for each in steps[index:end])] = None
        elif step.opname == "IMPORT_NAME":
            names.imports.append((name, steps[index - 1].argval or (), steps[index - 2].argval))
        elif step.opname == "LOAD_CONST" and isinstance(name, str) and not _opened_to_write(steps, index):
            names.texts.append(name)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _scan(constant, names)


def _opened_to_write(steps: Instructions, index: int) -> bool:
    mode = steps[index + 1]
    return (
        mode.opname == "LOAD_CONST"
        and isinstance(mode.argval, str)
        and bool(_WRITE_MODE.fullmatch(mode.argval))
    )


def _only_writes(steps: Instructions, start: int) -> bool:
    """Whether the value loaded at `start` is the target of a statement whose result goes nowhere else."""
    if _opened_to_write(steps, start):
        return steps[start - 1].argval in ("open", "self")
    load, index = steps[start], start
    depth = dis.stack_effect(load.opcode, load.arg) + (load.opname in _ATTRIBUTE_LOADS)
    while depth > 0:
        before, index = steps[index], index + 1
        if before.opname in ("JUMP_FORWARD", "FOR_ITER"):
            index = next(at for at, step in enumerate(steps) if step.offset >= before.argval)
        step = steps[index]
        if step.opname.startswith(("RETURN", "RAISE", "RERAISE", "YIELD")) or "BACKWARD" in step.opname:
            return False
        depth += dis.stack_effect(step.opcode, step.arg, jump=step.opname == "FOR_ITER")
    if step.opname == "POP_TOP":
        return before.opname.startswith("CALL")
    if step.opname in ("STORE_SUBSCR", "STORE_ATTR"):
        return depth == -1 or (depth == 0 and before.opname == "SWAP")
    return step.opname in _VARIABLE_STORES and step.argval == load.argval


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
