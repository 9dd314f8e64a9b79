"""Asking plain policies, one firm at a time.

Before a policy is built or asked, the global streams are seeded from its firm and round. So its draws are the
same in every interface, whatever else is played beside it.
"""

import contextlib
import copy
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.sharing import shared_result
from competing_bandits_env.policy.base import Policy
from competing_bandits_env.policy.drivers.base import bad_arm
from competing_bandits_env.policy.plain import PlainClass, PlainFunction, copied_part, fresh
from competing_bandits_env.policy.views import FirmColumns, FirmView
from competing_bandits_env.usercode.copies import CopyError, check_deep_copy
from competing_bandits_env.usercode.streams import borrowed_streams, global_streams, seed_streams


class Seat:
    """One firm in one game, with the object that plays it. `policy` is what that was made from."""

    view: FirmView

    def __init__(self, policy: Policy, row: int, observation_size: int) -> None:
        self.policy, self.row, self._observation_size = policy, row, observation_size
        self.player = fresh(policy)
        self.learns = not isinstance(self.player, PlainFunction)
        self.heard = 0  # of its own customers' results
        self._rng: Any = None

    def bind(self, columns: FirmColumns) -> Self:
        """Point it at a table of firms. A copy needs this again."""
        rng = self.view._rng if hasattr(self, "view") else self._rng
        self._columns, self.view = columns, FirmView(columns, self.row, self._observation_size, rng)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("_columns", "view")}
        return state | {"_rng": self.view._rng}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """An environment is being copied in mid-game."""
        if isinstance(self.policy, PlainClass):
            memo |= {id(option): option for option in self.policy.options.values()}
        try:
            check_deep_copy(copied_part(self.player), memo)
        except CopyError as error:
            raise ValueError(f"Policy {self.policy.label!r} cannot be copied in mid-game: {error}.") from None
        made = object.__new__(type(self))
        vars(made).update(copy.deepcopy(self.__getstate__(), memo))
        return made

    def hear_own_result(self) -> None:
        view = self.view
        if (customers := view.customers) > self.heard:
            self.heard = customers
            self.player.learn(view.last_arm, view.last_reward)

    def hear_news(self) -> None:
        """Tell the policy all that has entered the firm's counts since it last acted."""
        self.hear_own_result()
        if self._columns["borrowed"].item(self.row):
            since = max(self._columns["last_round_served"].item(self.row) + 1, 0)
            log = self._columns.shared_log(self.row)[since : self.view.round]
            for entry in log[log != 0].tolist():
                self.player.learn(*shared_result(entry))


