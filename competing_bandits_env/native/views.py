"""What a user's compiled code sees of a structure: some fields, of which it can change only its memory."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from numba import types
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    overload_method,
    register_model,
)

from competing_bandits_env.native.structs import PointersModel, Struct, get_field

MEMORY = "memory"


class Computed(NamedTuple):
    """Stands for a field that an `inline_view` function works out from the structure."""

    function: Any
    type: Any


class View:
    """A structure's documented fields, and methods.

    Attributes:
        name: What users call it, such as `firm`.
        fields: For each name that users see, the structure's field or a `Computed` one.
        params: The field that holds the values of a function's options.
    """

    def __init__(
        self,
        name: str,
        struct: type[Struct],
        fields: Mapping[str, str | Computed],
        params: str = "params",
    ) -> None:
        self.name, self.struct, self.params = name, struct, params
        self.fields = dict(fields)
        self.methods: list[str] = []
        self.helpers: list[str] = []
        self._kind = type(f"{name}View", (_ViewType,), {"view": self, "struct": struct})
        register_model(self._kind)(PointersModel)

    def opener(self, copies: bool) -> Any:
        """A compiled function from a structure to this view, whose arrays are read-only or copies."""
        return _cast(self.struct.numba_type, self._kind(copies))

    def narrowed(self, fields: Sequence[str]) -> "View":
        """A view with fewer fields, and the same methods."""
        view = copy.copy(self)
        view.fields = {name: self.fields[name] for name in fields}
        view._kind = type(f"Narrow{self._kind.__name__}", (self._kind,), {"view": view})
        register_model(view._kind)(PointersModel)
        return view

    def type_of(self, name: str) -> Any:
        source = self.fields[name]
        return (source if isinstance(source, Computed) else self.struct.fields[source]).type

    def method(self, name: str, listed: bool = True) -> Callable[[Any], Any]:
        """Like `overload_method`. The implementation gets the structure back with `structure(view)`."""
        (self.methods if listed else self.helpers).append(name)
        return overload_method(self._kind, name)


class _ViewType(types.Type):
    view: View

    def __init__(self, copies: bool) -> None:
        self.copies = copies
        super().__init__(f"{self.view.name} ({len(self.view.fields)} fields{', copied' * copies})")


def _cast(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(typing_context: Any, value: Any) -> Any:
        return target(source), lambda context, builder, signature, values: values[0]

    return cast


@intrinsic
def structure(typing_context: Any, view: Any) -> Any:
    return view.view.struct.numba_type(view), lambda context, builder, signature, values: values[0]


@infer_getattr
class _Fields(AttributeTemplate):
    key = _ViewType

    def generic_resolve(self, owner: _ViewType, name: str) -> Any:
        view = owner.view
        if name in view.methods + view.helpers:
            return None
        if name not in view.fields:
            allowed = ", ".join([*view.fields, *(f"{method}()" for method in view.methods)])
            raise TypingError(f"{view.name} has no {name!r}. It has: {allowed}.")
        field = view.type_of(name)
        return (
            field.copy(readonly=name != MEMORY and not owner.copies)
            if isinstance(field, types.Array)
            else field
        )


@lower_getattr_generic(_ViewType)
def _get(context: Any, builder: Any, owner: _ViewType, value: Any, name: str) -> Any:
    struct, source, field = owner.view.struct.numba_type, owner.view.fields[name], owner.view.type_of(name)
    if isinstance(source, Computed):
        held = context.compile_internal(builder, source.function.py_func, field(struct), [value])
    else:
        held = get_field(context, builder, struct, value, source)
    if owner.copies and name != MEMORY and isinstance(field, types.Array):
        return context.compile_internal(builder, lambda array: array.copy(), field(field), [held])
    return held


def _overwrite(memory: Any, values: Any) -> None:
    if len(values) != len(memory):
        raise ValueError("memory keeps its length, so what is assigned to it must have that length.")
    memory[:] = values


@lower_setattr_generic(_ViewType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (owner, given), (target, value) = signature.args, arguments
    if name != MEMORY:
        raise TypingError(f"{owner.view.name}.{name} is read-only.")
    memory = _get(context, builder, owner, target, name)
    context.compile_internal(builder, _overwrite, types.void(types.float64[::1], given), [memory, value])
