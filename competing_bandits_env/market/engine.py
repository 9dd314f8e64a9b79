"""The loop behind every interface: play each game of a batch until it has to wait for Python."""

from numba import int64

from competing_bandits_env.market.draws import below, bits_at, scramble, uniform_at
from competing_bandits_env.market.rules import close_round, open_market, serve_customer
from competing_bandits_env.market.state import (
    IN_POLICY,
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
    TERMINATED,
    TRUNCATED,
    BadAnswerError,
    Batch,
    Firm,
    Game,
    Report,
    Rules,
)
from competing_bandits_env.native.compiler import inline, kernel, outline, unsigned
from competing_bandits_env.native.structs import (
    call_at,
    call_for_float,
    copy_into,
    part,
    struct_at,
    with_length,
)

REFUSED = -1
_REPORT_SIZE = Report.dtype.itemsize // 4

batch_at = struct_at(Batch)


@kernel(int64, int64)
def run(address: int, stepping: int) -> int:
    """Play on, and return how many games wait for something other than a learner.

    If `stepping`, first hand out `batch.actions`, and start the next game wherever the last step ended one.
    An action out of range, in any slot, changes nothing and returns REFUSED.
    """
    batch = batch_at(address)
    if stepping and not _actions_exist(batch):
        return REFUSED
    budget, waiting, batch.n_asked, batch.n_needing_means = batch.budget, 0, 0, 0
    size = len(batch.observations_out) // max(len(batch.reports), 1)
    for slot in range(batch.first_slot, batch.end_slot):
        game = batch.games[slot]
        if stepping and not game.held:
            _hand_out_actions(batch, game, slot)
        if game.status == NEW or game.status == MEANS:
            _start(batch, game)
        if game.status == PLAYING or game.status == PYTHON_POLICY:
            rules = batch.markets[game.market]
            budget = _play(game, rules, min(rules.n_rounds, batch.last_round), budget)
            if game.status == PYTHON_POLICY:
                _list_asked(batch, game, slot)
            elif game.status != PLAYING:
                _report(batch, game, rules, slot)
        waiting += game.status != LEARNER and game.status != OVER
        if size and not waiting:  # or else Python finishes the step, and copies for itself
            _copy_out(batch, game, slot, size)
    return waiting


@inline
def _actions_exist(batch: Batch) -> bool:
    actions, n_arms, exist = batch.actions, batch.markets[0].n_arms, True
    for index in range(len(actions)):
        exist &= (actions[index] >= 0) & (actions[index] < n_arms)
    return exist


@inline
def _hand_out_actions(batch: Batch, game: Game, slot: int) -> None:
    if game.status == OVER and game.steps:
        game.index += 1
        game.status = NEW
        return
    # A learner that is never chosen finds its game over at reset. Its first step then reports the end.
    game.steps, game.status = game.steps + 1, PLAYING
    game.pause = game.round + 1 if batch.steps_are_rounds else NEVER
    for learner in range(batch.n_learners):
        index = game.first_learner + learner
        has_customer = (game.first_server <= index) & (index <= game.last_server)
        game.firms[index].action = (
            batch.actions[unsigned(slot * batch.n_learners + learner)] if has_customer else NO_ARM
        )


@outline
def _start(batch: Batch, game: Game) -> None:
    """Start a NEW game. One with a callable instance waits for its MEANS, and starts in the next call."""
    if game.status == NEW:
        game.key = bits_at(scramble(game.seed), game.index)
        n_markets = len(batch.markets) - batch.first_market
        game.market = batch.first_market + int(uniform_at(game.key, SETTINGS_KEY) * n_markets)
    rules, means = batch.markets[game.market], game.first_means
    if game.status == NEW and not (rules.draw_mean or len(rules.means)):
        game.status, batch.n_needing_means = MEANS, batch.n_needing_means + 1
        return
    game.stream.position = bits_at(game.key, MEANS_KEY)
    for arm in range(len(means) * (game.status == NEW)):
        means[arm] = call_for_float(rules.draw_mean, (game.stream,)) if rules.draw_mean else rules.means[arm]
    if rules.needle:
        means[below(game.stream, len(means))] = rules.needle
    game.steps, game.status, game.pause = 0, PLAYING, 0 if batch.steps_are_rounds else NEVER
    _seat_firms(batch, game, rules)
    open_market(game, rules)


@inline
def _seat_firms(batch: Batch, game: Game, rules: Rules) -> None:
    """Draw each firm's strategy from its pool. The pools are listed from the first learner's seat on."""
    place, game.asks_all = 0, 0
    for seat in range(game.n_firms):
        index, end = (game.first_learner + seat) % game.n_firms, batch.pool_ends[seat]
        draw = uniform_at(bits_at(game.key, POOL_KEY), index) * batch.pool_weights[end - 1]
        while place < end - 1 and batch.pool_weights[place] <= draw:
            place += 1
        firm = game.firms[index]
        firm.strategy, place = batch.pools[place], end
        strategy = rules.strategies[firm.strategy]
        firm.waits_for, firm.function = strategy.waits_for, strategy.function
        firm.observes, firm.params = strategy.observes, strategy.params
        # Where a step is a round, `state()` shows every firm's observation.
        firm.is_slow = (firm.waits_for != PLAYING) | firm.observes | batch.steps_are_rounds
        firm.believes = rules.believe != 0 and (
            batch.steps_are_rounds != 0 or (firm.is_slow != 0 and not strategy.skips_drift)
        )
        firm.told_best_arm, firm.keeps_memory = strategy.told_best_arm, strategy.keeps_memory
        firm.every_round = strategy.every_round
        game.asks_all |= strategy.every_round
        # Every firm has room for the most that any policy needs, and sees only what its own does.
        firm.memory = with_length(firm.memory, strategy.memory_size)
        firm.observation = with_length(firm.observation, strategy.observation_size)


