"""Processes that help with plain Python policies, for which threads gain nothing.

The caller plays too, and never waits for a helper to start. If anything goes wrong in a helper, the caller
plays those games itself, so the user meets an error just as they would without helpers.
"""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_env.experiments.simulation.chunks import Chunks
from competing_bandits_env.usercode.shipment import Shipment

# A plain policy plays roughly 100,000 rounds a second.
_ROUNDS_TO_SHARE = 20_000  # for each process in a run
_ROUNDS_TO_START = 200_000  # for each new process, over any number of runs
_IDLE_SECONDS = 60

#: Plays some games with the objects of a shipment. Given none, it only gets ready.
Play = Callable[[list[Any], range], Any]
#: Stores what a helper's `Play` returned for a chunk.
Keep = Callable[[range, Any], None]

logger = logging.getLogger("competing_bandits_env")


class _Helper:
    """One process, kept from run to run."""

    def __init__(self) -> None:
        import loky  # here, because few runs need it. It does not run the user's script again

        # Ctrl-C reaches every process of a terminal, and is the caller's to handle.
        self._executor = loky.ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
        )
        self.is_alive = True

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._executor.submit(function, *arguments).result()
        except BrokenExecutor:
            self.is_alive = False
            raise

    def kill(self) -> None:
        self.is_alive = False
        self._executor.shutdown(wait=False, kill_workers=True)


class _Staff:
    """This process's helpers. Runs in several threads share them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Helper] = []
        self._busy: dict[_Helper, Chunks] = {}
        self._rounds = 0

    def hire(self, wanted: int, rounds: int, run: Chunks) -> list[_Helper]:
        with self._lock:
            self._rounds += rounds
            wanted = min(wanted - len(self._busy), self._rounds // _ROUNDS_TO_START)
            hired = [self._idle.pop() if self._idle else _Helper() for _ in range(wanted)]
            self._busy |= dict.fromkeys(hired, run)
            return hired

    def release(self, helper: _Helper) -> None:
        with self._lock:
            self._busy.pop(helper, None)
            self._idle += [helper] * helper.is_alive

    def dismiss(self, run: Chunks) -> None:
        """Kill those that still work for a run. A policy may never return."""
        with self._lock:
            for helper in [helper for helper, its_run in self._busy.items() if its_run is run]:
                del self._busy[helper]
                helper.kill()


_staff = _Staff()
_warned: dict[Any, Any] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Staff.__init__(_staff))


def helpers_worth_having(workers: int, n_games: int, rounds: int) -> int:
    if multiprocessing.parent_process():  # whoever started this process is sharing out the cores already
        return 0
    return max(min(workers, n_games // 4, rounds // _ROUNDS_TO_SHARE) - 1, 0)


@contextlib.contextmanager
def helping(
    wanted: int, rounds: int, shipment: Shipment, play: Play, chunks: Chunks, keep: Keep
) -> Iterator[None]:
    """Within this, up to `wanted` helpers play some of the chunks of a run of so many `rounds`."""
    hired: list[_Helper] = []
    with contextlib.suppress(OSError, NotImplementedError):  # some systems have no semaphores
        job = shipment, play, Path.cwd(), np.geterr()
        hired = _staff.hire(wanted, rounds, chunks)
    chunks.lend_to(len(hired))
    for helper in hired:
        threading.Thread(target=_attend, args=(helper, job, chunks, keep), daemon=True).start()
    try:
        yield
    except BaseException:
        chunks.lend_to(0)
        _staff.dismiss(chunks)
        raise


def _attend(helper: _Helper, job: tuple[Any, ...], chunks: Chunks, keep: Keep) -> None:
    """Keep one helper busy, from a thread of the calling process."""
    try:
        helper.call(_take_job, *job)
        while chunk := chunks.lend():
            with chunks.settling(chunk):
                outcome, warned = helper.call(_play_chunk, chunk)
                for message, category, file, line in warned:
                    warnings.warn_explicit(message, category, file, line, registry=_warned)
                keep(chunk, outcome)
    except BaseException as error:  # even SystemExit, from a policy
        logger.debug("Playing on without helpers, after %r", error)
        chunks.lend_to(0)
    finally:
        _staff.release(helper)


# What follows runs in a helper.

_job: Any = None


def _take_job(shipment: Shipment, play: Play, folder: Path, float_errors: Any) -> None:
    global _job
    os.chdir(folder)
    np.seterr(**float_errors)
    _job = shipment, shipment.open(), play
    _play_chunk(range(0))


def _play_chunk(chunk: range) -> tuple[Any, list[tuple[Any, ...]]]:
    shipment, subjects, play = _job
    with warnings.catch_warnings(record=True, action="default") as warned:
        outcome = play(subjects, chunk)
    shipment.check(subjects)
    return outcome, [(str(each.message), each.category, each.filename, each.lineno) for each in warned]
