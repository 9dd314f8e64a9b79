"""A few floats as one value, which compiled code keeps in vector registers.

Numba turns a short loop into scalar code, which is several times slower. Vectors take `+`, `-`, `*`, `/` and
`math.sqrt`, with each other or with numbers, and each lane rounds as a scalar would.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model


class Vector(types.Type):
    """The type of `width` floats. Its `load` and `filled` make one in compiled code."""

    def __init__(self, element: Any, width: int) -> None:
        super().__init__(f"Vector({element}, {width})")
        self.element, self.width = element, width

    def constructors(self) -> tuple[Any, Any]:
        @intrinsic
        def load(typing_context: Any, array: Any, start: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                return builder.load(_pointer(context, builder, self, array, *values), align=4)

            return self(array, types.int64), generate

        @intrinsic
        def filled(typing_context: Any, value: Any) -> Any:
            return self(value), lambda context, builder, call, values: _widen(context, builder, call, values)[
                0
            ]

        return load, filled


#: A row holds a layer of a network. The shorter kind holds one number for each of a few arms.
WIDTH, LANES = 32, 4
load_row, filled_row = Vector(types.float32, WIDTH).constructors()
load, filled = Vector(types.float64, LANES).constructors()


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.element].get_value_type(), kind.width))


def _pointer(context: Any, builder: Any, kind: Vector, array_type: Any, array: Any, start: Any) -> Any:
    """The address of a vector, `start` of its elements into an array of any type."""
    view, vector = context.make_array(array_type)(context, builder, array), context.get_value_type(kind)
    if context.enable_boundscheck:
        length = builder.udiv(builder.mul(view.nitems, view.itemsize), start.type(kind.element.bitwidth // 8))
        cgutils.do_boundscheck(context, builder, builder.add(start, start.type(kind.width - 1)), length)
    elements = builder.bitcast(view.data, vector.element.as_pointer())
    return builder.bitcast(builder.gep(elements, [start]), vector.as_pointer())


def _vector_in(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _widen(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """A call's arguments as vectors. A number fills every lane."""
    kind = _vector_in([*signature.args, signature.return_type])
    vector, widened = context.get_value_type(kind), []
    for value, given in zip(values, signature.args, strict=True):
        if given != kind:
            number = context.cast(builder, value, given, kind.element)
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.width)(None))
        widened.append(value)
    return widened


def _call(builder: Any, name: str, returns: Any, *values: Any, **options: Any) -> Any:
    """One of LLVM's own functions, whose last argument is a vector."""
    vector = values[-1].type
    kind = ir.FunctionType(returns, [value.type for value in values])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **options)


def _lanewise(function: Any, n_arguments: int = 2) -> Callable[[Callable[..., Any]], Any]:
    """Teach compiled code a function of vectors, given one (builder, *vectors) that generates it."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            kind = _vector_in(arguments)
            return kind and kind(*arguments)

    def register(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(builder, *_widen(context, builder, signature, values))

        lower_builtin(function, Vector, *[types.Any] * (n_arguments - 1))(generate)
        if n_arguments == 2:
            lower_builtin(function, types.Number, Vector)(generate)

    return register


def maximum(left: Any, right: Any) -> Any:
    """The larger, lane by lane."""


def add_product(total: Any, left: Any, right: Any) -> Any:
    """total + left * right, rounded once where the CPU can."""


def where_above(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left > right else otherwise`, lane by lane."""


def where_equal(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left == right else otherwise`, lane by lane."""


_lanewise(operator.add)(ir.IRBuilder.fadd)
_lanewise(operator.sub)(ir.IRBuilder.fsub)
_lanewise(operator.mul)(ir.IRBuilder.fmul)
_lanewise(operator.truediv)(ir.IRBuilder.fdiv)
_lanewise(math.sqrt, 1)(lambda builder, x: _call(builder, "sqrt", x.type, x))
_lanewise(maximum)(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))
_lanewise(where_above, 4)(lambda builder, x, y, *both: builder.select(builder.fcmp_ordered(">", x, y), *both))
_lanewise(where_equal, 4)(
    lambda builder, x, y, *both: builder.select(builder.fcmp_ordered("==", x, y), *both)
)
_lanewise(add_product, 3)(
    lambda builder, x, y, z: builder.fadd(x, builder.fmul(y, z, flags=["contract"]), flags=["contract"])
)


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, vector, array, *values[:2]), align=4)

    return types.void(array, types.int64, vector), generate


@intrinsic
def lane(typing_context: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.element(vector, types.int64), generate


@intrinsic
def numbered(typing_context: Any, vector: Any) -> Any:
    """Each lane plus its own number, from 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], values[0].type([float(index) for index in range(vector.width)]))

    return vector(vector), generate


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = values[0].type.element
        return _call(builder, "vector.reduce.fadd", element, element(0), values[0], fastmath=["reassoc"])

    return vector.element(vector), generate


@intrinsic
def largest(typing_context: Any, vector: Any) -> Any:
    """Of lanes that are not NaN."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", values[0].type.element, values[0], fastmath=["nnan"])

    return vector.element(vector), generate


@intrinsic
def count_and_first(typing_context: Any, vector: Any, value: Any) -> Any:
    """How many lanes equal `value`, and the first of them, or the width if there is none."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        equal = builder.fcmp_ordered("==", *_widen(context, builder, signature, values))
        bits = builder.bitcast(equal, ir.IntType(vector.width))
        found = [builder.ctpop(bits), builder.cttz(bits, cgutils.false_bit)]
        return cgutils.pack_array(builder, [builder.zext(each, ir.IntType(64)) for each in found])

    return types.UniTuple(types.int64, 2)(vector, value), generate


@intrinsic
def positive_lanes(typing_context: Any, vector: Any) -> Any:
    """A number with a bit set for each lane above 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], values[0].type(None))
        return builder.zext(builder.bitcast(above, ir.IntType(vector.width)), ir.IntType(64))

    return types.int64(vector), generate


@intrinsic
def first_of(typing_context: Any, lanes: Any) -> Any:
    """The first of some `positive_lanes`."""
    return types.int64(types.int64), lambda context, builder, call, values: builder.cttz(
        *values, cgutils.true_bit
    )
