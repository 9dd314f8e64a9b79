"""Compiling a user's function so that no slip in it can reach the market."""

import types
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numba
import numpy as np

from competing_bandits_env.native.compiler import CompileError, compile_now, escapes_checks, options_of
from competing_bandits_env.native.views import View
from competing_bandits_env.usercode.functions import UserFunction
from competing_bandits_env.usercode.inspection import Uses, names_in, variables_of
from competing_bandits_env.usercode.origins import is_users

# Numba checks no bounds through the first, and lets the second write to a read-only array.
_UNCHECKED = {"flat", "ctypes", "as_strided", "carray", "farray"}
_WRITES_UNSEEN = {"ascontiguousarray", "asfortranarray", "fill_diagonal", "nditer"}
_compiled: dict[Any, "Compiled"] = {}


class Compiled(NamedTuple):
    address: int
    reads: set[str]  # the names in its code, which include each field that it uses
    owner: Any  # the machine code lives as long as this


class CompiledUserFunction(UserFunction):
    """It sees a `view` of a structure, which also has `params` for its options and `busy` for failures."""

    view: ClassVar[View]
    whole_answer: ClassVar[bool]  # whether it returns a whole number
    returns_float: ClassVar[bool] = False  # whether its entry point does
    other_forms: ClassVar[str] = ""  # what to write if Numba cannot compile it

    def __init__(self, function: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(function, *arguments, **options)
        if not isinstance(self.function, types.FunctionType):
            raise ValueError(
                f"Only a function can be compiled, and the {self.kind} {self.name!r} is not one."
            )

    @staticmethod
    def jit(function: Any) -> Any:
        """Make a function callable from the entry point."""
        return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)

    def entry_point(self, call: Any) -> Callable[[Any], Any]:
        """The function (structure) that the market runs. `call(structure, ...)` runs the user's."""
        raise NotImplementedError

    def option_values(self) -> list[float]:
        """The options that are numbers, flat. They are read as it runs, so a new value compiles nothing."""
        numbers = (value for value in self.all_options().values() if _kinds(value))
        return [float(number) for value in numbers for number in np.ravel(value)]

    def uses(self) -> Uses:
        options = self._defaults | self.options
        return Uses(self.function, options, {name: v for name, v in options.items() if not _kinds(v)})

    def compile(self) -> Compiled:
        """The machine code for the function, and for all that it reads, as they are now."""
        options, uses = self.all_options(), self.uses()
        key = type(self), tuple(uses.facts), tuple(map(_kinds, options.values()))
        if key not in _compiled:
            self._check(uses)
            try:
                address, owner = self._compile(options, copies=bool(uses.names & _WRITES_UNSEEN))
            except CompileError as error:
                raise ValueError(
                    f"Numba cannot compile the {self.kind} {self.name!r}. It knows your own functions, math "
                    f"and most of NumPy, but not SciPy or other libraries.{self.other_forms}\n{error}"
                ) from None
            _compiled[key] = Compiled(address, uses.names, owner)
        return _compiled[key]

    def _check(self, uses: Uses) -> None:
        named = f"The {self.kind} {self.name!r}"
        if uses.draws:
            draws = ", ".join(f"{self.view.name}.{method}()" for method in self.view.methods)
            raise ValueError(
                f"{named} draws from a generator that the market's seed does not fix, such as np.random. "
                + (f"Draw from {draws}." if draws else "It must not draw at all.")
            )
        unchecked = [name for name, value in uses.values if escapes_checks(value)]
        if unchecked := [*unchecked, *(uses.names & _UNCHECKED)]:
            raise ValueError(f"{named} uses {unchecked[0]}, in which Numba cannot check array bounds.")

    def _compile(self, options: dict[str, Any], copies: bool) -> tuple[int, Any]:
        subject = self.view.struct.numba_type
        call = self.jit(self._caller(options, copies))
        arguments = (subject, *[numba.int64] * (len(self.arguments) - 1))
        try:
            returned = compile_now(call, arguments)[1]
        except CompileError:
            if copies:
                raise
            # It may write to an array that it was shown. In plain Python that is a copy, so give it one.
            return self._compile(options, copies=True)
        allowed = (numba.types.Integer, numba.types.Boolean, *[numba.types.Float] * (not self.whole_answer))
        if not isinstance(returned, allowed):
            number = "a whole number" if self.whole_answer else "a number"
            raise ValueError(
                f"The {self.kind} {self.name!r} must always return {number}; it returns {returned}."
            )
        entry = self.jit(self.entry_point(call))
        return compile_now(entry, (numba.float64 if self.returns_float else numba.int64)(subject))[0], entry

    def _caller(self, options: dict[str, Any], copies: bool) -> Any:
        scope = {"function": _checked(self.function, {}), "view": self.view.opener(copies)}
        scope["__name__"], passed, position = __name__, ["view(subject)", *self.arguments[1:]], 0
        for index, value in enumerate(options.values()):
            reads = [
                f"{kind}(subject.{self.view.params}[{position + at}])"
                for at, kind in enumerate(_kinds(value))
            ]
            position += len(reads)
            scope[f"fixed_{index}"] = value
            passed.append(
                f"({', '.join(reads)}{',' * isinstance(value, tuple)})" if reads else f"fixed_{index}"
            )
        exec(
            f"def call({', '.join(['subject', *self.arguments[1:]])}): return function({', '.join(passed)})",
            scope,
        )
        return scope["call"]


