"""The loop behind every interface: play each game of a batch until it has to wait for Python."""

from numba import int64

from competing_bandits_env.market.draws import bits_at, scramble, uniform_at
from competing_bandits_env.market.instances import CALLABLE, draw_means
from competing_bandits_env.market.observation import observe
from competing_bandits_env.market.rules import MEANS_KEY, POOL_KEY, close_round, open_market, serve_customer
from competing_bandits_env.market.state import (
    LEARNER,
    MEANS,
    NEW,
    NO_ARM,
    OVER,
    PLAYING,
    PYTHON_POLICY,
    TERMINATED,
    TRUNCATED,
    WARM_START,
    BadAnswerError,
    Batch,
    Firm,
    Game,
    Rules,
)
from competing_bandits_env.native.compiler import inline, kernel, outline, unsigned
from competing_bandits_env.native.structs import call_at, struct_at, with_length

REFUSED = -1

_batch_at = struct_at(Batch)


@kernel(int64, int64)
def run(address: int, stepping: int) -> int:
    """Play on, and return how many games wait for something other than a learner.

    If `stepping`, first hand out `batch.actions`, and start the next game wherever the last step ended one.
    An action out of range changes nothing and returns REFUSED.
    """
    batch = _batch_at(address)
    if stepping and not _actions_exist(batch):
        return REFUSED
    budget, waiting, batch.n_asked, batch.n_needing_means = batch.budget, 0, 0, 0
    for slot in range(len(batch.games)):
        game = batch.games[slot]
        if stepping:
            _hand_out_actions(batch, game, slot)
        if game.status == NEW or game.status == MEANS:
            _start(batch, game)
        if game.status == PLAYING or game.status == PYTHON_POLICY:
            game.status = PLAYING
            budget = _play(game, batch.rules, budget)
            if game.status == PYTHON_POLICY:
                _list_asked(batch, game, slot)
            elif game.status != PLAYING:
                _report(batch, game, slot)
        waiting += game.status != LEARNER and game.status != OVER
    return waiting


@inline
def _actions_exist(batch: Batch) -> bool:
    actions, n_arms, exist = batch.actions, batch.rules.n_arms, True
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
    first = slot * batch.n_learners - game.first_learner
    index = max(game.first_server, game.first_learner)
    while index <= min(game.last_server, game.first_learner + batch.n_learners - 1):
        game.firms[index].action = batch.actions[unsigned(first + index)]
        index += 1


@outline
def _start(batch: Batch, game: Game) -> None:
    """Start a NEW game. One with a callable instance waits for its MEANS, and starts in the next call."""
    if game.status == NEW:
        game.key = bits_at(scramble(game.seed), game.index)
        game.stream.position = bits_at(game.key, MEANS_KEY)
        draw_means(game, batch.rules.instance)
        if batch.rules.instance == CALLABLE:
            game.status, batch.n_needing_means = MEANS, batch.n_needing_means + 1
            return
    game.steps, game.status = 0, PLAYING
    _seat_firms(batch, game)
    open_market(game, batch.rules)


@inline
def _seat_firms(batch: Batch, game: Game) -> None:
    """Draw each firm's strategy from its pool. The pools are listed from the first learner's seat on."""
    n_firms, start, game.asks_all = len(game.firms), 0, 0
    for seat in range(n_firms):
        index, end = (game.first_learner + seat) % n_firms, batch.pool_ends[seat]
        firm = game.firms[index]
        firm.strategy = batch.pools[
            start + int(uniform_at(bits_at(game.key, POOL_KEY), index) * (end - start))
        ]
        strategy = batch.strategies[firm.strategy]
        firm.waits_for, firm.function = strategy.waits_for, strategy.function
        firm.observes, firm.params = strategy.observes, strategy.params
        firm.told_best_arm, firm.keeps_memory = strategy.told_best_arm, strategy.keeps_memory
        firm.every_round = strategy.every_round
        game.asks_all |= strategy.every_round
        # Every firm has room for the most that any policy needs, and sees only what its own does.
        firm.memory = with_length(firm.memory, strategy.memory_size)
        firm.observation = with_length(firm.observation, strategy.observation_size)
        start = end


@inline
def _play(game: Game, rules: Rules, budget: int) -> int:
    """Play rounds until the game waits or ends, or the budget is spent. Return what is left of it."""
    server = game.first_server
    while game.round < rules.last_round:
        if budget <= 0:
            return budget
        if game.phase == WARM_START or game.asks_all:
            if not _serve_together(game, rules):
                return budget
            budget -= len(game.firms)
        else:
            waits_for = _get_action(game, rules, server)
            if waits_for != PLAYING:
                game.status = waits_for
                return budget
            serve_customer(game, rules, server)
            budget -= 1
        server = close_round(game, rules, server)
    game.status = OVER
    return budget


@outline
def _serve_together(game: Game, rules: Rules) -> bool:
    """Serve the round's customers, but only once all have acted: none may see another's result first."""
    for index in range(len(game.firms)):
        if _must_act(game, index):
            game.status = max(game.status, _get_action(game, rules, index))
    if game.status != PLAYING:
        return False
    for index in range(len(game.firms)):
        if game.first_server <= index <= game.last_server:
            serve_customer(game, rules, index)
        game.firms[index].action = NO_ARM
    return True


@inline
def _must_act(game: Game, index: int) -> bool:
    return game.first_server <= index <= game.last_server or game.firms[index].every_round != 0


@inline
def _list_asked(batch: Batch, game: Game, slot: int) -> None:
    first, last = (0, len(game.firms) - 1) if game.asks_all else (game.first_server, game.last_server)
    for index in range(first, last + 1):
        firm = game.firms[index]
        if firm.waits_for == PYTHON_POLICY and firm.action == NO_ARM and _must_act(game, index):
            batch.asked[batch.n_asked] = slot * len(game.firms) + index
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
        _observe_for_policy(game, rules, index)
    prepare_draws(firm, game.round)
    if firm.waits_for != PLAYING:
        return firm.waits_for
    firm.action = ask(firm)
    return PLAYING


@inline
def ask(firm: Firm) -> int:
    """The arm that a compiled policy chooses."""
    arm = call_at(firm.function, firm)
    if not 0 <= arm < firm.n_arms:
        firm.busy, firm.answer = 1, arm
        raise BadAnswerError
    return arm


@outline
def _observe_for_policy(game: Game, rules: Rules, index: int) -> None:
    observe(game, rules, index)


@inline
def prepare_draws(firm: Firm, round_number: int) -> None:
    """A policy's draws depend on the round alone, so it plays alike however often it is asked."""
    firm.stream.position = bits_at(firm.key, round_number)


@inline
def _report(batch: Batch, game: Game, slot: int) -> None:
    rules, ending = batch.rules, 0
    if game.status == OVER and game.steps:
        ending = TERMINATED if game.round == rules.n_rounds else TRUNCATED
    if 0 < rules.max_steps <= game.steps:
        game.status, ending = OVER, ending | TRUNCATED
    for learner in range(batch.n_learners):
        observe(game, rules, game.first_learner + learner)
        firm, report = (
            game.firms[game.first_learner + learner],
            batch.reports[slot * batch.n_learners + learner],
        )
        earned = firm.total_reward if rules.pays_satisfaction else firm.won
        report.reward, firm.paid = earned - firm.paid, earned
        report.ending, report.round, report.customers = ending, game.round, firm.customers
        report.last_arm, report.last_reward = firm.last_arm, firm.last_reward
        report.market_share = firm.won / firm.horizon
