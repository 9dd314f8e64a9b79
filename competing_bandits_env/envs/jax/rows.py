"""Playing games that lie in the caller's arrays, a row for each. Nothing here depends on JAX.

A row is a game's record, some padding and a checksum. Compiled code trusts a record, so each is checked
before it is read. The checksum is keyed by the market, and so also tells a game of another market.
"""

import hashlib
import threading
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import float32, int32, int64, uint8, uint32, uint64
from numpy.typing import NDArray

from competing_bandits_env.checks import refusal
from competing_bandits_env.market import engine
from competing_bandits_env.market.layout import WORD
from competing_bandits_env.market.state import MEANS, NEW, OVER, Batch, GameState, Report, batch_at, game_at
from competing_bandits_env.native.arrays import clear, copy_into, part
from competing_bandits_env.native.calls import call_at
from competing_bandits_env.native.compiler import inline, kernel, outline
from competing_bandits_env.policy import saved_states
from competing_bandits_env.policy.base import CompiledPolicy
from competing_bandits_env.policy.games import Games

# What to do with each game.
START = 0  # put the game of its key in its place
LOOK = 1  # only report it
STEP = 2  # step it, unless it has ended
STEP_OR_START = 3  # step it, and then start the game of its key if it has ended

#: A `Report` in the 32 bits that JAX works in.
OUTCOME = np.dtype(
    [(name, np.float32 if Report.dtype[name].kind == "f" else np.int32) for name in Report.fields]
)
_DONE, _BAD_STATE, _BAD_ACTION = range(3)
_LINE = 64  # bytes. The checksum is quickest on whole lines of the cache


class Inputs(NamedTuple):
    """Each has the same leading axes, with an entry for each game."""

    keys: Any  # (..., words) The last two words are the seed of a game that starts
    actions: Any  # (..., learners)
    max_steps: Any  # (...) 0 for no limit


class Outputs(NamedTuple):
    rows: Any  # (..., words) They are changed in place
    observations: Any  # (..., learners, features)
    last_observations: Any  # the same, but written only for games that have ended
    outcomes: Any  # (..., learners, fields of OUTCOME)


@inline
def _term(mixed: np.uint64) -> np.uint64:
    return (mixed & np.uint64(2**32 - 1)) * (mixed >> np.uint64(32))


@inline
def _checksum(row: NDArray[np.uint64], salt: NDArray[np.uint64]) -> np.uint64:
    """A hash of all but the last word. Like UMAC's NH, it takes one vector multiplication for each line."""
    total, last = np.uint64(0), len(row) - 1
    for index in range(len(row)):
        total += _term(row[index] + salt[index])
    return total - _term(row[last] + salt[last])


@outline
def _put_new_game(batch: Batch, key: NDArray[np.uint32]) -> None:
    clear(batch.records)
    game = game_at(batch, 0)
    game.status = NEW
    for index in range(len(key)):
        game.seed = (game.seed << np.uint64(32)) | np.uint64(key[index])


@inline
def _narrow(batch: Batch, outcomes: Any) -> None:
    for index in range(len(outcomes)):
        report, outcome = batch.reports[index], outcomes[index]
        outcome.reward, outcome.market_share = report.reward, report.market_share
        outcome.round, outcome.customers, outcome.served = report.round, report.customers, report.served
        outcome.last_arm, outcome.last_reward = report.last_arm, report.last_reward
        outcome.terminated, outcome.truncated = report.terminated, report.truncated


@kernel(
    *(int64, int64, uint8[::1], numba.from_dtype(Report.dtype)[::1], uint64[::1]),
    *(uint32[::1], int64[::1], int32[::1]),
    *(uint64[::1], float32[::1], float32[::1], numba.from_dtype(OUTCOME)[::1]),
)
def _play_rows(
    run: int,
    task: int,
    table: Any,
    reports: Any,
    salt: Any,
    keys: Any,
    actions: Any,
    max_steps: Any,
    rows: Any,
    observations: Any,
    last_observations: Any,
    outcomes: Any,
) -> int:
    """Point the `Batch` in `table`, which has one slot, at each row in turn, and have the engine `run` it."""
    batch, address, n_games = batch_at(table), np.int64(table.ctypes.data), len(max_steps)
    n_words, n_learners, key_size = len(salt), batch.n_learners, len(keys) // n_games
    size, batch.reports = n_learners * batch.observation_size, reports
    for index in range(n_games):
        row = part(rows, index * n_words, n_words)
        batch.records, batch.observations = row.view(np.uint8), part(observations, index * size, size)
        if task != START:
            if _checksum(row, salt) != row[-1]:
                return _BAD_STATE
            game = game_at(batch, 0)
            batch.actions, batch.max_steps = part(actions, index * n_learners, n_learners), max_steps[index]
            stays = task == LOOK or (game.status == OVER and game.steps > 0)
            if call_at(run, (address, engine.REPORT if stays else engine.STEP, 0, 1)) == engine.REFUSED:
                return _BAD_ACTION
            _narrow(batch, part(outcomes, index * n_learners, n_learners))
            if game.status == OVER:
                copy_into(part(last_observations, index * size, size), batch.observations)
        if task == START or (task == STEP_OR_START and game_at(batch, 0).status == OVER):
            _put_new_game(batch, part(keys, index * key_size, key_size))
            call_at(run, (address, engine.CONTINUE, 0, 1))
        row[-1] = _checksum(row, salt)
    return _DONE