def _kinds(value: Any) -> tuple[str, ...]:
    """The type of each number in an option. Nothing if the option is anything else, and so is compiled in."""
    items = value if isinstance(value, tuple) else (value,)
    if not all(
        isinstance(item, Real) and (not isinstance(item, Integral) or abs(int(item)) < 2**53)
        for item in items
    ):
        return ()
    kinds = ["bool" if isinstance(i, bool) else "int" if isinstance(i, Integral) else "float" for i in items]
    return tuple(["float"] * len(kinds) if "float" in kinds else kinds)


def _checked(value: Any, made: dict[int, Any], names: set[str] = frozenset()) -> Any:  # type: ignore[assignment]
    """A value as compiled code should see it: each function a new one that checks bounds."""
    if id(value) in made:
        return made[id(value)]
    if isinstance(value, UserFunction):
        return _checked(value.function, made)
    if type(value) is tuple:
        return tuple(_checked(item, made, names) for item in value)
    if isinstance(value, types.ModuleType) and is_users(vars(value)):
        stand_in = types.ModuleType(value.__name__)
        inner = made | {id(value): stand_in}
        for name in names & vars(value).keys():
            held = vars(value)[name]
            setattr(
                stand_in, name, _checked(held, inner if isinstance(held, types.ModuleType) else made, names)
            )
        return stand_in
    function = getattr(value, "py_func", value)
    if not isinstance(function, types.FunctionType) or (
        function is value and not is_users(function.__globals__)
    ):
        return value
    code, used = function.__code__, names_in(function.__code__)
    # Under its own module's name, Numba would import that and so run a named file again.
    scope = {"__name__": __name__, "__builtins__": __builtins__}
    cells = {name: types.CellType() for name in code.co_freevars}
    # Numba takes no keyword-only parameters.
    count = code.co_argcount + code.co_kwonlyargcount
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    twin = types.FunctionType(
        code.replace(co_argcount=count, co_kwonlyargcount=0), scope, None, defaults, tuple(cells.values())
    )
    options, signatures = options_of(value)
    made[id(value)] = dispatcher = numba.njit(
        **options | {"boundscheck": True}, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(twin)
    for name, held in variables_of(function).items():
        if name in cells:
            cells[name].cell_contents = _checked(held, made, used)
        else:
            scope[name] = _checked(held, made, used)
    for signature in signatures:
        compile_now(dispatcher, signature)
    if signatures:
        dispatcher.disable_compile()
    return dispatcher
