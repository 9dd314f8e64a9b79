"""Asking batched policies, for many firms at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy.base import BatchPolicy, observation_size_of
from competing_bandits_env.policy.drivers.base import bad_arm
from competing_bandits_env.policy.views import FirmColumns, FirmsView, Floats
from competing_bandits_env.usercode.snapshots import Snapshot
from competing_bandits_env.usercode.streams import borrowed_streams, stream_states

Rows = NDArray[np.int64]
_OWN_DRAWS = "firms.random(), beta() or normal()"
_SHOWN = (
    *("pulls", "successes", "customers", "last_arm", "last_reward", "reputation", "round", "phase"),
    *("observation", "horizon", "position"),
)
_WATCH_GAP = 1.3  # watched calls grow this much further apart, so that watching costs next to nothing


class _States(dict[str, NDArray[Any]]):
    """Stands in for the columns of some firms."""

    n_arms = property(lambda self: self["pulls"].shape[1])


class BatchDriver:
    """Some calls are watched, to refuse a policy whose arm for a firm depends on more than that firm."""

    def __init__(self, policy: BatchPolicy) -> None:
        self.policy, self._calls, self._next_watched = policy, 0, 1.0

    def bind(self, config: MarketConfig, columns: FirmColumns) -> None:
        """Seat the policy at a table of firms. A copy of the driver needs this again."""
        self._columns, self._observation_size = columns, observation_size_of(self.policy, config)
        self._memory_size = self.policy.memory_size(config)
        self._first: tuple[Snapshot, _States] | None = None  # the policy and one firm, at the first watch

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("policy", "_calls", "_next_watched")}

    def act(self, rows: Rows) -> None:
        """Set the action of firms that are each about to serve their next customer."""
        memories = self._columns["memory"]
        self._columns["action"][rows], memory = self.ask(rows, memories[rows, : self._memory_size])
        if self._memory_size:
            memories[rows, : self._memory_size] = memory

    def ask(self, rows: Rows, memory: Floats) -> tuple[Rows, Floats]:
        """The firms' arms and their new memory. `memory` may be changed."""
        self._calls += 1
        if self.policy.probed and self._calls >= self._next_watched:
            self._next_watched = self._calls * _WATCH_GAP
            return self._ask_watched(rows, memory)
        return self._ask(self.policy, rows, memory, self._columns)

    def _ask(self, policy: BatchPolicy, rows: Rows, memory: Floats, columns: Any) -> tuple[Rows, Floats]:
        view = FirmsView(columns, rows, self._observation_size, memory)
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
        """Ask, then ask copies of the policy about the same firms in other company."""
        states = _States({name: self._columns[name][rows] for name in _SHOWN}, memory=memory.copy())
        states["observation"] = states["observation"][:, : self._observation_size]
        before = Snapshot(self.policy)
        self._first = self._first or (before, _States({name: held[:1] for name, held in states.items()}))
        answer = self._ask(self.policy, rows, memory, self._columns)
        # A change between calls is the user's. One within a call is a log, a cache, or state.
        has_changed = Snapshot(self.policy).pickled != before.pickled
        snapshot = self._first[0] if has_changed else before

        def ask_again() -> tuple[bool, list[str]]:
            with borrowed_streams():
                streams = stream_states()
                is_same = snapshot.run(lambda copy: self._answers_alike(copy(), states, *answer))
                return is_same, [name for name, now in stream_states().items() if now != streams.get(name)]

        is_same, drawn = ask_again()
        if drawn and ask_again()[1]:  # twice, because another thread may have drawn
            raise ValueError(
                f"Policy {self.policy.label!r} draws from {drawn[0]}, which all its games would share. Draw "
                f"from {_OWN_DRAWS}."
            )
        if not is_same:
            cause = (
                "It keeps state outside firms.memory, where games would mix, or has a generator of its own."
                if has_changed
                else "Is an axis=1 missing, or does it branch on one row, as in firms.customers[0]?"
            )
            raise ValueError(
                f"Policy {self.policy.label!r} gave one firm two answers in the same state. {cause} A "
                f"firm's arm must depend only on its own row, and on {_OWN_DRAWS}."
            )
        return answer

    def _answers_alike(self, policy: BatchPolicy, states: _States, arms: Rows, memory: Floats) -> bool:
        """Whether each half of the firms gets the same answers if the other half is back at the first watch.

        The size and the places stay, because a matrix product may round differently in another shape.
        """
        assert self._first
        rows = np.arange(len(arms))
        for kept in (rows >= len(rows) // 2, rows < len(rows) // 2)[: len(rows)]:
            mixed = _States({name: held.copy() for name, held in states.items()})
            for name in mixed.keys() - {"horizon"}:
                mixed[name][~kept] = self._first[1][name]
            again, its_memory = self._ask(policy, rows, mixed["memory"], mixed)
            same_memory = np.allclose(memory[kept], its_memory[kept], rtol=1e-4, atol=1e-6, equal_nan=True)
            if (arms[kept] != again[kept]).any() or not same_memory:
                return False
        return True
