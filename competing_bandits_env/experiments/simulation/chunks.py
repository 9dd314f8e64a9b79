"""Sharing out a run's games among the threads of this process, and helpers that may fail."""

import contextlib
import threading
from collections.abc import Iterator

_FEWEST = 4  # games in a chunk advance in step, which costs about as much as two more games


class Chunks:
    """While there are helpers, chunks shrink towards the end, so that all finish together."""

    def __init__(self, n_games: int, most: int) -> None:
        self._left, self._most = range(n_games), most
        self._n_helpers = self._lent = 0
        self._returned: list[range] = []
        self._changed = threading.Condition()

    def take(self) -> range | None:
        """This process's next games. None once none are left, not even with a helper."""
        with self._changed:
            while self._lent and not (self._left or self._returned):
                self._changed.wait(0.1)  # in steps, or Windows would not notice Ctrl-C
            return self._returned.pop() if self._returned else self._next()

    def lend_to(self, n_helpers: int) -> None:
        self._n_helpers = n_helpers

    def lend(self) -> range | None:
        """A helper's next games, which it must play within `settling`."""
        with self._changed:
            chunk = self._next() if self._n_helpers else None
            self._lent += chunk is not None
            return chunk

    @contextlib.contextmanager
    def settling(self, chunk: range) -> Iterator[None]:
        """If this fails, the games go back to this process."""
        try:
            yield
        except BaseException:
            self._returned.append(chunk)
            raise
        finally:
            with self._changed:
                self._lent -= 1
                self._changed.notify()

    def _next(self) -> range | None:
        size = max(len(self._left) // (self._n_helpers + 2), _FEWEST) if self._n_helpers else self._most
        size = min(size, self._most)
        chunk, self._left = self._left[:size], self._left[size:]
        return chunk or None
