"""The loop behind every interface: play each game of a batch until it has to wait for Python."""

from typing import Any

import numba
from numba import float32, int64, uint8

from competing_bandits_env.market.draws import below, bits_at, scramble, uniform_at
from competing_bandits_env.market.observation import observe
from competing_bandits_env.market.rules import close_round, open_market, serve_customer
from competing_bandits_env.market.state import (
    LEARNER,
    MEANS,
    MEANS_KEY,
    NEVER,
    NEW,
    NO_ARM,
    OVER,
    PLAYING,
    POOL_KEY,
    PYTHON_POLICY,
    SETTINGS_KEY,
    BadAnswerError,
    Batch,
    Firm,
    Game,
    Report,
    batch_at,
    firm_of,
    game_at,
    learner_of,
    record_at,
)
from competing_bandits_env.market.steps import HELD_FROM, SATISFACTION, SHAPED, end_hold, potential
from competing_bandits_env.native.arrays import clear, copy_into, part
from competing_bandits_env.native.calls import call_at, call_for_float
from competing_bandits_env.native.compiler import inline, kernel, outline, unsigned

# The modes of `run`. Each plays on, and reports to the learners of the games that get to the end of a step.
CONTINUE = 0
STEP = 1  # first hand out `batch.actions`, and start the next game wherever the last step ended one
REPORT = 2  # also report the games that did not move
REFUSED = -1


@kernel(int64, int64, int64, int64)
def run(address: int, mode: int, first_slot: int, end_slot: int) -> int:
    """Play some slots of a batch, and return how many of them wait for something other than a learner.

    In a STEP, an action out of range in any slot of the batch changes nothing and returns REFUSED.
    """
    batch = batch_at(address)
    if mode == STEP and not _actions_exist(batch):
        return REFUSED
    budget, waiting, batch.n_asked = batch.budget, 0, 0
    for slot in range(first_slot, end_slot):
        game = game_at(batch, slot)
        if mode == STEP and not (len(batch.paused) and batch.paused[slot]):
            _hand_out_actions(batch, game, slot)
        elif mode == CONTINUE and (game.status == LEARNER or game.status == OVER):
            continue
        if game.status == NEW or game.status == MEANS:
            _start(batch, slot)
            game = game_at(batch, slot)  # which may now be of another market
        if game.status == PLAYING or game.status == PYTHON_POLICY:
            budget = _play(batch, game, budget)
        if game.status == LEARNER or game.status == OVER:
            _report(batch, game, slot)
        else:
            waiting += 1
            if game.status == PYTHON_POLICY:
                _list_asked(batch, game, slot)
    return waiting


@kernel(int64, uint8[::1], int64[::1], float32[::1], numba.from_dtype(Report.dtype)[::1])
def attach(address: int, records: Any, actions: Any, observations: Any, reports: Any) -> int:
    """Point a batch at flat arrays, which the caller must keep alive. In Python this takes far longer."""
    batch = batch_at(address)
    batch.records, batch.actions, batch.observations, batch.reports = records, actions, observations, reports
    return 0


@inline
def _actions_exist(batch: Batch) -> bool:
    actions, n_arms, exist = batch.actions, batch.markets[0].n_arms, True
    for index in range(len(actions)):
        exist &= unsigned(actions[unsigned(index)]) < unsigned(n_arms)
    return exist


@inline
def _hand_out_actions(batch: Batch, game: Game, slot: int) -> None:
    if game.status == OVER and game.steps:
        game.index += 1
        game.status = NEW
        return
    # A learner that is never chosen finds its game over at reset. Its first step then reports the end.
    game.steps, game.status = game.steps + 1, PLAYING
    first, last = _acting_firms(game)
    for index in range(first, last + 1):
        learner = index - game.first_learner
        if unsigned(learner) < unsigned(batch.n_learners):
            learner_of(game, index).action = batch.actions[unsigned(slot * batch.n_learners + learner)]


