"""Asking batched policies, for many firms at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy.base import BatchPolicy
from competing_bandits_env.policy.drivers.base import OWN_DRAWS, Driver, bad_arm
from competing_bandits_env.policy.views import FirmColumns, FirmsView, Floats
from competing_bandits_env.usercode.chance import shared_sources
from competing_bandits_env.usercode.reach import Reach

Rows = NDArray[np.int64]


class BatchDriver(Driver):
    def bind(self, config: MarketConfig, columns: FirmColumns) -> None:
        super().bind(config, columns)
        self._memory_size = self.policy.memory_size(config)
        if self.policy.probed:
            self._read(with_logs=True)
            self._pristine = self._copier.fresh(0)
            if any(source.owner in self._copier.reach.called_generators for source in shared_sources()):
                raise ValueError(
                    f"Policy {self.policy.label!r} draws from a generator that all its games would share, "
                    f"such as np.random. Draw from firms.{OWN_DRAWS}."
                )

    def act(self, rows: Rows) -> None:
        """Set the action of firms that are each about to serve their next customer."""
        memories = self._columns["memory"]
        self._columns["action"][rows], memory = self.ask(rows, memories[rows, : self._memory_size])
        if self._memory_size:
            memories[rows, : self._memory_size] = memory

    def ask(self, rows: Rows, memory: Floats) -> tuple[Rows, Floats]:
        """The firms' arms and their new memory. `memory` may be changed."""
        if self.policy.probed and self._is_watched():
            return self._ask_watched(rows, memory)
        return self._ask(self.policy, rows, memory)

    def _ask(self, policy: BatchPolicy, rows: Rows, memory: Floats) -> tuple[Rows, Floats]:
        view = FirmsView(self._columns, rows, self._observation_size, memory)
        arms: Any = np.asarray(policy.act(view))
        if arms.shape != rows.shape:
            name = f"The shape of the arms from policy {policy.label!r}"
            raise refusal(name, arms.shape, f"{rows.shape}: one arm for each firm")
        if arms.dtype.kind not in "iub":
            raise bad_arm(policy, arms[0], view.n_arms)
        outside = arms.astype(np.uint64) >= view.n_arms  # a negative arm wraps round to a huge one
        if outside.any():
            raise bad_arm(policy, arms[outside][0], view.n_arms)
        if view.memory is not memory and np.shape(view.memory) != memory.shape:
            raise refusal(
                f"The shape of the memory of {policy.label!r}", np.shape(view.memory), str(memory.shape)
            )
        return arms, view.memory

    def _ask_watched(self, rows: Rows, memory: Floats) -> tuple[Rows, Floats]:
        """Ask, then ask a copy about half the firms in other company. Their answers must be the same."""
        copier, half = self._copier, (len(rows) + 1) // 2
        # The same size and places, because a matrix product may round differently in another shape.
        others = np.arange(len(rows)) % half
        before, its_memory = Reach(self.policy).digest, memory[others]
        with self._watching_large_variables():
            arms, memory = self._ask(self.policy, rows, memory)
        has_state = Reach(self.policy).digest != before
        twin = copier.duplicate(self._pristine) if has_state else copier.fresh(self._calls)
        with copier.borrowing([]):
            copier.enter(twin)
            again, its_memory = self._ask(twin.subject, rows[others], its_memory)
        same_memory = np.allclose(memory[:half], its_memory[:half], rtol=1e-4, atol=1e-6, equal_nan=True)
        if (arms[:half] != again[:half]).any() or not same_memory:
            cause = (
                "It keeps state outside firms.memory, where games would mix."
                if has_state
                else f"Is an axis=1 missing, or does it draw other than from firms.{OWN_DRAWS}?"
            )
            raise ValueError(
                f"Policy {self.policy.label!r} gave one firm two answers in the same state. {cause}"
            )
        return arms, memory