@inline
def _play(game: Game, rules: Rules, last_round: int, budget: int) -> int:
    """Play rounds until the game waits or ends, or the budget is spent. Return what is left of it."""
    game.status, first_round = PLAYING, game.round
    stop = min(last_round, game.pause, first_round + budget)
    while game.round < stop:
        if game.together:
            if not _serve_together(game, rules):
                break
            budget -= game.n_firms - 1
            stop = min(stop, first_round + budget)
            close_round(game, rules, game.first_server, game.firms[game.first_server])
        elif not _serve_while_chosen(game, rules, stop):
            break
    if game.round >= last_round:
        game.status = OVER
    elif game.round == game.pause:
        game.status = LEARNER
    return budget - (game.round - first_round)


@inline
def _serve_while_chosen(game: Game, rules: Rules, stop: int) -> bool:
    """Let one firm serve while it is chosen. Return False if it must wait for its arm."""
    server = game.first_server
    firm = game.firms[server]
    while True:
        if firm.is_slow:
            game.status = _get_action(game, rules, server)
            if game.status != PLAYING:
                return False
            arm, firm.action = firm.action, NO_ARM
        else:
            firm.round = game.round
            arm = ask(firm)
        serve_customer(game, rules, server, firm, arm)
        if not close_round(game, rules, server, firm) or game.round == stop:
            return True


@outline
def _serve_together(game: Game, rules: Rules) -> bool:
    """Serve the round's customers, but only once all have acted: none may see another's result first."""
    for index in range(game.n_firms):
        if _must_act(game, index):
            game.status = max(game.status, _get_action(game, rules, index))
    if game.status != PLAYING:
        return False
    for index in range(game.n_firms):
        if game.first_server <= index <= game.last_server:
            serve_customer(game, rules, index, game.firms[index], game.firms[index].action)
        game.firms[index].action = NO_ARM
    return True


@inline
def _must_act(game: Game, index: int) -> bool:
    return game.first_server <= index <= game.last_server or game.firms[index].every_round != 0


@inline
def _list_asked(batch: Batch, game: Game, slot: int) -> None:
    first, last = (0, game.n_firms - 1) if game.asks_all else (game.first_server, game.last_server)
    for index in range(first, last + 1):
        firm = game.firms[index]
        if firm.waits_for == PYTHON_POLICY and firm.action == NO_ARM and _must_act(game, index):
            batch.asked[batch.n_asked] = slot * game.n_firms + index
            batch.n_asked += 1


@inline
def _get_action(game: Game, rules: Rules, index: int) -> int:
    """Have a firm choose its arm if it can. Return what the game must wait for."""
    firm = game.firms[index]
    if firm.action != NO_ARM:
        return PLAYING
    if firm.waits_for == LEARNER:
        return LEARNER
    if firm.observes:
        call_at(rules.observe, (game, rules, index))
    firm.round = game.round
    if firm.waits_for == PLAYING:
        firm.action = ask(firm)
    else:
        prepare_draws(firm)
    return firm.waits_for


@inline
def prepare_draws(firm: Firm) -> None:
    """A policy's draws depend on the round alone, so it plays alike however often it is asked."""
    firm.stream.position = bits_at(firm.key, firm.round)


@inline
def ask(firm: Firm) -> int:
    """The arm that a compiled policy chooses."""
    arm = call_at(firm.function, (firm,))
    if unsigned(arm) >= unsigned(firm.n_arms):
        firm.busy, firm.answer = IN_POLICY, arm
        raise BadAnswerError
    return arm


@inline
def _report(batch: Batch, game: Game, rules: Rules, slot: int) -> None:
    ending = 0
    if game.status == OVER and game.steps:
        ending = TERMINATED if game.round == rules.n_rounds else TRUNCATED
    if 0 < batch.max_steps <= game.steps:
        game.status, ending = OVER, ending | TRUNCATED
    for learner in range(batch.n_learners):
        call_at(rules.observe, (game, rules, game.first_learner + learner))
        firm = game.firms[game.first_learner + learner]
        report = batch.reports[slot * batch.n_learners + learner]
        earned = firm.total_reward if batch.pays_satisfaction else firm.won
        report.reward, firm.paid = earned - firm.paid, earned
        report.ending, report.round, report.customers = ending, game.round, firm.customers
        report.last_arm, report.last_reward = firm.last_arm, firm.last_reward
        report.market_share = firm.won / rules.horizon


@inline
def _copy_out(batch: Batch, game: Game, slot: int, size: int) -> None:
    """Copying now, while the game is in the cache, is quicker than in Python afterwards."""
    for learner in range(batch.n_learners):
        seen, row = game.firms[game.first_learner + learner].observation, slot * batch.n_learners + learner
        copy_into(part(batch.observations_out, row * size, size), seen)
        copy_into(part(batch.reports_out, row * _REPORT_SIZE, _REPORT_SIZE), batch.reports[row])
