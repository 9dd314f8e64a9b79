"""Operations on arrays that compile quickly and allocate nothing, unlike NumPy's own."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _check_room(context: Any, builder: Any, end: Any, array: Any) -> None:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, end, builder.add(array.nitems, end.type(1)))


@intrinsic
def part(typing_context: Any, array: Any, start: Any, length: Any) -> Any:
    """`array[start : start + length]`, without the clamping that makes a slice slow to compile and to run."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view, (first, count) = context.make_array(array)(context, builder, values[0]), values[1:]
        _check_room(context, builder, builder.add(first, count), view)
        view.data = builder.gep(view.data, [first])
        view.nitems, view.shape = count, cgutils.pack_array(builder, [count])
        return view._getvalue()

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
    """Fill an array from the start of another, which must be long enough."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(target)(context, builder, values[0])
        given = context.make_array(source)(context, builder, values[1])
        _check_room(context, builder, view.nitems, given)
        cgutils.raw_memcpy(builder, view.data, given.data, builder.mul(view.nitems, view.itemsize), 1)

    return types.void(target, source), generate
