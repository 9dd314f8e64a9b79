"""What a Python policy is shown. The names are those of the compiled `Firm`."""

from typing import Any

import numpy as np
from numba import float64, int64
from numba.extending import overload_method
from numpy.typing import NDArray

from competing_bandits_env.market.draws import uniform
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import kernel
from competing_bandits_env.native.structs import StructType, struct_at
from competing_bandits_env.native.table import Table

_firm_at = struct_at(Firm)
_FIRM_BYTES = Firm.dtype.itemsize


@overload_method(StructType, "random")
def _compiled_random(firm):  # type: ignore[no-untyped-def]
    return lambda firm: uniform(firm.stream)


@kernel(int64, int64[::1], float64[:, ::1])
def _draw(first_firm: int, rows: NDArray[np.int64], out: NDArray[np.float64]) -> int:
    for index in range(len(rows)):
        firm = _firm_at(first_firm + rows[index] * _FIRM_BYTES)
        for column in range(out.shape[1]):
            out[index, column] = uniform(firm.stream)
    return 0


class FirmColumns(dict[str, NDArray[Any]]):
    """A table's fields with one row for each firm, whatever its game."""

    def __init__(self, table: Table) -> None:
        self.table, self.address = table, table.address
        self.n_arms, self.horizon = int(table["n_arms"].flat[0]), int(table["horizon"].flat[0])

    def __missing__(self, name: str) -> NDArray[Any]:
        column = self.table[name]
        self[name] = column.reshape(self.table.rows.size, *column.shape[self.table.rows.ndim :])
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return FirmColumns, (self.table,)

    def draw(self, rows: NDArray[np.int64], count: int) -> NDArray[np.float64]:
        out = np.empty((len(rows), count))
        _draw.call(self.address, rows, out)
        return out


def _gathered(name: str) -> Any:
    return property(lambda self: self._columns[name][self._rows])


def _copied(name: str) -> Any:
    return property(lambda self: self._columns[name][self._row].copy())


def _number(name: str) -> Any:
    return property(lambda self: self._columns[name].item(self._row))


class FirmView:
    """What one firm knows. The arrays are copies.

    Attributes:
        n_arms: The number of arms.
        horizon: Rounds of competition in the game.
        pulls: How often it has pulled each arm.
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

    def __init__(self, columns: FirmColumns, row: int, observation_size: int) -> None:
        self._columns, self._row, self._observation_size = columns, row, observation_size
        self._rng: np.random.Generator | None = None
        self.n_arms, self.horizon = columns.n_arms, columns.horizon

    @property
    def observation(self) -> NDArray[np.float32]:
        return self._columns["observation"][self._row, : self._observation_size].copy()

    @property
    def rng(self) -> np.random.Generator:
        """A NumPy generator for this firm in this game, seeded by the market's seed."""
        if self._rng is None:
            self._rng = np.random.default_rng([self._columns["key"].item(self._row), self.phase])
        return self._rng

    def random(self) -> float:
        """A uniform draw from [0, 1). Unlike `rng`, it is also there when the policy is compiled."""
        return self._columns.draw(np.array([self._row], np.int64), 1).item()


class FirmsView:
    """What many firms know: the attributes of `FirmView`, with one row for each firm.

    Attributes:
        memory: The policy's own floats. Change them in place. A row is zero at the start of a game, and a
            change lasts only if the firm then serves the customer.
    """

    pulls: NDArray[np.int64] = _gathered("pulls")
    successes: NDArray[np.int64] = _gathered("successes")
    customers: NDArray[np.int64] = _gathered("customers")
    last_arm: NDArray[np.int64] = _gathered("last_arm")
    last_reward: NDArray[np.int64] = _gathered("last_reward")
    reputation: NDArray[np.float64] = _gathered("reputation")
    round: NDArray[np.int64] = _gathered("round")
    phase: NDArray[np.int64] = _gathered("phase")

    def __init__(
        self, columns: FirmColumns, rows: NDArray[np.int64], observation_size: int, memory_size: int
    ) -> None:
        self._columns, self._rows, self._observation_size = columns, rows, observation_size
        self.n_arms, self.horizon = columns.n_arms, columns.horizon
        self.memory: NDArray[np.float64] = columns["memory"][rows, :memory_size]

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def observation(self) -> NDArray[np.float32]:
        return self._columns["observation"][self._rows, : self._observation_size]

    def random(self, count: int | None = None) -> NDArray[np.float64]:
        """One uniform draw for each firm, or `count` of them. A firm's draws do not depend on the batch."""
        return (
            self._columns.draw(self._rows, 1)[:, 0]
            if count is None
            else self._columns.draw(self._rows, count)
        )
