"""Where each array lies in a game's record, and NumPy's views of a batch of records."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.beliefs import BELIEF_SIZE
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.externality import EXTRA_WEIGHTS, count_tastes
from competing_bandits_env.market.limits import check_size
from competing_bandits_env.market.state import OVER, FirmState, GameState
from competing_bandits_env.market.steps import HOLD_SIZE, StepOptions
from competing_bandits_env.market.trace import trace_points
from competing_bandits_env.native.structs import Record

WORD = 8  # bytes. Games and firms start at a multiple of this
#: The number of items in each array of a game and of a firm.
Lengths = dict[str, int]


def array_lengths(
    config: MarketConfig,
    memory: int,
    observation: int,
    trace_every: int = 0,
    details: bool = False,
    options: Collection[StepOptions] = (),
) -> Lengths:
    """`memory` and `observation` are the room that every firm has for those, and `options` are the firms'."""
    arms, firms, points = config.n_arms, config.n_firms, trace_points(config, trace_every)
    believed = arms * bool(config.drift and observation)
    return {
        **dict.fromkeys(("means", "pulls", "successes"), arms),
        **dict.fromkeys(("reputations", "open", "open_firms"), firms),
        **dict.fromkeys(("trace_reputation", "trace_won"), points * firms),
        **dict.fromkeys(("trace_reward", "trace_regret"), points),
        "first_means": arms * bool(config.drift),
        "choice_memory": config.choice_rule.memory_size(config),
        "shared": config.n_rounds * bool(config.data_sharing),
        "taste_rewards": count_tastes(config) * arms,
        "taste_weights": count_tastes(config) * (arms + EXTRA_WEIGHTS),
        "reviews": -(-min(config.window, config.n_rounds) // 8),
        "review_memory": config.reputation_rule.memory_size(config),
        "beliefs": believed * BELIEF_SIZE,
        "believed_at": believed,
        "uncounted": 2 * arms * details,
        **dict.fromkeys(
            ("order", "lots"), arms * any(each.stride or each.view == "ranked" for each in options)
        ),
        "hold": HOLD_SIZE * any(each.stride for each in options),
        "features": observation * any(each.view for each in options),
        "observation": observation + observation % 2,  # whole words, so that memory can take its place
        "memory": memory,
    }


def longest(all_lengths: Iterable[Lengths]) -> Lengths:
    listed = list(all_lengths)
    return {name: max(lengths[name] for lengths in listed) for name in listed[0]}


def _round_up(offset: int, multiple: int) -> int:
    return -(-offset // multiple) * multiple


class RecordLayout:
    """The arrays follow their structure's other fields, in the order in which they are declared.

    Attributes:
        lengths: The room for each array. A market may use less.
        offsets: Where each array starts, in bytes from the start of its game or firm.
        size: The bytes of one game's record.
    """

    def __init__(self, n_firms: int, lengths: Lengths) -> None:
        self.n_firms, self.lengths, self.offsets = n_firms, lengths, dict[str, int]()
        self.firm_size = self._place(FirmState, lengths)
        if not lengths["features"]:
            self.offsets["features"] = self.offsets["observation"]
        self.size = self._place(GameState, lengths | {"firms": n_firms * self.firm_size})

    def _place(self, struct: type[Record], lengths: Mapping[str, int]) -> int:
        end = struct.dtype.itemsize
        for name, item in struct.arrays().items():
            if name in ("observation", "firms"):  # which other types of item are read from too
                end = _round_up(end, WORD)
            elif lengths.get(name):
                end = _round_up(end, item.itemsize)
            self.offsets[name], end = end, end + item.itemsize * lengths.get(name, 0)
        return _round_up(end, WORD)

    def spans(self, struct: type[Record], lengths: Mapping[str, int]) -> dict[str, tuple[int, int]]:
        """The values with which a market locates the arrays of `struct`."""
        return {name: (self.offsets[name], lengths.get(name, 0)) for name in struct.arrays()}

    def check_size(self, config: MarketConfig, n_games: int) -> None:
        remedy = "Use fewer environments, firms or arms, or a shorter window."
        remedy += " Rendering adds to it." * bool(self.lengths["trace_reward"])
        remedy += " With data_sharing, each round adds two bytes." * bool(self.lengths["shared"])
        market = f"{config.n_firms:,} firms, {config.n_arms:,} arms, window {config.window:,}"
        check_size(f"{n_games:,} game(s) of {market}", n_games * self.size, remedy)


def record_size(config: MarketConfig, *arguments: Any) -> int:
    """The bytes of one game. The arguments are those of `array_lengths`."""
    return RecordLayout(config.n_firms, array_lengths(config, *arguments)).size


class Columns(dict[str, NDArray[Any]]):
    """Writable views of each field of many structures. Integers keep their narrow, often unsigned, types."""

    def __init__(
        self, records: "Records", struct: type[Record], start: int, shape: Any, strides: Any
    ) -> None:
        self._data, self._layout, self._struct = records.data, records.layout, struct
        self._start, self._shape, self._strides = start, shape, strides

    def __missing__(self, name: str) -> NDArray[Any]:
        field, shape, strides = self._struct.fields[name], self._shape, self._strides
        if field.is_array:
            offset = self._layout.offsets[name]
            shape, strides = (*shape, self._layout.lengths[name]), (*strides, field.stored.itemsize)
        else:
            offset = self._struct.dtype.fields[name][1]  # type: ignore[index]
        self[name] = np.ndarray(shape, field.stored, self._data, self._start + offset, strides)
        return self[name]


class Records:
    """The records of games in numbered slots. At first no game has started.

    Attributes:
        data: (slots, bytes)
        games: Each field of `GameState`, with the shape (slots, ...).
        firms: Each field of `FirmState`, with the shape (slots, firms, ...).
    """

    def __init__(self, layout: RecordLayout, n_slots: int) -> None:
        self.layout, self.data = layout, np.zeros((n_slots, layout.size), np.uint8)
        self.games = Columns(self, GameState, 0, (n_slots,), (layout.size,))
        shape, strides = (n_slots, layout.n_firms), (layout.size, layout.firm_size)
        self.firms = Columns(self, FirmState, layout.offsets["firms"], shape, strides)
        self.games["status"][:] = OVER

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.layout, len(self.data)), self.data

    def __setstate__(self, data: NDArray[np.uint8]) -> None:
        self.data[:] = data

    def moved_to(self, layout: RecordLayout) -> "Records":
        """The same games in records that have at least as much room for each array."""
        moved = Records(layout, len(self.data))
        for struct, old, new in ((GameState, self.games, moved.games), (FirmState, self.firms, moved.firms)):
            for name, field in struct.fields.items():
                if not field.is_array:
                    new[name][:] = old[name]
                elif name in layout.lengths:
                    new[name][..., : self.layout.lengths[name]] = old[name]
        return moved