@kernel(uint64[::1], uint64[::1])
def _seal(row: Any, salt: Any) -> int:
    row[-1] = _checksum(row, salt)
    return 0


class RowPlayer:
    """Plays rows by the rules of `games`, a batch of one slot that it takes over. Threads may share it."""

    def __init__(self, games: Games) -> None:
        for policy in games.policies[1:]:
            if not isinstance(policy, CompiledPolicy):
                raise ValueError(
                    f"The rival {policy.label!r} runs in Python, but a JAX environment takes only compiled "
                    "rivals: the built-in policies, trained firms, and your own @compiled or @index_policy."
                )
        self._games, self._lock, self._record_size = games, threading.Lock(), games.records.layout.size
        self.row_size = -(-(self._record_size + WORD) // _LINE) * _LINE  # in bytes
        games.records.data[:] = 0  # which leaves only the market's description in a saved state
        numbering = games.settings["pools"]  # a record names its rivals by these numbers
        self._salt = _salt_for(saved_states.save(games, numbering), self.row_size)
        self._table = games.runner.table.rows.copy()
        self._table["budget"] = 2**62  # Ctrl-C cannot reach into a callback anyway
        self._draws_in_python = any(callable(config.instance) for config in games.configs)
        self._play_rows, self._run = _play_rows.call, engine.run.address

    def __reduce__(self) -> tuple[Any, ...]:
        return RowPlayer, (self._games,)

    def play(self, task: int, inputs: Inputs, outputs: Outputs) -> None:
        """Do a task on all games. The arrays must be contiguous."""
        keys, actions, max_steps = (np.asarray(each).ravel() for each in inputs)
        rows, observations, last_observations, outcomes = (np.asarray(each).ravel() for each in outputs)
        if not len(rows):
            return
        table = self._table.view(np.uint8).copy()  # the engine writes to it
        reports = np.empty(self._games.n_learners, Report.dtype)
        try:
            result = self._play_rows(
                *(self._run, task, table, reports, self._salt),
                *(keys, actions.astype(np.int64), max_steps),
                *(rows.view(np.uint64), observations, last_observations, outcomes.view(OUTCOME)),
            )
        except Exception as error:
            raise self._failure(error, self._records_in(rows)) from None
        if result == _BAD_STATE:
            raise ValueError(
                "This state is damaged, or comes from an environment with other settings or rivals. "
                "Use one that this environment's reset or step returned."
            )
        if result == _BAD_ACTION:
            n_arms = self._games.config.n_arms
            action = actions[(actions < 0) | (actions >= n_arms)][0]
            raise refusal("An action", action, f"a whole number from 0 to {n_arms - 1}")
        if self._draws_in_python:
            self._start_in_python(self._records_in(rows), observations.reshape(len(max_steps), -1))

    def _records_in(self, rows: NDArray[np.uint32]) -> NDArray[np.uint8]:
        return rows.view(np.uint8).reshape(-1, self.row_size)

    def _start_in_python(self, rows: NDArray[np.uint8], observations: NDArray[np.float32]) -> None:
        """Start the games whose instance is a Python function, each in the batch's own slot."""
        games, states = self._games, _states_in(rows)
        seen = games.firms["observation"][0, : games.n_learners, : games.settings["observation_size"]]
        with self._lock:
            for index in (states["status"] == MEANS).nonzero()[0]:
                games.start(states["seed"][index], 0)
                games.play()
                rows[index, : self._record_size], observations[index] = games.records.data[0], seen.ravel()
                _seal.call(rows[index].view(np.uint64), self._salt)

    def _failure(self, error: Exception, rows: NDArray[np.uint8]) -> Exception:
        """The error that names the user's policy or rule which failed. Earlier rows are not busy."""
        with self._lock:
            self._games.records.data[0] = rows[(_states_in(rows)["busy"] != 0).argmax(), : self._record_size]
            return self._games.failure(error)


def _states_in(rows: NDArray[np.uint8]) -> NDArray[np.void]:
    return rows[:, : GameState.dtype.itemsize].view(GameState.dtype)[:, 0]


def _salt_for(market: bytes, size: int) -> NDArray[np.uint64]:
    """Bytes that depend on the market alone, and begin at a line of the cache."""
    room = np.empty(size + _LINE, np.uint8)
    salt = room[-room.ctypes.data % _LINE :][:size]
    salt[:] = np.frombuffer(hashlib.shake_128(market).digest(size), np.uint8)
    return salt.view(np.uint64)
