"""Whole numbers that compiled code on several threads can share. Each is the first item of an array."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, values[0]).data


@intrinsic
def read(typing_context: Any, array: Any) -> Any:
    """The number. What another thread did before it wrote that number can now be seen."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_place(context, builder, signature, values), "acquire", 8)

    return types.int64(array), generate


@intrinsic
def replace(typing_context: Any, array: Any, old: Any, new: Any) -> Any:
    """If the number is `old`, make it `new` and return True. Only one thread can succeed."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(_place(context, builder, signature, values), *values[1:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.int64, types.int64), generate
