"""Running the engine on some records, on one thread or several."""

import functools
import itertools
import os
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market import engine
from competing_bandits_env.market.layout import Records
from competing_bandits_env.market.state import Batch, Report
from competing_bandits_env.native.table import Table, span_of

# Arm-steps that one compiled call may play. Ctrl-C is noticed between calls.
_WORK_PER_CALL = 2**20
_SMALLEST_SLICE = 1024  # slots. Waking a thread takes about as long as a step of so many games
_NO_OBSERVATIONS = np.empty(0, np.float32)


class Runner:
    """A `Batch`, and the arrays that it points to. It holds addresses, so it is built again and never copied.

    Args:
        markets: A table of `Rules`.
        settings: The other fields of `Batch` that describe the games.

    Attributes:
        actions: The learners' next actions, slot by slot.
        reports: What the learners were last told, like the actions. See `Report`.
        asked: Its first `n_asked[0]` firms wait for a policy in Python.
    """

    def __init__(self, records: Records, markets: Table, settings: dict[str, Any], workers: int = 1) -> None:
        self.records, self.markets, self.table = records, markets, Table(Batch, 1)
        self.address, (self.n_slots, size) = self.table.address, records.data.shape
        n_firms, n_rows = records.layout.n_firms, self.n_slots * settings["n_learners"]
        budget = (
            _WORK_PER_CALL // max(records.layout.lengths["means"], n_firms, 8) + 2 * self.n_slots * n_firms
        )
        self.table.fill(0, settings | {"record_size": size, "budget": budget})
        self.table["markets"][0] = span_of(markets.rows)
        self.asked = self.table.allocate("asked", self.n_slots * n_firms)
        self.n_asked, self.needs_means = self.table["n_asked"].data, self.table["needs_means"].data
        self.actions, self._data = np.zeros(n_rows, np.int64), records.data.reshape(-1)
        self.write_to(np.zeros(n_rows, Report.dtype))

        n_slices = max(min(workers, self.n_slots // _SMALLEST_SLICE), 1)
        self._slices = list(itertools.pairwise(self.n_slots * at // n_slices for at in range(n_slices + 1)))
        self._pool_process = 0

    def write_to(
        self, reports: NDArray[np.void], observations: NDArray[np.float32] = _NO_OBSERVATIONS
    ) -> None:
        """Have the engine put what learners are told into these flat arrays, which have a row for each."""
        self.reports, self.observations = reports, observations
        engine.attach.call(self.address, self._data, self.actions, observations, reports)

    def run(self, mode: int) -> int:
        """`engine.run` on all the slots."""
        if len(self._slices) == 1:
            return engine.run.call(self.address, mode, 0, self.n_slots)
        if self._pool_process != os.getpid():  # a forked process has none of its parent's threads
            self._pool_process, self._pool = os.getpid(), ThreadPoolExecutor(len(self._slices) - 1)
        run = functools.partial(engine.run.call, self.address, mode)
        others = [self._pool.submit(run, *ends) for ends in self._slices[1:]]
        try:
            waiting = run(*self._slices[0])
        finally:
            wait(others)
        return max(waiting + sum(other.result() for other in others), engine.REFUSED)
