"""Named structures that compiled code reads and writes in place.

To Numba a structure is a pointer, so passing a whole market costs what passing an integer does. A field is a
number, another structure, a one-dimensional `NDArray`, or a `Sequence` of structures or of narrow integers.
Narrow integers save memory, and are widened to 64 bits as they are read.

- A `Struct` stores an address and a length for each of its arrays.
- A `Record` stores no address, so its bytes can be copied anywhere. Its arrays lie after its other fields.
  The `Struct` that `locates` it has each array's offset and length.
- A class with several of these as its bases *joins* them: it points to each, and has all their fields.
"""

import inspect
import operator
from collections.abc import MutableSequence, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

Flag = Annotated[bool, np.bool_]  # one byte
Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
UInt32 = Annotated[int, np.uint32]

SPAN = np.dtype([("start", np.int64), ("length", np.int64)])
_WORD = ir.IntType(64)
_STRUCTS: dict[str, type["Struct"]] = {}


class StructType(types.Type):
    """It holds only a name, so that cached code can pickle it."""

    @property
    def struct(self) -> type["Struct"]:
        return _STRUCTS[self.name]


class SequenceType(types.Type):
    """Items that lie one after another. Unlike an array, it takes no negative index."""

    def __init__(self, item: "Field") -> None:
        self.item = item
        super().__init__(f"Sequence[{item.type}, {item.stored.str}]")


class Field(NamedTuple):
    """How a value is stored, and its type in compiled code. For an array, `stored` describes one item."""

    stored: np.dtype[Any]
    type: Any

    @property
    def is_array(self) -> bool:
        return isinstance(self.type, types.Array | SequenceType)


def _describe(annotation: Any) -> Field:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Field(np.dtype(arguments[1]), types.int64)
    if origin in (Sequence, MutableSequence):
        item = _describe(arguments[0])
        return Field(item.stored, SequenceType(item))
    if origin is not None:
        dtype = np.dtype((*get_args(arguments[-1]), arguments[-1])[0])
        return Field(dtype, numba.from_dtype(dtype)[::1])
    if issubclass(annotation, Struct):
        return Field(annotation.dtype, annotation.numba_type)
    dtype = np.dtype(np.int64 if annotation is int else annotation)
    return Field(dtype, numba.from_dtype(dtype))


class Struct:
    """Subclass this and annotate the fields."""

    dtype: ClassVar[np.dtype[Any]]
    numba_type: ClassVar[StructType]
    fields: ClassVar[dict[str, Field]]
    parts: ClassVar[tuple[type["Struct"], ...]] = ()  # what its pointers point to
    holds_addresses: ClassVar[bool] = True

    def __init_subclass__(cls, locates: type["Record"] | None = None) -> None:
        cls.numba_type, _STRUCTS[cls.__name__] = StructType(cls.__name__), cls
        if len(cls.__bases__) > 1:
            cls.parts = tuple(part for base in cls.__bases__ for part in base.parts)  # type: ignore[attr-defined]
            cls.fields = {name: field for part in cls.parts for name, field in part.fields.items()}
            assert len(cls.fields) == sum(len(part.fields) for part in cls.parts), "A name is used twice."
            return
        cls.parts = (cls,)
        cls.fields = {name: _describe(kind) for name, kind in inspect.get_annotations(cls).items()}
        stored = [
            (name, SPAN if field.is_array else field.stored)
            for name, field in cls.fields.items()
            if cls.holds_addresses or not field.is_array
        ]
        cls.dtype = np.dtype(
            stored + [(name, SPAN) for name in (locates.arrays() if locates else ())],
            align=cls.holds_addresses,
        )

    @classmethod
    def arrays(cls) -> dict[str, np.dtype[Any]]:
        """The type of each array's items."""
        return {name: field.stored for name, field in cls.fields.items() if field.is_array}


class Record(Struct):
    """Compiled code reaches its arrays once it is joined with the `Struct` that locates them."""

    holds_addresses = False


@register_model(StructType)
class PointersModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [(part.__name__, types.voidptr) for part in kind.struct.parts])


@register_model(SequenceType)
class _SequenceModel(models.StructModel):
    def __init__(self, manager: Any, kind: SequenceType) -> None:
        super().__init__(manager, kind, [("start", types.voidptr), ("length", types.int64)])


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        field = owner.struct.fields.get(name)
        return field and field.type


def _pointer_to(builder: Any, struct: type[Struct], value: Any, name: str) -> Any:
    """Where a number or an array's span is stored."""
    index, part = next((at, part) for at, part in enumerate(struct.parts) if name in part.dtype.names)  # type: ignore[operator]
    offset = part.dtype.fields[name][1]  # type: ignore[index]
    return builder.gep(builder.extract_value(value, index), [_WORD(offset)], inbounds=True)


