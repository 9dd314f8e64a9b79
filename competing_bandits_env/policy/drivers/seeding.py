"""Seeding the global streams for plain policies.

They are seeded from the firm before it is built, and from the firm and the round before each turn. So a
policy's draws are the same in every interface, whatever else is played beside it.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from competing_bandits_env.usercode.streams import borrowed_streams, global_streams, seed_streams


class Seeder:
    """Borrows the streams when a policy first runs, since saving them takes longer than most steps.

    Attributes:
        each_turn: The functions that must be given each turn's seed.
        is_watching: Whether `note_draws` must follow each turn.
    """

    def __init__(self) -> None:
        self.each_turn: list[Callable[[int], Any]] = []
        self.has_streams = self.is_watching = False
        self._borrowing = contextlib.ExitStack()
        self._used: set[str] | None = None  # None while all the streams are seeded
        self._seed = 0  # the last that they were all given

    def borrow(self) -> None:
        if not self.has_streams:
            self._borrowing.enter_context(borrowed_streams())
            self.has_streams, self.each_turn = True, [stream.seed for stream in global_streams().values()]

    def give_back(self) -> None:
        self.has_streams = False
        self._borrowing.close()

    def run(self, task: Callable[[], Any], seed: int) -> Any:
        """Do something between turns, with every stream seeded."""
        self.borrow()
        self.note_draws(self._seed)
        seed_streams(seed)
        try:
            return task()
        finally:
            seed_streams(self._seed)

    def play_sparingly(self, play: Callable[[], None], used: set[str] | None) -> set[str]:
        """Call `play`, which starts and finishes some games, seeding only the streams that are `used`.

        Seeding them all takes as long as a typical turn. With None they all are, and each turn is watched. If
        the games turn out to use another stream, they are played again. Return all that are now known.
        """
        self.borrow()
        seed_streams(self._seed)
        self.is_watching, self._used = used is None, set(used or ())
        try:
            while True:
                seeded = set(global_streams() if self.is_watching else self._used)
                self.each_turn = [global_streams()[name].seed for name in seeded]
                play()
                self.note_draws(self._seed)
                if self._used <= seeded:
                    return self._used
        finally:
            self.is_watching, self._used = False, None

    def note_draws(self, seed: int) -> None:
        """Note the streams that have been used since they were all given this seed."""
        if self._used is not None:
            self._seed = seed
            for name, stream in global_streams().items():
                if name not in self._used and stream.has_moved(seed):
                    self._used.add(name)
