"""Compiling our own functions quickly.

Numba optimises every function and turns it into machine code, and then does both again within each caller.
Our functions are small and deeply nested, so here only the entry points get that treatment.
"""

from typing import Any

from numba import types
from numba.core import codegen, compiler, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing
from numba.extending import intrinsic


def _extreme(comparison: str) -> Any:
    @intrinsic
    def extreme(typing_context: Any, *values: Any) -> Any:
        kind = typing_context.unify_types(*values)

        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            compare = builder.fcmp_ordered if kind.name.startswith("float") else builder.icmp_signed
            best, *rest = (builder.extract_value(packed[0], index) for index in range(len(values)))
            for value in rest:
                best = builder.select(compare(comparison, value, best), value, best)
            return best

        return kind(types.StarArgUniTuple(kind, len(values))), generate

    return extreme


_EXTREMES = {"max": _extreme(">"), "min": _extreme("<")}


@register_pass(mutates_CFG=False, analysis_only=False)
class _PlainExtremes(FunctionPass):
    """Numba compiles a whole function for each mix of types that `max` or `min` is called with."""

    _name = "plain_extremes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                if isinstance(statement.value, ir.Global) and statement.value.name in _EXTREMES:
                    statement.value.value = _EXTREMES[statement.value.name]
        return True


class KernelPipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_PlainExtremes, IRProcessing)
        passes.finalize()
        return [passes]


class _HelperLibrary(codegen.JITCodeLibrary):
    """Hands its callers unoptimised code, and makes no machine code of its own."""

    attributes: tuple[str, ...] = ()

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            for attribute in () if function.is_declaration else self.attributes:
                function.attributes.add(attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"  # which the optimiser drops, since nothing here calls it
        self._shared_module = self._final_module.clone()
        super()._optimize_final_module()


class HelperPipeline(KernelPipeline):
    """For a function that only compiled code calls."""

    attributes: tuple[str, ...] = ()

    def __init__(self, typing_context: Any, target: Any, library: Any, *arguments: Any) -> None:
        library = _HelperLibrary(target.codegen(), "helper")
        library.attributes = self.attributes
        super().__init__(typing_context, target, library, *arguments)


class ApartPipeline(HelperPipeline):
    """For one that must not be absorbed: its caller would then save more registers on every call."""

    attributes = ("noinline",)
