"""Asking a batched policy about many rounds in one call, while a few games hold up a step.

A chain of copies of each such game's record plays on with guessed arms, and one call answers all those
states. Up to the first wrong guess the states were real, so that copy replaces the game. Guesses therefore
change only the number of calls.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from competing_bandits_env.market import engine
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.engine import CONTINUE
from competing_bandits_env.market.layout import WORD, RecordLayout, Records
from competing_bandits_env.market.runner import Runner
from competing_bandits_env.market.state import PYTHON_POLICY, batch_at, firm_of, game_at, record_at
from competing_bandits_env.native.arrays import copy_into
from competing_bandits_env.native.calls import call_at
from competing_bandits_env.native.compiler import kernel
from competing_bandits_env.native.structs import Struct, struct_at
from competing_bandits_env.native.table import Table
from competing_bandits_env.policy.base import BatchPolicy
from competing_bandits_env.policy.drivers.batch import BatchDriver, Rows
from competing_bandits_env.policy.views import FirmColumns

_MAX_STATES = 4096
_SPARE_STATES = 32  # for all games together. So few cost less than a call does
_MAX_GAMES = 128  # with more, a call's own cost is small beside that of its rows
_MAX_RECORD = 2**15  # bytes. A larger record takes longer to copy than a call does
_CREDIT, _REST = 32.0, 512  # after about so many calls that gain nothing, it stops for so many


class _Chain(Struct):
    """One game's states in a call: `first` to `end`. Once it has played on, those that it did not reach."""

    call: int
    first: int
    end: int
    depth: int  # how many states are worth asking about next


class _Work(Struct):
    real: int  # the address of the games' batch
    copies: int  # that of the batch of copies
    run: int  # that of the engine
    call: int
    chains: Sequence[_Chain]
    rows: NDArray[np.int64]  # the waiting firm of each copy
    guesses: NDArray[np.int64]
    answers: NDArray[np.int64]


_work_at = struct_at(_Work)


@kernel(int64, int64[::1])
def _play_ahead(address: int, rows: Rows) -> int:
    """Fill the copies with the states that these waiting firms would go through, and return how many."""
    work, count = _work_at(address), 0
    real, copies, work.call = batch_at(work.real), batch_at(work.copies), work.call + 1
    for row in rows:
        slot, offset = divmod(row * WORD, real.record_size)
        chain, first = work.chains[slot], count
        # A random policy's draws depend on the round alone, so its earlier answers are good guesses.
        hint = chain.first if chain.call == work.call - 1 else chain.end
        end = first + min(chain.depth + 2 + _SPARE_STATES // len(rows), _MAX_STATES // len(rows))
        copy_into(record_at(copies, count), record_at(real, slot))
        game = game_at(copies, count)
        firm = firm_of(game, offset // game.firm_size)
        while True:
            work.rows[count] = (count * real.record_size + offset) // WORD
            work.guesses[count] = work.answers[hint] if hint < chain.end else max(firm.last_arm, 0)
            hint, count = hint + 1, count + 1
            if count == end or game.together:  # in which several firms may be waiting
                break
            copy_into(record_at(copies, count), record_at(copies, count - 1))
            game, strategy = game_at(copies, count), firm.strategy
            firm_of(game, game.first_server).action = work.guesses[count - 1]
            call_at(work.run, (work.copies, CONTINUE, count, count + 1))
            firm, offset = firm_of(game, game.first_server), game.first_server * game.firm_size
            if game.status != PYTHON_POLICY or game.together or firm.strategy != strategy:
                break
        chain.call, chain.first, chain.end = work.call, first, count
    return count


@kernel(int64, int64[::1])
def _take_answers(address: int, rows: Rows) -> int:
    """Move each game on as far as its guesses were right. Return the right guesses less the wrong ones."""
    work, score = _work_at(address), 0
    real, copies = batch_at(work.real), batch_at(work.copies)
    first = 0
    for row in rows:
        slot = row * WORD // real.record_size
        game, at = game_at(real, slot), first
        end = first + 1 if game.together else work.chains[slot].end
        while at + 1 < end and work.answers[at] == work.guesses[at]:
            at += 1
        if at > first:
            copy_into(record_at(real, slot), record_at(copies, at))
        firm_of(game, work.rows[at] * WORD % real.record_size // game.firm_size).action = work.answers[at]
        chain, score = work.chains[slot], score + at - first - (at + 1 < end)
        chain.first, chain.depth, first = at + 1, max(2 * (at + 1 - first), chain.depth // 2), end
    return score


def can_look_ahead(policy: Any, configs: Sequence[MarketConfig], layout: RecordLayout) -> bool:
    """Only a batched policy without memory may be called on hypothetical states."""
    if not isinstance(policy, BatchPolicy) or layout.size > _MAX_RECORD:
        return False
    return policy.probed and not (
        policy.shared or policy.every_round or any(map(policy.memory_size, configs))
    )


class Lookahead:
    """Stands in for a policy's driver. It holds addresses, so it is never copied."""

    def __init__(
        self, driver: BatchDriver, configs: Sequence[MarketConfig], real: Runner, settings: dict[str, Any]
    ) -> None:
        self._driver, self._credit, self._rest = driver, _CREDIT, 0.0
        self._copies = Runner(
            Records(real.records.layout, _MAX_STATES), real.markets, settings | {"n_learners": 0}
        )
        self._asker = BatchDriver(driver.policy)
        self._asker.bind(configs[0], FirmColumns(self._copies.records, configs))

        self._work = work = Table(_Work, 1)
        work.fill(0, {"real": real.address, "copies": self._copies.address, "run": engine.run.address})
        work.allocate("chains", real.n_slots)
        self._rows, _, self._answers = (
            work.allocate(name, _MAX_STATES) for name in ("rows", "guesses", "answers")
        )
        self._no_memory = np.empty((_MAX_STATES, 0))

    def act(self, rows: Rows) -> None:
        """Play these firms' games on, and set the action of a firm in each."""
        self._rest -= 1
        if self._rest > 0 or len(rows) > _MAX_GAMES or not self._answer_ahead(rows):
            return self._driver.act(rows)
        score = _take_answers.call(self._work.address, rows)
        self._credit = min(self._credit + score / len(rows), _CREDIT)
        if self._credit < 0:  # it changes its arm too often, as UCB does
            self._credit, self._rest = _CREDIT, _REST

    def _answer_ahead(self, rows: Rows) -> bool:
        try:
            count = _play_ahead.call(self._work.address, rows)
            self._answers[:count], _ = self._asker.ask(self._rows[:count], self._no_memory[:count])
        except Exception:  # it may come from a state that no game reaches. If not, the driver will meet it
            self._rest = math.inf
        return self._rest != math.inf
