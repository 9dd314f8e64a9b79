"""What a Python policy is shown. The names are those that a compiled policy sees."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import float64, int64
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import BETA, NORMAL, UNIFORM, Stream, draw
from competing_bandits_env.market.layout import WORD, Columns, Records
from competing_bandits_env.market.state import FirmState
from competing_bandits_env.native.compiler import kernel
from competing_bandits_env.native.structs import struct_at

Floats = NDArray[np.float64]
_stream_at = struct_at(Stream)


@kernel(int64, int64, float64, float64, returns=float64)
def _draw_one(stream: int, kind: int, a: float, b: float) -> float:
    return draw(_stream_at(stream), kind, a, b)


@kernel(int64, int64, int64, float64[::1], float64[::1])
def _draw_many(streams: int, count: int, kind: int, a: Floats, b: Floats) -> int:
    """Replace `a` with `count` draws from each of the streams that lie in a row at an address."""
    for row in range(len(a) // count):
        stream = _stream_at(streams + 8 * row)
        for index in range(row * count, (row + 1) * count):
            a[index] = draw(stream, kind, a[index], b[index])
    return 0


def _draws(streams: int, kind: int, a: ArrayLike, b: ArrayLike, shape: tuple[int, ...], count: int) -> Floats:
    first, second = np.empty(shape), np.empty(shape)
    first[...], second[...] = a, b
    _draw_many.call(streams, max(count, 1), kind, first.ravel(), second.ravel())
    return first


class _GameColumn:
    """A field of `GameState`, indexed like the firms' columns. `table` turns its values into others."""

    def __init__(self, values: NDArray[Any], slot_words: int, table: NDArray[Any] | None = None) -> None:
        self._values, self._slot_words, self._table = values, slot_words, table

    def __getitem__(self, rows: Any) -> Any:
        values = self._values[rows // self._slot_words]
        return values if self._table is None else self._table[values]

    def item(self, row: int) -> int:
        return self._values.item(row // self._slot_words)


class FirmColumns(Columns):
    """Each field of `FirmState`, and some of its game's, with a row for each firm of each game.

    Firms are not evenly spaced in a batch of records, but each starts at a whole word. So there is a row for
    every word, and only the rows that `row` names mean anything.
    """

    def __init__(self, records: Records, configs: Sequence[MarketConfig]) -> None:
        layout, games, self.n_arms = records.layout, records.games, configs[0].n_arms
        self._slot_words, self._firm_words = layout.size // WORD, layout.firm_size // WORD
        n_rows = self.row(len(records.data) - 1, layout.n_firms - 1) + 1
        super().__init__(records, FirmState, layout.offsets["firms"], (n_rows,), (WORD,))
        horizons = np.array([config.horizon for config in configs])
        of_games: Any = {
            name: _GameColumn(games[name], self._slot_words) for name in ("round", "phase", "shared")
        }
        self.update(of_games | {"horizon": _GameColumn(games["market"], self._slot_words, horizons)})
        self["position"], self._arguments = self["stream"]["position"], (records, configs)

    def __reduce__(self) -> tuple[Any, ...]:
        return FirmColumns, self._arguments  # a policy may keep its firm's view, and be copied with it

    def row(self, slot: int, firm: int) -> int:
        return slot * self._slot_words + firm * self._firm_words

    def place(self, row: int) -> tuple[int, int]:
        """The slot and the firm of a row."""
        slot, words = divmod(row, self._slot_words)
        return slot, words // self._firm_words


def _gathered(name: str, dtype: Any = np.int64) -> Any:
    return property(lambda self: self._columns[name][self._rows].astype(dtype, copy=False))


def _copied(name: str) -> Any:
    return property(lambda self: self._columns[name][self._row].astype(np.int64))


def _number(name: str) -> Any:
    return property(lambda self: self._columns[name].item(self._row))


class FirmView:
    """What one firm knows. The arrays are copies, and the market's seed fixes every draw.

    Attributes:
        n_arms: The number of arms.
        horizon: Rounds of competition in the game.
        pulls: How often it has pulled each arm, or been told a rival's result for it.
        successes: The rewards that each arm has given it.
        customers: How many customers it has served.
        last_arm: The arm that its last customer got, or -1.
        last_reward: That customer's reward.
        reputation: Its reputation.
        round: Rounds played so far, in all phases.
        phase: 0 in the head start, 1 in the warm start, 2 in the competition.
        observation: The observation that an environment would return.
    """

    pulls: NDArray[np.int64] = _copied("pulls")
    successes: NDArray[np.int64] = _copied("successes")
    customers: int = _number("customers")
    last_arm: int = _number("last_arm")
    last_reward: int = _number("last_reward")
    reputation: float = _number("reputation")
    round: int = _number("round")
    phase: int = _number("phase")

    def __init__(self, columns: FirmColumns, row: int, observation_size: int, rng: Any = None) -> None:
        self._columns, self._row, self._observation_size, self._rng = columns, row, observation_size, rng
        self._stream = columns["position"][row:].ctypes.data
        self.n_arms, self.horizon = columns.n_arms, int(columns["horizon"][row])

    def __reduce__(self) -> tuple[Any, ...]:
        return FirmView, (self._columns, self._row, self._observation_size, self._rng)

    @property
    def observation(self) -> NDArray[np.float32]:
        return self._columns["observation"][self._row, : self._observation_size].copy()

    @property
    def rng(self) -> np.random.Generator:
        """A NumPy generator for this firm in this game. Only plain policies have it."""
        if self._rng is None:
            self._rng = np.random.default_rng([self._columns["key"].item(self._row), self.phase])
        return self._rng

    def random(self, count: int | None = None) -> Any:
        """A uniform draw from [0, 1), or `count` of them."""
        return self._draw(UNIFORM, 0.0 if count is None else np.zeros(count), 0.0)

    def beta(self, a: ArrayLike, b: ArrayLike) -> Any:
        """A Beta draw, or one for each element if `a` or `b` is an array."""
        return self._draw(BETA, a, b)

    def normal(self, mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0) -> Any:
        """A normal draw, or one for each element if `mean` or `deviation` is an array."""
        return self._draw(NORMAL, mean, deviation)

    def _draw(self, kind: int, a: Any, b: Any) -> Any:
        if isinstance(a, float | int) and isinstance(b, float | int):
            return _draw_one.call(self._stream, kind, a, b)
        both = np.broadcast(a, b)
        return _draws(self._stream, kind, a, b, both.shape, both.size)[()]


class FirmsView:
    """What many firms know: the attributes of `FirmView`, with one row for each firm.

    A firm's draws do not depend on the rest of the batch.

    Attributes:
        memory: The policy's own floats. A row is zero at the start of a game, and a change lasts only if the
            firm then serves the customer.
    """

    pulls: NDArray[np.int64] = _gathered("pulls")
    successes: NDArray[np.int64] = _gathered("successes")
    customers: NDArray[np.int64] = _gathered("customers")
    last_arm: NDArray[np.int64] = _gathered("last_arm")
    last_reward: NDArray[np.int64] = _gathered("last_reward")
    reputation: NDArray[np.float64] = _gathered("reputation", np.float64)
    round: NDArray[np.int64] = _gathered("round")
    phase: NDArray[np.int64] = _gathered("phase")

    def __init__(
        self, columns: FirmColumns, rows: NDArray[np.int64], observation_size: int, memory: Floats
    ) -> None:
        self._columns, self._rows, self._observation_size = columns, rows, observation_size
        self._positions: NDArray[np.uint64] | None = None
        self.n_arms, self.memory = columns.n_arms, memory

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def horizon(self) -> Any:
        """One number, or one for each firm where episodes draw their horizons."""
        horizons = self._columns["horizon"][self._rows]
        return horizons.item(0) if (horizons == horizons[0]).all() else horizons

    @property
    def observation(self) -> NDArray[np.float32]:
        return self._columns["observation"][self._rows, : self._observation_size]

    def random(self, count: int | None = None) -> Floats:
        """One uniform draw for each firm, or `count` of them."""
        return self._draw(UNIFORM, 0.0 if count is None else np.zeros((1, count)), 0.0)

    def beta(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """A Beta draw for each firm, or for each element if `a` or `b` has a row for each firm."""
        return self._draw(BETA, a, b)

    def normal(self, mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0) -> Floats:
        """A normal draw for each firm, or for each element if `mean` or `deviation` has a row for each."""
        return self._draw(NORMAL, mean, deviation)

    def _draw(self, kind: int, a: ArrayLike, b: ArrayLike) -> Floats:
        rows, *rest = np.broadcast(a, b).shape or (1,)
        if rows not in (1, len(self)):
            raise refusal("The shape of a draw's parameters", (rows, *rest), "one row for each firm")
        if self._positions is None:
            self._positions = self._columns["position"][self._rows]
        return _draws(self._positions.ctypes.data, kind, a, b, (len(self), *rest), math.prod(rest))
