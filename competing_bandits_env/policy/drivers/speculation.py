"""Playing games ahead with guessed arms, and then for real with the answers that prove right."""

from collections.abc import Sequence

import numpy as np
from numba import int64
from numpy.typing import NDArray

from competing_bandits_env.market.engine import batch_at
from competing_bandits_env.market.state import PYTHON_POLICY, Batch, Firm
from competing_bandits_env.native.compiler import inline, kernel, outline
from competing_bandits_env.native.structs import Struct, call_at, copy_into, copy_struct, part, struct_at

MAX_STATES = 4096
_SPARE_STATES = 32  # for all games together. So few cost less than a call does


class Block(Struct):
    """One of the arrays that hold the games, with room to save one game's part."""

    games: NDArray[np.uint8]
    saved: NDArray[np.uint8]


class Plan(Struct):
    """One game's states in a call: `first` to `end`. Once it has played on, those that it did not reach."""

    call: int
    first: int
    end: int
    depth: int  # how many states are worth asking about next


class Speculation(Struct):
    alone: Batch  # of one game, with no learner to report to. It must come first
    batch: int  # the address of the real one
    run: int  # that of the engine
    call: int
    slot: int  # whose game is saved
    asked: NDArray[np.int64]
    blocks: Sequence[Block]
    plans: Sequence[Plan]
    states: Sequence[Firm]
    guesses: NDArray[np.int64]
    answers: NDArray[np.int64]


_speculation_at = struct_at(Speculation)


@kernel(int64, int64[::1])
def note_states(address: int, rows: NDArray[np.int64]) -> int:
    """Note the states that these waiting firms would go through, and return how many. No game changes."""
    work, count = _speculation_at(address), 0
    batch = batch_at(work.batch)
    copy_struct(work.alone, batch)
    work.alone.n_learners, work.alone.asked, work.call = 0, work.asked, work.call + 1
    for row in rows:
        work.slot = slot = row // batch.games[0].n_firms
        game, plan = batch.games[slot], work.plans[slot]
        if game.together:  # several of its firms may be waiting, so it is only asked
            _note(work.states[count], game.firms[row % game.n_firms])
            count += 1
            continue
        firm = game.firms[game.first_server]
        # A random policy's draws depend on the round alone, so its earlier answers are good guesses.
        hint, strategy, first = plan.first if plan.call == work.call - 1 else plan.end, firm.strategy, count
        end = first + min(plan.depth + 2 + _SPARE_STATES // len(rows), MAX_STATES // len(rows))
        _copy_game(work, False)
        while True:
            _note(work.states[count], firm)
            firm.action = work.guesses[count] = (
                work.answers[hint] if hint < plan.end else max(firm.last_arm, 0)
            )
            hint, count = hint + 1, count + 1
            if count == end:
                break
            _play_alone(address, slot)
            firm = game.firms[game.first_server]
            if game.status != PYTHON_POLICY or game.together or firm.strategy != strategy:
                break
        _copy_game(work, True)
        plan.call, plan.first, plan.end = work.call, first, count
    return count


@kernel(int64, int64[::1])
def take_answers(address: int, rows: NDArray[np.int64]) -> int:
    """Play on as far as the guesses were right. The last answer is left as the firm's action.

    Return the right guesses less the wrong ones.
    """
    work, at, score = _speculation_at(address), 0, 0
    games = batch_at(work.batch).games
    for row in rows:
        slot = row // games[0].n_firms
        game, plan = games[slot], work.plans[slot]
        game.firms[row % game.n_firms].action = work.answers[at]
        if game.together:
            at += 1
            continue
        while at + 1 < plan.end and work.answers[at] == work.guesses[at]:
            _play_alone(address, slot)
            at += 1
            game.firms[game.first_server].action = work.answers[at]
        taken = at + 1 - plan.first
        score += taken - 1 - (at + 1 < plan.end)
        plan.first, plan.depth, at = at + 1, max(2 * taken, plan.depth // 2), plan.end
    return score


@kernel(int64)
def put_back(address: int) -> int:
    """Restore the game in which `note_states` met an error."""
    _copy_game(_speculation_at(address), True)
    return 0


@inline
def _play_alone(address: int, slot: int) -> None:
    work = _speculation_at(address)
    work.alone.first_slot, work.alone.end_slot = slot, slot + 1
    call_at(work.run, (address, 0))


@outline
def _copy_game(work: Speculation, back: bool) -> None:
    for index in range(len(work.blocks)):
        saved = work.blocks[index].saved
        live = part(work.blocks[index].games, work.slot * len(saved), len(saved))
        copy_into(live if back else saved, saved if back else live)


@inline
def _note(state: Firm, firm: Firm) -> None:
    """Copy all that a `FirmsView` shows."""
    state.customers, state.last_arm, state.last_reward = firm.customers, firm.last_arm, firm.last_reward
    state.reputation, state.round, state.phase = firm.reputation, firm.round, firm.phase
    state.horizon, state.stream.position = firm.horizon, firm.stream.position
    copy_into(state.pulls, firm.pulls)
    copy_into(state.successes, firm.successes)
    copy_into(state.observation, firm.observation)