@outline
def _start(batch: Batch, slot: int) -> None:
    """Start a NEW game. One with a callable instance waits for its MEANS, and starts in the next call."""
    game = game_at(batch, slot)
    if game.status == NEW:
        seed, index, first_learner = game.seed, game.index, game.first_learner
        clear(record_at(batch, slot))
        game.seed, game.index, game.first_learner = seed, index, first_learner
        game.game_key = bits_at(scramble(seed), index)
        n_markets = len(batch.markets) - batch.first_market
        game.market = batch.first_market + int(uniform_at(game.game_key, SETTINGS_KEY) * n_markets)
        game = game_at(batch, slot)
        if not (game.draw_mean or len(game.listed_means)):
            game.status, batch.needs_means = MEANS, 1
            return
        _draw_means(game)
    game.status = PLAYING
    _seat_firms(batch, game)
    open_market(game)


@inline
def _draw_means(game: Game) -> None:
    stream = game.means_stream
    stream.position = bits_at(game.game_key, MEANS_KEY)
    for arm in range(game.n_arms):
        game.means[arm] = (
            call_for_float(game.draw_mean, (stream,)) if game.draw_mean else game.listed_means[arm]
        )
    if game.needle:
        game.means[below(stream, game.n_arms)] = game.needle


@inline
def _seat_firms(batch: Batch, game: Game) -> None:
    """Draw each firm's strategy from its pool. The pools are listed from the first learner's seat on."""
    place = 0
    for seat in range(game.n_firms):
        index, end = (game.first_learner + seat) % game.n_firms, batch.pool_ends[seat]
        draw = uniform_at(bits_at(game.game_key, POOL_KEY), index) * batch.pool_weights[end - 1]
        while place < end - 1 and batch.pool_weights[place] <= draw:
            place += 1
        firm_of(game, index).strategy, place = batch.pools[place], end
        game.asks_all |= firm_of(game, index).every_round


@inline
def _play(batch: Batch, game: Game, budget: int) -> int:
    """Play rounds until the game waits or ends, or the budget is spent. Return what is left of it."""
    game.status, first_round = PLAYING, game.round
    last_round, step_end = (
        min(game.n_rounds, batch.last_round),
        game.steps if batch.steps_are_rounds else NEVER,
    )
    stop = min(min(last_round, step_end), first_round + budget)
    while game.round < stop:
        if game.together:
            if not _serve_together(game):
                break
            budget -= game.n_firms - 1
            stop = min(stop, first_round + budget)
            close_round(game, game.first_server, firm_of(game, game.first_server))
        elif not _serve_while_chosen(game, stop):
            break
    if game.round >= last_round:
        game.status = OVER
    elif game.round == step_end:
        game.status = LEARNER
    return budget - (game.round - first_round)


@inline
def _serve_while_chosen(game: Game, stop: int) -> bool:
    """Let one firm serve while it is chosen. Return False if it must wait for its arm."""
    server = game.first_server
    firm = firm_of(game, server)
    while True:
        if firm.is_slow:
            game.status = _get_action(game, server, firm)
            if game.status != PLAYING:
                return False
            arm = _take_arm(firm)
        else:
            arm = ask(firm)
        serve_customer(game, server, firm, arm)
        if not close_round(game, server, firm) or game.round == stop:
            return True


@outline
def _serve_together(game: Game) -> bool:
    """Serve the round's customers, but only once all have acted: none may see another's result first."""
    if game.asks_all:
        _end_joint_holds(game)
    for index in range(game.n_firms):
        if _must_act(game, index):
            game.status = max(game.status, _get_action(game, index, firm_of(game, index)))
    if game.status != PLAYING:
        return False
    for index in range(game.n_firms):
        firm = firm_of(game, index)
        if _must_act(game, index):
            arm = _take_arm(firm)
            if game.first_server <= index <= game.last_server:
                serve_customer(game, index, firm, arm)
        firm.action = NO_ARM
    return True