def _load(context: Any, builder: Any, field: Field, pointer: Any, is_constant: bool, tag: str) -> Any:
    if isinstance(field.type, StructType):
        return cgutils.make_anonymous_struct(builder, [pointer])
    stored = numba.from_dtype(field.stored)
    value = builder.load(builder.bitcast(pointer, context.get_data_type(stored).as_pointer()))
    _tag(builder, value, tag)
    if is_constant:  # which lets the optimiser keep it in a register, whatever is written meanwhile
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return context.cast(
        builder, context.data_model_manager[stored].from_data(builder, value), stored, field.type
    )


def _store(context: Any, builder: Any, field: Field, pointer: Any, value: Any, given: Any, tag: str) -> None:
    stored = numba.from_dtype(field.stored)
    value = context.get_value_as_data(builder, stored, context.cast(builder, value, given, stored))
    _tag(builder, builder.store(value, builder.bitcast(pointer, value.type.as_pointer())), tag)


def _tag(builder: Any, access: Any, name: str) -> None:
    """Tell the optimiser that fields with different names never overlap."""
    add = builder.module.add_metadata
    kind = add([name, add(["fields"]), _WORD(0)])
    access.set_metadata("tbaa", add([kind, kind, _WORD(0)]))


@lower_getattr_generic(StructType)
def get_field(context: Any, builder: Any, owner: StructType, value: Any, name: str) -> Any:
    struct, field = owner.struct, owner.struct.fields[name]
    index, part = next((at, part) for at, part in enumerate(struct.parts) if name in part.fields)
    pointer, is_joined = _pointer_to(builder, struct, value, name), len(struct.parts) > 1
    if not field.is_array:  # of a joined structure, compiled code changes only the records
        return _load(context, builder, field, pointer, is_joined and part.holds_addresses, name)
    start, length = (
        _load(context, builder, _describe(int), builder.gep(pointer, [_WORD(offset)]), is_joined, "span")
        for offset in (0, 8)
    )
    if part.holds_addresses:
        data = builder.inttoptr(start, cgutils.voidptr_t)
    else:
        data = builder.gep(builder.extract_value(value, index), [start], inbounds=True)
    if isinstance(field.type, SequenceType):
        return cgutils.make_anonymous_struct(builder, [data, length])
    array, size = context.make_array(field.type)(context, builder), _WORD(field.stored.itemsize)
    data = builder.bitcast(data, array.data.type)
    context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (owner, given), (target, value) = signature.args, arguments
    field, pointer = owner.struct.fields[name], _pointer_to(builder, owner.struct, target, name)
    if not field.is_array:
        return _store(context, builder, field, pointer, value, given, name)
    span = value if isinstance(given, SequenceType) else _span(context, builder, given, None, value)
    builder.store(span, builder.bitcast(pointer, span.type.as_pointer()))


@lower_cast(types.Array, SequenceType)
def _span(context: Any, builder: Any, given: Any, _: Any, value: Any) -> Any:
    array = context.make_array(given)(context, builder, value)
    return cgutils.make_anonymous_struct(
        builder, [builder.bitcast(array.data, cgutils.voidptr_t), array.nitems]
    )


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda sequence: types.int64 if isinstance(sequence, SequenceType) else None


@lower_builtin(len, SequenceType)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(values[0], 1)


@type_callable(operator.getitem)
def _type_item(context: Any) -> Any:
    return lambda sequence, index: sequence.item.type if isinstance(sequence, SequenceType) else None


@type_callable(operator.setitem)
def _type_new_item(context: Any) -> Any:
    return lambda sequence, index, value: types.void if isinstance(sequence, SequenceType) else None


def _pointer_to_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sequence, index = values[0], context.cast(builder, values[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(sequence, 1))
    offset = builder.mul(index, _WORD(signature.args[0].item.stored.itemsize))
    return builder.gep(builder.extract_value(sequence, 0), [offset], inbounds=True)


@lower_builtin(operator.getitem, SequenceType, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _pointer_to_item(context, builder, signature, values)
    return _load(context, builder, signature.args[0].item, pointer, False, "item")


@lower_builtin(operator.setitem, SequenceType, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _pointer_to_item(context, builder, signature, values)
    _store(context, builder, signature.args[0].item, pointer, values[2], signature.args[2], "item")
    return context.get_dummy_value()


def struct_at(struct: type[Struct]) -> Any:
    """A compiled function that makes a `struct`. Its pointers come from addresses, arrays or structures."""

    @intrinsic
    def at(typing_context: Any, *sources: Any) -> Any:
        kinds = [types.unliteral(source) for source in sources]

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointers = []
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, values[0]), strict=True):
                if isinstance(kind, StructType):
                    pointers += cgutils.unpack_tuple(builder, value)
                elif isinstance(kind, types.Array):
                    data = context.make_array(kind)(context, builder, value).data
                    pointers.append(builder.bitcast(data, cgutils.voidptr_t))
                else:
                    pointers.append(builder.inttoptr(value, cgutils.voidptr_t))
            assert len(pointers) == len(struct.parts)
            return cgutils.make_anonymous_struct(builder, pointers)

        return struct.numba_type(types.StarArgTuple.from_types(kinds)), generate

    return at
