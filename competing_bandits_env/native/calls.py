"""Calling a compiled function by its address, so that the caller is compiled once for all callees."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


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
