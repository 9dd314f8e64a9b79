"""Sending a user's objects to another process of this machine, to do there just what they would do here."""

import contextlib
import pickle
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle

from competing_bandits_env.usercode.copies import variables_lock
from competing_bandits_env.usercode.effects import only_computes
from competing_bandits_env.usercode.pickling import Portable
from competing_bandits_env.usercode.reach import Reach

_MAX_BYTES = 2**26  # each process gets a copy


@dataclass(frozen=True)
class Shipment:
    """The user's modules travel by value. Importing one would run it again, and miss what was set since."""

    pickles: list[bytes]
    digests: list[str]
    modules: set[str]

    def open(self) -> list[Any]:
        for name in self.modules:
            sys.modules.setdefault(name, None)  # type: ignore[arg-type]  # which makes importing it fail
        subjects = [pickle.loads(each) for each in self.pickles]
        self.check(subjects)
        return subjects

    def check(self, subjects: Sequence[Any]) -> None:
        """Raise unless they are as the sender holds them. A change made here would never reach the sender."""
        if [Reach(subject, exact=True).digest for subject in subjects] != self.digests:
            raise ValueError("The objects differ from those that were sent.")


def ship(subjects: Sequence[Any]) -> Shipment | None:
    """None if they must stay in this process."""
    with variables_lock:
        try:
            reaches = [Reach(subject, exact=True) for subject in subjects]
            if not all(only_computes(reach) and reach.size < _MAX_BYTES for reach in reaches):
                return None
            modules = {name for reach in reaches for name in reach.modules} - {"__main__"}
            with _by_value(modules):
                pickles = [pickle.dumps(Portable(subject)) for subject in subjects]
        except Exception:  # whatever an object that cannot be pickled chooses to raise
            return None
    return Shipment(pickles, [reach.digest for reach in reaches], modules)


def _by_value(names: Iterable[str]) -> contextlib.ExitStack:
    stack = contextlib.ExitStack()
    for name in set(names) - cloudpickle.list_registry_pickle_by_value():
        if module := sys.modules.get(name):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
    return stack
