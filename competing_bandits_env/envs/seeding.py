"""Which games an environment plays next, under Gymnasium's conventions for seeds."""

from typing import Any

import numpy as np

from competing_bandits_env.checks import check_seed, refusal
from competing_bandits_env.policy.games import Games


def distant_seed(seed: int, *purpose: int) -> int:
    """A seed that is far from that of any other `seed` or purpose, so that markets can count up from it."""
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)[0]) >> 2


class Seeding:
    """A reset without a seed goes on to the next game, with two exceptions.

    After `np_random` is set, the new generator gives the seed. And a copy that is reset before it
    is stepped takes a fresh seed: libraries make their parallel environments by copying.
    """

    games: Games
    #: The seed and the index of the current game, or None before the first reset.
    game: tuple[int, int] | None = None
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _copied_at: bytes | None = None

    @property
    def np_random_seed(self) -> int:
        """The seed of the games, or -1 if the next reset will draw it from a generator that was set."""
        if self._np_random_seed is None:
            self._np_random_seed = check_seed(None)
        return self._np_random_seed

    @property
    def np_random(self) -> np.random.Generator:
        if self._np_random is None:
            self._np_random = np.random.default_rng(self.np_random_seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: Any) -> None:
        if not isinstance(generator, np.random.Generator):
            raise refusal("np_random", generator, "a numpy.random.Generator")
        self._np_random, self._np_random_seed, self._copied_at = generator, -1, None

    def _progress(self) -> bytes:
        return self.games.games["index"].tobytes() + self.games.games["steps"].tobytes()

    def _note_copy(self) -> None:
        self._copied_at = self._progress()

    def _new_seed(self, seed: int | None) -> int | None:
        """The seed that a reset starts from, or None if it goes on to the next game."""
        if seed is None and self._copied_at is not None and self._copied_at == self._progress():
            seed = check_seed(None)
        self._copied_at = None
        if seed is not None:
            self._np_random, self._np_random_seed = None, check_seed(seed)
        elif self._np_random_seed == -1:
            self._np_random_seed = int(self.np_random.integers(2**62))
        elif self.game is not None:
            return None
        return self.np_random_seed
