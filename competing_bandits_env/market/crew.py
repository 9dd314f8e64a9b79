"""One call of the engine, shared among threads. Each plays its own part of the slots.

Waking a thread takes as long as a step of a thousand games, so a helper watches a moment for its next part
before it sleeps. The leader plays any part that no helper has taken, and so never waits for one to wake.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from numba import float32, int64
from numpy.typing import NDArray

from competing_bandits_env.market import engine
from competing_bandits_env.market.state import Batch
from competing_bandits_env.native.atomics import read, replace
from competing_bandits_env.native.compiler import inline, kernel
from competing_bandits_env.native.structs import Struct, call_at, copy_struct, struct_at
from competing_bandits_env.native.table import Table

_IDLE, _OFFERED, _TAKEN = range(3)
_GLANCES = 500_000  # a few tenths of a millisecond
_SMALLEST_PART = 64  # slots
_APART = 16  # whole numbers between two parts' states, so that they share no cache line
_NOWHERE = np.empty(0, np.float32)


class Part(Struct):
    batch: Batch  # a copy, which must come first
    address: int  # its own
    run: int  # that of the engine
    stepping: int
    waiting: int
    state: NDArray[np.int64]


class _Parts(Struct):
    batch: int
    parts: Sequence[Part]


_parts_at, _part_at = struct_at(_Parts), struct_at(Part)


@kernel(int64, int64, float32[::1], float32[::1])
def _lead(
    address: int, stepping: int, observations: NDArray[np.float32], reports: NDArray[np.float32]
) -> int:
    parts, batch = _parts_at(address).parts, engine.batch_at(_parts_at(address).batch)
    for index in range(len(parts)):
        part, own = parts[index], parts[index].batch
        copy_struct(own, batch)
        own.first_slot = batch.end_slot * index // len(parts)
        own.end_slot = batch.end_slot * (index + 1) // len(parts)
        own.observations_out, own.reports_out, part.stepping = observations, reports, stepping
        replace(part.state, _IDLE, _OFFERED)
    for index in range(len(parts)):
        if replace(parts[index].state, _OFFERED, _IDLE):
            _play(parts[index])
    waiting = batch.n_needing_means = 0
    for index in range(len(parts)):
        _wait_for(parts[index])
        waiting += parts[index].waiting
        batch.n_needing_means += parts[index].batch.n_needing_means
    batch.n_asked = parts[0].batch.n_asked
    return max(waiting, engine.REFUSED)


@kernel(int64)
def _follow(address: int) -> int:
    part, glances = _part_at(address), 0
    while glances < _GLANCES:
        glances += 1
        if read(part.state) == _OFFERED and replace(part.state, _OFFERED, _TAKEN):
            _play(part)
            replace(part.state, _TAKEN, _IDLE)
            glances = 0
    return 0


@kernel(int64)
def _call_off(address: int) -> int:
    part = _part_at(address)
    replace(part.state, _OFFERED, _IDLE)
    _wait_for(part)
    return 0


@inline
def _play(part: Part) -> None:
    part.waiting = call_at(part.run, (part.address, part.stepping))


@inline
def _wait_for(part: Part) -> None:
    while read(part.state) == _TAKEN:
        pass


class Crew:
    """Plays a batch on up to `workers` threads. Only with one may its policies wait for Python."""

    def __init__(self, batch: Table, workers: int) -> None:
        n_parts = max(min(workers, len(batch["games"]) // _SMALLEST_PART), 1)
        self._batch, self._table, self._parts = batch, Table(_Parts, 1), Table(Part, n_parts)
        self._table["batch"][:] = batch.address
        self._table.link("parts", self._parts)
        self._parts.allocate(state=_APART)
        self._parts["address"][:] = self._parts.address + np.arange(n_parts) * Part.dtype.itemsize
        self._parts["run"][:] = engine.run.address
        self._address, self._lead = self._table.address, _lead.call
        self._errors: dict[int, Exception] = {}
        self._new_helpers()

    def _new_helpers(self) -> None:
        """A forked process needs this again: it has none of the threads, and their locks may be held."""
        n_parts = len(self._parts.rows)
        self._process, self._threads = os.getpid(), ThreadPoolExecutor(n_parts)
        self._helpers: dict[int, Future[None] | None] = dict.fromkeys(range(1, n_parts))

    def run(
        self,
        stepping: int,
        observations: NDArray[np.float32] = _NOWHERE,
        reports: NDArray[np.float32] = _NOWHERE,
    ) -> int:
        """As `engine.run`, which also fills the two flat arrays if it leaves no game waiting."""
        if self._helpers and self._process != os.getpid():
            self._new_helpers()
        for index, helper in self._helpers.items():
            if helper is None or helper.done():
                self._helpers[index] = self._threads.submit(self._help, index, _follow.call)
        try:
            waiting = self._lead(self._address, stepping, observations, reports)
        except Exception as error:
            for address in self._parts["address"].tolist():
                _call_off.call(address)
            self._errors[0] = error
        if self._errors:
            errors, self._errors = self._errors, {}
            raise errors[min(errors)]
        return waiting

    def _help(self, index: int, follow: Callable[[int], int]) -> None:
        try:
            follow(self._parts["address"].item(index))
        except Exception as error:
            self._errors[index] = error
            self._parts["state"][index, 0] = _IDLE