class PlainDriver:
    """Asks the plain policies of a batch of games. Do so within `with driver:`.

    Attributes:
        policies: The plain ones among the batch's, by their index there.
    """

    def __init__(self, policies: Sequence[Any]) -> None:
        self.policies = {index: policy for index, policy in enumerate(policies) if isinstance(policy, Policy)}
        self._seats: dict[int, Seat] = {}
        self._unheard: list[Seat] = []  # those of shared policies that have acted, and not heard the result
        self._set_up()

    def _set_up(self) -> None:
        self._depth, self._borrowing = 0, contextlib.ExitStack()
        self._has_streams = False
        self._used: set[str] | None = None  # see `play_quickly`
        self._seeders: list[Callable[[int], Any]] = []
        self._is_watching = False
        self._seed = 0  # the last that all the streams were given
        self._hashes: dict[int, int] = {}

    def bind(self, config: MarketConfig, columns: FirmColumns) -> None:
        """Point the seats at a table of firms. A copy of the driver needs this again."""
        self._config, self._columns = config, columns
        for seat in (*self._seats.values(), *self._unheard):
            seat.bind(columns)

    def __getstate__(self) -> dict[str, Any]:
        return {"policies": self.policies, "_seats": self._seats, "_unheard": self._unheard}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._set_up()

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *error: Any) -> None:
        self._depth -= 1
        if self._has_streams and not self._depth:
            self._has_streams = False
            self._borrowing.close()

    def _borrow_streams(self) -> None:
        """Only once a policy is to run, since saving the streams takes longer than most steps."""
        if not self._has_streams:
            self._borrowing.enter_context(borrowed_streams())
            self._has_streams, self._seeders = True, [stream.seed for stream in global_streams().values()]

    def act(self, rows: list[int]) -> int:
        """Set the action of those of these firms that play a plain policy, and return how many they are."""
        columns, count = self._columns, 0
        for row in rows:
            if (policy := self.policies.get(columns["strategy"].item(row))) is not None:
                if not columns["customers"].item(row):
                    self._seats[row] = self.new_seat(policy, row)
                columns["action"][row] = self.ask(self._seats[row])
                count += 1
        return count

    def new_seat(self, policy: Policy, row: int) -> Seat:
        self._borrow_streams()
        self._note_draws()
        seed_streams(self._columns["key"].item(row))
        seat = Seat(policy, row, observation_size(self._config, policy.observation)).bind(self._columns)
        seed_streams(self._seed)
        return seat

    def ask(self, seat: Seat) -> int:
        """The arm for a firm that is about to serve its next customer."""
        if not self._has_streams:
            self._borrow_streams()
        if self._unheard:
            self.catch_up()
        if self._seeders:
            position = self._columns["position"].item(seat.row)
            for seed in self._seeders:
                seed(position)
        if seat.learns:
            seat.hear_news()
        answer = seat.player.act(seat.view)
        if self._is_watching:
            self._seed = position
            self._note_draws()
        try:
            arm = operator.index(answer)
        except TypeError:
            arm = -1
        if not 0 <= arm < seat.view.n_arms:
            raise bad_arm(seat.policy, answer, seat.view.n_arms)
        self._hashes[seat.row] = hash((self._hashes.get(seat.row, 0), arm))
        if seat.policy.shared:
            self._unheard.append(seat)
        return arm

    def catch_up(self) -> None:
        """Tell shared policies the results that have come in. Their other seats and games depend on them."""
        if self._unheard:
            with self:
                self._borrow_streams()
                seats, self._unheard = self._unheard, []
                for seat in seats:
                    if seat.view.customers > seat.heard:
                        seed_streams(self._columns["position"].item(seat.row) ^ 1 << 63)
                        seat.hear_own_result()
                    elif seat.view.customers == seat.heard:
                        self._unheard.append(seat)

    def end_games(self) -> None:
        """Some games are about to be replaced."""
        self.catch_up()
        self._unheard.clear()

    def play_quickly(self, play: Callable[[], None]) -> None:
        """Call `play`, which starts and finishes some games, seeding only the streams that they draw from.

        Seeding them all takes as long as a typical turn. So the first call watches which are used. If a later
        one turns out to use another, its games are played again.
        """
        if not self.policies or any(policy.shared for policy in self.policies.values()):
            return play()
        with self:
            self._borrow_streams()
            seed_streams(self._seed)
            self._is_watching, self._used = self._used is None, self._used or set()
            while True:
                streams, known = global_streams(), set(self._used)
                self._seeders = [streams[name].seed for name in (streams if self._is_watching else known)]
                self._hashes = {}
                play()
                self._note_draws()
                if self._used <= (streams.keys() if self._is_watching else known):
                    return

    def _note_draws(self) -> None:
        if self._used is not None:
            for name, stream in global_streams().items():
                if name not in self._used:
                    self._used |= {name} if stream.has_moved(self._seed) else set()
                    stream.seed(self._seed)

    def arms_hashes(self, n_slots: int) -> list[int]:
        """For each slot, a hash of the arms that its plain policies chose in the last `play_quickly`."""
        hashes, firms = self._hashes, range(n_firms := self._config.n_firms)
        return [
            hash(tuple(hashes.get(slot * n_firms + firm, 0) for firm in firms)) for slot in range(n_slots)
        ]
