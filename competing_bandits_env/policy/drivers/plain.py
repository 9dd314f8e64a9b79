"""Asking plain policies, one firm at a time."""

import copy
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.sharing import shared_result
from competing_bandits_env.policy.base import Policy
from competing_bandits_env.policy.drivers.base import Driver, bad_arm
from competing_bandits_env.policy.functions import PlainFunction
from competing_bandits_env.policy.views import FirmColumns, FirmView
from competing_bandits_env.usercode.chance import Source, shared_sources
from competing_bandits_env.usercode.copies import Copy

Seat = tuple[Copy, FirmView]


class PlainDriver(Driver):
    """Keeps a copy of the policy, and of the variables that it changes, for each firm that plays it.

    If it draws from a generator that the process shares, that is seeded for each firm and round.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._kept: dict[int, tuple[Copy, Any]] = {}
        self._sources: list[Source] = []
        self._source_names: set[str] = set()

    def bind(self, config: MarketConfig, columns: FirmColumns) -> None:
        super().bind(config, columns)
        self._read()
        self._learns = not isinstance(self.policy, PlainFunction)
        self._seats = {row: (own, self._view(row, rng)) for row, (own, rng) in self._kept.items()}
        self._kept, called = {}, self._copier.reach.called_generators
        self._use_sources([source for source in shared_sources() if source.owner in called])

    def __getstate__(self) -> dict[str, Any]:
        kept = {row: (own, view._rng) for row, (own, view) in self._seats.items()}
        return super().__getstate__() | {"_kept": kept, "_source_names": self._source_names}

    def _use_sources(self, sources: list[Source]) -> None:
        self._source_names |= {source.name for source in sources}
        self._sources = [source for source in shared_sources() if source.name in self._source_names]

    def _view(self, row: int, rng: Any = None) -> FirmView:
        return FirmView(self._columns, row, self._observation_size, rng)

    def fresh_seat(self, row: int) -> Seat:
        return self._copier.fresh(self._columns["key"].item(row)), self._view(row)

    def copy_of_seat(self, seat: Seat) -> Seat:
        own, view = seat
        return self._copier.duplicate(own), self._view(view._row, copy.deepcopy(view._rng))

    def act(self, rows: NDArray[np.int64]) -> None:
        """Set the action of firms that are each about to serve their next customer."""
        columns, seats = self._columns, self._seats
        for row in rows[columns["customers"][rows] == 0].tolist():
            seats[row] = self.fresh_seat(row)
        columns["action"][rows] = self.ask([seats[row] for row in rows.tolist()])

    def ask(self, seats: list[Seat], since: int | None = None) -> list[int]:
        """Each seat's arm. It first learns what has happened since it last served, or `since` a round."""
        if self._is_watched():
            return self._ask_watched(seats[0], since) + self._ask_apart(seats[1:], since, self._sources)
        if self._sources or self._copier.variables:
            return self._ask_apart(seats, since, self._sources)
        return [self._ask(own.subject, view, since) for own, view in seats]

    def _ask(self, policy: Policy, view: FirmView, since: int | None) -> int:
        if self._learns:
            self._tell_news(policy, view, since)
        answer = policy.act(view)
        try:
            arm = operator.index(answer)
        except TypeError:
            arm = -1
        if not 0 <= arm < view.n_arms:
            raise bad_arm(policy, answer, view.n_arms)
        return arm

    def _tell_news(self, policy: Policy, view: FirmView, since: int | None) -> None:
        if since is None and (arm := view.last_arm) >= 0:
            policy.learn(arm, view.last_reward)
        if self._columns["borrowed"].item(view._row):
            if since is None:
                since = max(self._columns["last_round_served"].item(view._row) + 1, 0)
            log = self._columns.shared_log(view._row)[since : view.round]
            for entry in log[log != 0].tolist():
                policy.learn(*shared_result(entry))

    def _ask_apart(self, seats: list[Seat], since: int | None, sources: list[Source]) -> list[int]:
        copier, arms = self._copier, []
        with copier.borrowing(sources):
            for own, view in seats:
                for source in sources:
                    source.seed(self._columns["position"].item(view._row))
                copier.enter(own)
                arms.append(self._ask(own.subject, view, since))
                copier.leave(own)
        return arms

    def _ask_watched(self, seat: Seat, since: int | None) -> list[int]:
        """Ask with every shared generator seeded, and note those that a library has drawn from."""
        sources = shared_sources()
        with self._copier.borrowing(sources), self._watching_large_variables():
            for source in sources:
                source.seed(self._columns["position"].item(seat[1]._row))
            seeded = [source.save() for source in sources]
            arms = self._ask_apart([seat], since, [])
            self._use_sources([s for s, state in zip(sources, seeded, strict=True) if not s.is_at(state)])
        return arms
