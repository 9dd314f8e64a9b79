"""A table of the built-in rules of one kind: each one's name, options and compiled function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numba import int64

from competing_bandits_env.checks import check_choice, check_names, check_number
from competing_bandits_env.native.compiler import Kernel, kernel
from competing_bandits_env.native.structs import Struct
from competing_bandits_env.usercode.functions import with_options
from competing_bandits_env.usercode.loading import split_options


class Option(NamedTuple):
    """A number from 0 to `high`, or above 0 if `strict`. It may also be a market `setting` of its own."""

    default: float
    high: float = float("inf")
    strict: bool = False
    setting: str | None = None

    def check(self, name: str, value: Any) -> float:
        return self.default if value is None else check_number(name, value, 0, self.high, strict=self.strict)


@dataclass(frozen=True)
class Rule:
    """It has the methods of a user's rule. Its function finds the options in `params`, in order."""

    name: str
    function: Kernel
    options: Mapping[str, Option]
    memory: Callable[[Any], int]
    constants: Callable[[Any], list[float]]  # from the settings; they follow the options
    initial: float
    values: Mapping[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        own = {name: v for name, v in self.values.items() if not self.options[name].setting}
        return with_options(
            self.name, {name: v for name, v in own.items() if v != self.options[name].default}
        )

    def address(self) -> int:
        return self.function.address

    def parameters(self, config: Any) -> list[float]:
        options = self.options.items()
        values = [
            getattr(config, o.setting) if o.setting else self.values.get(name, o.default)
            for name, o in options
        ]
        return values + self.constants(config)

    def memory_size(self, config: Any) -> int:
        return self.memory(config)


class Catalogue(dict[str, Rule]):
    def __init__(self, setting: str, subject: type[Struct], returns: Any = int64) -> None:
        self.setting, self._compile = (
            setting,
            kernel(subject.numba_type, returns=returns, no_cpython_wrapper=True),
        )

    def add(
        self,
        memory: Callable[[Any], int] = lambda config: 0,
        constants: Callable[[Any], list[float]] = lambda config: [],
        initial: float = 0.0,
        **options: Option,
    ) -> Callable[[Any], Any]:
        """Enter a function under its own name."""

        def enter(function: Any) -> Any:
            name = function.__name__
            self[name] = Rule(name, self._compile(function), options, memory, constants, initial)
            return function

        return enter

    def find(self, text: Any) -> Rule:
        """The rule for a name, perhaps with options: `softmax(temperature=0.1)`."""
        name, given = split_options(text) if isinstance(text, str) else (text, {})
        rule = self[check_choice(self.setting, name, self)]
        check_names(f"{name} option", given, rule.options)
        return replace(
            rule, values={key: rule.options[key].check(key, value) for key, value in given.items()}
        )
