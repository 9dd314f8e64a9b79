"""A user's function, with values for its options."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from competing_bandits_env.checks import check_count, check_names, refusal
from competing_bandits_env.usercode.pickling import Portable

MAX_MEMORY = 10**8
#: A number of floats, or a function from the market's settings to one.
Memory = int | Callable[[Any], int]


def with_options(name: str, options: Mapping[str, Any]) -> str:
    """A label such as `greedy(ties=first)`."""
    return f"{name}({', '.join(f'{key}={value}' for key, value in options.items())})" if options else name


class UserFunction:
    """Its parameters after the `arguments` are options. Calling it with some gives a copy with those."""

    kind: ClassVar[str]  # what errors call it
    arguments: ClassVar[tuple[str, ...]]  # those that the market passes
    keeps_lists: ClassVar[bool] = False  # otherwise an option that is a list becomes a tuple, as Numba needs

    def __init__(self, function: Any, memory: Memory = 0) -> None:
        function = getattr(function, "py_func", function)
        if not callable(function):
            raise refusal(f"A {self.kind}", function, f"a function ({', '.join(self.arguments)})")
        self.function, self.name = function, getattr(function, "__name__", type(function).__name__)
        self.memory = memory if callable(memory) else check_count("memory", memory, 0, MAX_MEMORY)
        self.options: dict[str, Any] = {}
        self._text = self.name
        parameters = list(inspect.signature(function).parameters.values())
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        if len(named) == len(parameters) < len(self.arguments):
            raise ValueError(f"The {self.kind} {self.name!r} must take ({', '.join(self.arguments)}).")
        self._defaults = {each.name: each.default for each in named[len(self.arguments) :]}

    def __call__(self, **options: Any) -> Self:
        check_names(f"{self.name} option", options, self._defaults)
        changed = copy.copy(self)
        given = self.options | options
        given = {name: given[name] for name in self._defaults if name in given}
        fixed = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        changed.options = given if self.keeps_lists else fixed
        # Now, because an option may be a log that grows.
        shown = {name: value for name, value in fixed.items() if repr(value) != repr(self._defaults[name])}
        changed._text = with_options(self.name, shown)
        return changed

    def __repr__(self) -> str:
        return self._text

    def all_options(self) -> dict[str, Any]:
        """Every option's value, in the order of the parameters."""
        values = self._defaults | self.options
        for name, value in values.items():
            if value is inspect.Parameter.empty:
                arguments = ", ".join(self.arguments)
                raise ValueError(
                    f"The {self.kind} {self.name!r} is passed ({arguments}), so {name!r} is an option, and "
                    f"needs a value: {self.name}({name}=...)."
                )
        return values

    def memory_size(self, config: Any) -> int:
        return (
            check_count("memory", self.memory(config), 0, MAX_MEMORY)
            if callable(self.memory)
            else self.memory
        )

    def made_of(self) -> list[Any]:
        return [self.function, self.options, self.memory]

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> Portable:
        # A decorator gives the function's name to this object, so pickle could not find the function.
        return Portable(vars(self))


def decorator(make: Callable[..., Any], function: Any, **options: Any) -> Any:
    """What `@name` or `@name(...)` gives."""
    return (lambda function: make(function, **options)) if function is None else make(function, **options)