@inline
def _end_joint_holds(game: Game) -> None:
    """Firms with a stride that act in every step, as several learners do, all act again once any one must."""
    all_hold = True
    for index in range(game.n_firms):
        firm = firm_of(game, index)
        all_hold = all_hold and (not (firm.stride and firm.every_round) or _holds(firm))
    for index in range(game.n_firms * (not all_hold)):
        firm = firm_of(game, index)
        if firm.stride and firm.every_round:
            end_hold(firm)


@inline
def _holds(firm: Firm) -> bool:
    return firm.holds != 0 and call_at(firm.holds, (firm,)) != 0


@inline
def _take_arm(firm: Firm) -> int:
    arm = call_at(firm.arm_for, (firm,)) if firm.arm_for else firm.action
    firm.action = NO_ARM
    return arm


@inline
def _acting_firms(game: Game) -> tuple[int, int]:
    """The first and the last of the firms that may have to act in this round."""
    return (0, game.n_firms - 1) if game.asks_all else (game.first_server, game.last_server)


@inline
def _must_act(game: Game, index: int) -> bool:
    return game.first_server <= index <= game.last_server or firm_of(game, index).every_round != 0


@inline
def _list_asked(batch: Batch, game: Game, slot: int) -> None:
    first, last = _acting_firms(game)
    for index in range(first, last + 1):
        firm = firm_of(game, index)
        if (
            firm.waits_for == PYTHON_POLICY
            and firm.action == NO_ARM
            and _must_act(game, index)
            and not _holds(firm)
        ):
            batch.asked[batch.n_asked] = (slot * batch.record_size + index * game.firm_size) >> 3
            batch.n_asked += 1


@inline
def _get_action(game: Game, index: int, firm: Firm) -> int:
    """Have a firm choose its arm if it can. Return what the game must wait for."""
    if firm.action != NO_ARM or _holds(firm):
        return PLAYING
    if firm.waits_for == LEARNER:
        return LEARNER
    if firm.observes:
        _observe_apart(firm, index)
    if firm.waits_for == PLAYING:
        firm.action = ask(firm)
    else:
        prepare_draws(firm)
    return firm.waits_for


@outline
def _observe_apart(firm: Firm, index: int) -> None:
    observe(firm, index)


@inline
def prepare_draws(firm: Firm) -> None:
    """A policy's draws depend on the round alone, so it plays alike however often it is asked."""
    firm.stream.position = bits_at(firm.key, firm.round)


@inline
def ask(firm: Firm) -> int:
    """The arm that a compiled policy chooses."""
    arm = call_at(firm.function, (firm,))
    if unsigned(arm) >= unsigned(firm.n_arms):
        firm.busy, firm.answer = firm.strategy, arm
        raise BadAnswerError
    return arm


@inline
def _report(batch: Batch, game: Game, slot: int) -> None:
    """Doing this twice pays nothing the second time, and changes nothing else."""
    has_ended, size = game.status == OVER and game.steps > 0, batch.observation_size
    terminated = has_ended and game.round == game.n_rounds
    truncated = has_ended and not terminated
    if 0 < batch.max_steps <= game.steps:
        game.status, truncated = OVER, True
    for learner in range(batch.n_learners):
        index, row = game.first_learner + learner, slot * batch.n_learners + learner
        firm, report = learner_of(game, index), batch.reports[row]
        observe(firm, index)
        report.market_share = earned = firm.won / game.horizon
        if batch.reward != SHAPED:
            earned = firm.total_reward if batch.reward == SATISFACTION else firm.won
        elif game.steps and game.status != OVER:
            earned += potential(game, index)
        report.reward, firm.paid = earned - firm.paid, earned
        report.round, report.customers = game.round, firm.customers
        report.last_arm, report.last_reward = firm.last_arm, firm.last_reward
        report.terminated, report.truncated = terminated, truncated
        report.served = firm.last_round_served >= (firm.hold[HELD_FROM] if firm.stride else game.round - 1)
        if len(batch.observations):
            copy_into(part(batch.observations, row * size, size), firm.observation)
