"""A layer's activations as one value that compiled code keeps in vector registers.

Numba unrolls a short loop of fixed length into scalar code, which is several times slower.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 32

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _RowType(types.Type):
    pass


_ROW = _RowType("Row")


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    """The address of WIDTH floats, `start` floats into an array of any type."""
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        n_floats = builder.udiv(builder.mul(view.nitems, view.itemsize), start.type(4))
        cgutils.do_boundscheck(context, builder, builder.add(start, start.type(WIDTH - 1)), n_floats)
    floats = builder.bitcast(view.data, ir.FloatType().as_pointer())
    return builder.bitcast(builder.gep(floats, [start]), _VECTOR.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *values), align=4)

    return _ROW(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, _ROW), generate


@intrinsic
def filled(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _ROW(types.float32), generate


@intrinsic
def add_product(typing_context: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], builder.fmul(*values[1:], flags=["contract"]), flags=["contract"])

    return _ROW(_ROW, _ROW, _ROW), generate


@intrinsic
def maximum(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return _ROW(_ROW, _ROW), generate


@intrinsic
def total(typing_context: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.call(reduce, [ir.FloatType()(0), values[0]], fastmath=["reassoc"])

    return types.float32(_ROW), generate
