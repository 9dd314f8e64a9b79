"""Named structures that compiled code reads and writes in place.

A structure is a single pointer to Numba, so passing the whole market costs what passing an integer does.
`Table` (in table.py) owns the memory and shows the same fields to NumPy.

Field types: `int`, `float`, `np.uint64`, another structure (embedded), a one-dimensional `NDArray`,
or a `Sequence` of structures. The last two are stored as an address and a length.
"""

import operator
from collections.abc import Sequence
from typing import Any, ClassVar, get_args, get_origin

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
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

SPAN = np.dtype([("address", np.int64), ("length", np.int64)])
_WORD = ir.IntType(64)
_STRUCTS: dict[str, type["Struct"]] = {}


class StructType(types.Type):
    """A pointer to one structure. It holds only a name, so that cached code can pickle it."""

    @property
    def struct(self) -> type["Struct"]:
        return _STRUCTS[self.name]


class SequenceType(types.Type):
    """Structures that lie one after another."""

    def __init__(self, item: StructType) -> None:
        self.item = item
        super().__init__(f"Sequence[{item}]")


class Struct:
    """Subclass this and annotate the fields."""

    dtype: ClassVar[np.dtype[Any]]
    numba_type: ClassVar[StructType]
    field_types: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        described = {name: _describe(annotation) for name, annotation in cls.__annotations__.items()}
        cls.dtype = np.dtype([(name, dtype) for name, (dtype, _) in described.items()])
        cls.field_types = {name: numba_type for name, (_, numba_type) in described.items()}
        cls.numba_type = StructType(cls.__name__)
        _STRUCTS[cls.__name__] = cls


def _describe(annotation: Any) -> tuple[np.dtype[Any], Any]:
    """How a field is stored, and its Numba type."""
    if get_origin(annotation) is Sequence:
        return SPAN, SequenceType(get_args(annotation)[0].numba_type)
    if get_origin(annotation) is not None:
        element = get_args(annotation)[-1]
        return SPAN, numba.from_dtype(np.dtype((*get_args(element), element)[0]))[::1]
    if issubclass(annotation, Struct):
        return annotation.dtype, annotation.numba_type
    dtype = np.dtype(np.int64 if annotation is int else annotation)
    return dtype, numba.from_dtype(dtype)


register_model(StructType)(models.OpaqueModel)


@register_model(SequenceType)
class _SequenceModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: SequenceType) -> None:
        super().__init__(manager, numba_type, [("first", numba_type.item), ("length", types.int64)])


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        return owner.struct.field_types.get(name)


def _field_pointer(
    builder: Any, owner: StructType, value: Any, name: str, pointee: Any, skip: int = 0
) -> Any:
    offset = owner.struct.dtype.fields[name][1] + skip  # type: ignore[index]
    return builder.bitcast(builder.gep(value, [_WORD(offset)], inbounds=True), pointee.as_pointer())


@lower_getattr_generic(StructType)
def get_field(context: Any, builder: Any, owner: StructType, value: Any, name: str) -> Any:
    field = owner.struct.field_types[name]

    def load(pointee: Any, skip: int = 0) -> Any:
        return builder.load(_field_pointer(builder, owner, value, name, pointee, skip))

    if isinstance(field, StructType):
        return _field_pointer(builder, owner, value, name, ir.IntType(8))
    if isinstance(field, SequenceType):
        sequence = cgutils.create_struct_proxy(field)(context, builder)
        sequence.first, sequence.length = load(cgutils.voidptr_t), load(_WORD, 8)
        return sequence._getvalue()
    if isinstance(field, types.Array):
        element = context.get_data_type(field.dtype)
        size = _WORD(context.get_abi_sizeof(element))
        array = context.make_array(field)(context, builder)
        data, length = load(element.as_pointer()), load(_WORD, 8)
        context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()
    return load(context.get_value_type(field))


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (owner, given), (target, value) = signature.args, arguments
    field = owner.struct.field_types[name]
    value = context.cast(builder, value, given, field)
    parts = [value]
    if isinstance(field, types.Array):
        array = context.make_array(field)(context, builder, value)
        parts = [array.data, array.nitems]
    for index, part in enumerate(parts):
        builder.store(part, _field_pointer(builder, owner, target, name, part.type, 8 * index))


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda sequence: types.int64 if isinstance(sequence, SequenceType) else None


