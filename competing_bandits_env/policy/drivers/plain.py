"""Asking plain policies, one firm at a time."""

import copy
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.sharing import shared_result
from competing_bandits_env.policy.base import Policy
from competing_bandits_env.policy.drivers.base import bad_arm
from competing_bandits_env.policy.drivers.seeding import Seeder
from competing_bandits_env.policy.plain import PlainClass, PlainFunction, copied_part, fresh
from competing_bandits_env.policy.views import FirmColumns, FirmView
from competing_bandits_env.usercode.copies import CopyError, check_deep_copy


class Seat:
    """One firm in one game, with the object that plays it. `policy` is what that was made from."""

    row: int
    view: FirmView

    def __init__(self, policy: Policy, place: tuple[int, int], observation_size: int) -> None:
        self.policy, self.place, self._observation_size = policy, place, observation_size
        self.player = fresh(policy)
        self.learns = not isinstance(self.player, PlainFunction)
        self.heard = 0  # of its own customers' results
        self.arms_hash = 0  # of all the arms that it has chosen
        self._rng: Any = None

    def bind(self, columns: FirmColumns) -> Self:
        """Point it at a table of firms. A copy needs this again."""
        rng = self.view._rng if hasattr(self, "view") else self._rng
        self._columns, self.row = columns, columns.row(*self.place)
        self.view = FirmView(columns, self.row, self._observation_size, rng)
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
            log = self._columns["shared"][self.row][since : self.view.round]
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
        self._depth, self._seeder = 0, Seeder()

    def bind(self, config: MarketConfig, columns: FirmColumns) -> None:
        """Point the seats at a table of firms. A copy of the driver needs this again."""
        self._config, self._columns = config, columns
        # Indexing a memoryview is several times as quick as indexing an array.
        self._turn = [columns[name].data for name in ("strategy", "customers", "action")]
        for seat in (*self._seats.values(), *self._unheard):
            seat.bind(columns)
        self._seats = {seat.row: seat for seat in self._seats.values()}  # rows move when records grow

    def __getstate__(self) -> dict[str, Any]:
        return {"policies": self.policies, "_seats": self._seats, "_unheard": self._unheard}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _depth=0, _seeder=Seeder())

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *error: Any) -> None:
        self._depth -= 1
        if self._seeder.has_streams and not self._depth:
            self._seeder.give_back()

    def act(self, rows: list[int]) -> int:
        """Set the action of those of these firms that play a plain policy, and return how many they are."""
        (strategies, customers, actions), count = self._turn, 0
        for row in rows:
            if strategies[row] in self.policies:
                if not customers[row]:
                    self._seats[row] = self.new_seat(self.policies[strategies[row]], row)
                actions[row] = self.ask(self._seats[row])
                count += 1
        return count

    def new_seat(self, policy: Policy, row: int) -> Seat:
        size = observation_size(self._config, policy.observation)
        place, key = self._columns.place(row), self._columns["key"].item(row)
        seat = self._seeder.run(lambda: Seat(policy, place, size), key)
        if old := self._seats.get(row):  # the firm has forgotten, perhaps
            seat.arms_hash = old.arms_hash
        return seat.bind(self._columns)

    def ask(self, seat: Seat) -> int:
        """The arm for a firm that is about to serve its next customer."""
        seeder = self._seeder
        if not seeder.has_streams:
            seeder.borrow()
        if self._unheard:
            self.catch_up()
        if seeder.each_turn:
            position = self._columns["position"].item(seat.row)
            for seed in seeder.each_turn:
                seed(position)
        if seat.learns:
            seat.hear_news()
        answer = seat.player.act(seat.view)
        if seeder.is_watching:
            seeder.note_draws(position)
        try:
            arm = operator.index(answer)
        except TypeError:
            arm = -1
        if not 0 <= arm < seat.view.n_arms:
            raise bad_arm(seat.policy, answer, seat.view.n_arms)
        seat.arms_hash = hash((seat.arms_hash, arm))
        if seat.policy.shared:
            self._unheard.append(seat)
        return arm

    def catch_up(self) -> None:
        """Tell shared policies the results that have come in. Their other seats and games depend on them."""
        if self._unheard:
            with self:
                seats, self._unheard = self._unheard, []
                for seat in seats:
                    if seat.view.customers > seat.heard:
                        seed = self._columns["position"].item(seat.row) ^ 2**63  # not the turn's own
                        self._seeder.run(seat.hear_own_result, seed)
                    elif seat.view.customers == seat.heard:
                        self._unheard.append(seat)

    def end_games(self) -> None:
        """Some games are about to be replaced."""
        self.catch_up()
        self._unheard.clear()

    def play_whole(self, play: Callable[[], None], streams: set[str] | None) -> set[str] | None:
        """Call `play`, which starts and finishes all the games. See `Seeder.play_sparingly`."""

        def play_anew() -> None:
            self._seats.clear()
            play()

        if not self.policies or any(policy.shared for policy in self.policies.values()):
            play()  # a shared policy's games can never be played again
            return None
        with self:
            return self._seeder.play_sparingly(play_anew, streams)

    def arms_hashes(self, n_slots: int) -> list[int]:
        """For each slot, a hash of the arms that its plain policies chose in the last `play_whole`."""
        hashes = [0] * n_slots
        for seat in self._seats.values():
            slot, firm = seat.place
            hashes[slot] ^= hash((firm, seat.arms_hash))
        return hashes
