"""Independent copies of a user's object, including the variables that it keeps outside itself.

Code finds a global, a closure or a class attribute in one fixed place. So each copy has values of its own for
those, which are put in place for as long as it runs.
"""

import contextlib
import copy
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from competing_bandits_env.usercode.chance import Source, reseeded
from competing_bandits_env.usercode.reach import Reach, Variable

MAX_COPIED_BYTES = 10**6
#: Held while a copy's values stand in for the user's.
variables_lock = threading.RLock()


@dataclass
class Copy:
    subject: Any
    values: list[Any]


class Copier:
    """Makes and runs copies of `subject`.

    Args:
        with_logs: Whether variables that the code only adds to are copied too. Otherwise they stay shared.

    Attributes:
        variables: Those that each copy has for itself.
        large: Those that are too large to copy, and so must not change.
    """

    def __init__(self, subject: Any, with_logs: bool = False) -> None:
        self.subject, self.reach = subject, Reach(subject)
        self.variables: list[Variable] = []
        self.large: list[Variable] = []
        self._shared = {id(value): value for value in self.reach.fixtures}
        for variable in self.reach.variables + self.reach.logs:
            value, is_log = variable.get(), variable in self.reach.logs
            if is_log and not with_logs:
                self._shared[id(value)] = value
            elif (
                not (is_log or isinstance(value, FunctionType | type))
                and Reach(value).size > MAX_COPIED_BYTES
            ):
                self._shared[id(value)] = value
                self.large.append(variable)
            elif (
                variable.name in self.reach.names.rebound
                or copy.deepcopy(value, dict(self._shared)) is not value
            ):
                self.variables.append(variable)

    def fresh(self, seed: int) -> Copy:
        """A copy of the subject as the user holds it, with each of its generators seeded anew."""
        seeded = {id(old): reseeded(old, [seed, 3 + at]) for at, old in enumerate(self.reach.generators)}
        with variables_lock:
            return self.duplicate(Copy(self.subject, self._current()), seeded)

    def duplicate(self, original: Copy, replaced: dict[int, Any] | None = None) -> Copy:
        memo = self._shared | (replaced or {})
        return Copy(copy.deepcopy(original.subject, memo), [copy.deepcopy(v, memo) for v in original.values])

    @contextlib.contextmanager
    def borrowing(self, sources: Sequence[Source]) -> Iterator[None]:
        """Let copies take turns in the variables and generators, and give the user's back afterwards."""
        with variables_lock:
            originals, states = self._current(), [source.save() for source in sources]
            try:
                yield
            finally:
                self.enter(Copy(None, originals))
                for source, state in zip(sources, states, strict=True):
                    source.restore(state)

    def _current(self) -> list[Any]:
        return [variable.get() for variable in self.variables]

    def enter(self, own: Copy) -> None:
        for variable, value in zip(self.variables, own.values, strict=True):
            variable.set(value)

    def leave(self, own: Copy) -> None:
        own.values = self._current()