@lower_builtin(len, SequenceType)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(values[0], 1)


@type_callable(operator.getitem)
def _type_item(context: Any) -> Any:
    return lambda sequence, index: sequence.item if isinstance(sequence, SequenceType) else None


@lower_builtin(operator.getitem, SequenceType, types.Integer)
def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sequence, index = values[0], context.cast(builder, values[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(sequence, 1))
    offset = builder.mul(index, _WORD(signature.return_type.struct.dtype.itemsize))
    return builder.gep(builder.extract_value(sequence, 0), [offset], inbounds=True)


def struct_at(struct: type[Struct]) -> Any:
    """A function for compiled code that turns an address into a `struct`."""

    @intrinsic
    def at(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], cgutils.voidptr_t)

        return struct.numba_type(types.int64), generate

    return at


def _reshaped(context: Any, builder: Any, array_type: Any, array: Any, start: Any, length: Any) -> Any:
    changed = context.make_array(array_type)(context, builder, array)
    changed.data = builder.gep(changed.data, [start])
    changed.nitems, changed.shape = length, cgutils.pack_array(builder, [length])
    return changed._getvalue()


@intrinsic
def with_length(typing_context: Any, array: Any, length: Any) -> Any:
    """The same memory with another length. The caller must know that there is room."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _reshaped(context, builder, array, values[0], _WORD(0), values[1])

    return array(array, types.int64), generate


@intrinsic
def part(typing_context: Any, array: Any, start: Any, length: Any) -> Any:
    """`array[start : start + length]`, without the clamping that makes a slice slow to compile and to run."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if context.enable_boundscheck:
            room = builder.add(context.make_array(array)(context, builder, values[0]).nitems, _WORD(1))
            cgutils.do_boundscheck(context, builder, builder.add(*values[1:]), room)
        return _reshaped(context, builder, array, *values)

    return array(array, types.int64, types.int64), generate


@intrinsic
def clear(typing_context: Any, array: Any) -> Any:
    """Set an array to zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        cgutils.memset(builder, view.data, builder.mul(view.nitems, view.itemsize), 0)

    return types.void(array), generate


@intrinsic
def copy_into(typing_context: Any, target: Any, source: Any) -> Any:
    """Fill an array from the start of another, or of a structure, which must be long enough."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view, start = context.make_array(target)(context, builder, values[0]), values[1]
        if isinstance(source, types.Array):
            given = context.make_array(source)(context, builder, start)
            start = given.data
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, view.nitems, builder.add(given.nitems, _WORD(1)))
        cgutils.raw_memcpy(builder, view.data, start, builder.mul(view.nitems, view.itemsize), 1)

    return types.void(target, source), generate


@intrinsic
def copy_struct(typing_context: Any, target: Any, source: Any) -> Any:
    """Copy every field. Arrays are then shared."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cgutils.raw_memcpy(builder, *values, _WORD(target.struct.dtype.itemsize), 1)

    return types.void(target, target), generate


def _caller(returns: Any) -> Any:
    @intrinsic
    def call(typing_context: Any, address: Any, arguments: Any) -> Any:
        """Call the compiled function at an address with a tuple of arguments. Its exceptions propagate."""
        kinds = [types.unliteral(kind) for kind in arguments]

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convention = context.call_conv
            kind = convention.get_function_type(returns, kinds)
            # As `convention.call_function` does, less the work that only a failure needs.
            with builder.goto_entry_block():
                result, failure = (builder.alloca(slot.pointee) for slot in kind.args[:2])
            passed = context.get_arg_packer(kinds).as_arguments(
                builder, cgutils.unpack_tuple(builder, values[1])
            )
            code = builder.call(builder.inttoptr(values[0], kind.as_pointer()), [result, failure, *passed])
            with cgutils.if_unlikely(builder, builder.icmp_signed("!=", code, code.type(0))):
                status = convention._get_return_status(builder, code, builder.load(failure))
                convention.return_status_propagate(builder, status)
            return builder.load(result)

        return returns(types.int64, arguments), generate

    return call


call_at, call_for_float = _caller(types.int64), _caller(types.float64)
