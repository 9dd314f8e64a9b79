"""The course of a game: its start, its three phases and what happens in a round."""

from competing_bandits_env.market.choice import NOBODY, choose_firm
from competing_bandits_env.market.draws import bits_at, uniform_at
from competing_bandits_env.market.externality import liking_chance, reweigh_arm, weigh_all_arms
from competing_bandits_env.market.reputation import add_to_reputation, clear_reputation, reputation
from competing_bandits_env.market.state import (
    COMPETITION,
    HEAD_START,
    NO_ARM,
    WARM_START,
    Firm,
    Game,
    Rules,
    Tastes,
)
from competing_bandits_env.native.compiler import inline, outline, unsigned

KEEPS_BOTH, KEEPS_DATA, KEEPS_REPUTATION = range(3)
# Each use of chance has a key of its own under the game's. Rewards and likings have one for each phase,
# so that the length of one phase never shifts the draws of the next.
MEANS_KEY, CHOICE_KEY, POOL_KEY, REWARD_KEYS, LIKING_KEYS, FIRM_KEYS = 0, 1, 2, 3, 6, 9


@outline
def open_market(game: Game, rules: Rules) -> None:
    """Set up the first round of a game whose key and means are in place."""
    game.round = game.end_of_game = game.reward = game.reward_before = game.trace_points = 0
    game.regret = game.regret_before = 0.0
    game.next_trace = min(rules.trace_every, rules.n_rounds)
    game.choice_key = bits_at(game.key, CHOICE_KEY)
    game.best_arm = 0
    for arm in range(rules.n_arms):
        if game.means[arm] > game.means[game.best_arm]:
            game.best_arm = arm
    game.best_mean = game.means[game.best_arm]
    for index in range(len(game.firms)):
        firm = game.firms[index]
        _forget(firm, and_memory=True)
        clear_reputation(firm)
        firm.best_arm = game.best_arm if firm.told_best_arm else NO_ARM
        firm.key = bits_at(game.key, FIRM_KEYS + index)
        firm.won = firm.total_reward = firm.paid = firm.busy = 0
        firm.action = NO_ARM
        firm.last_round_served = -2
    for index in range(len(game.tastes)):
        tastes = game.tastes[index]
        for arm in range(rules.n_arms):
            tastes.rewards[arm] = 0
        weigh_all_arms(tastes.weights, tastes.bias, tastes.rewards, rules.externality)
    _open_phase(game, rules)


@outline
def _forget(firm: Firm, and_memory: bool) -> None:
    """Erase all that a firm has learned."""
    firm.customers = firm.last_reward = 0
    firm.last_arm = NO_ARM
    firm.observed_customers = -2
    for arm in range(firm.n_arms):
        firm.pulls[arm] = firm.successes[arm] = 0
    for index in range(len(firm.memory) * and_memory):
        firm.memory[index] = 0.0


@inline
def _learn(firm: Firm, arm: int, reward: int) -> None:
    firm.customers += 1
    firm.last_arm, firm.last_reward = arm, reward
    firm.pulls[unsigned(arm)] += 1
    firm.successes[unsigned(arm)] += reward


@outline
def _open_phase(game: Game, rules: Rules) -> None:
    if 0 < game.round == rules.head_start:
        if rules.incumbent_keeps == KEEPS_DATA:
            clear_reputation(game.firms[rules.incumbent])
        elif rules.incumbent_keeps == KEEPS_REPUTATION:
            _forget(game.firms[rules.incumbent], not game.firms[rules.incumbent].keeps_memory)
    game.phase_start = game.round
    if game.round < rules.head_start:
        game.phase, game.phase_end = HEAD_START, rules.head_start
        game.first_server = game.last_server = rules.incumbent
    elif game.round < rules.competition_start:
        game.phase, game.phase_end = WARM_START, rules.competition_start
        game.first_server, game.last_server = 0, len(game.firms) - 1
    else:
        game.phase, game.phase_end = COMPETITION, rules.n_rounds
        game.regret_before, game.reward_before = game.regret, game.reward
        game.regret, game.reward = 0.0, 0
        game.leader = NOBODY
        game.first_server = game.last_server = choose_firm(game, rules, game.leader)
    game.reward_key = bits_at(game.key, REWARD_KEYS + game.phase)
    game.liking_key = bits_at(game.key, LIKING_KEYS + game.phase)


@inline
def _tastes_for(game: Game, firm_index: int) -> Tastes:
    return game.tastes[min(firm_index, len(game.tastes) - 1)]


@inline
def serve_customer(game: Game, rules: Rules, firm_index: int) -> None:
    firm = game.firms[firm_index]
    arm = firm.action
    cell = (game.round - game.phase_start) * rules.n_arms + arm
    mean = game.means[unsigned(arm)]
    reward = int(uniform_at(game.reward_key, cell) < mean)
    if len(game.tastes) > 0:
        chance = liking_chance(_tastes_for(game, firm_index).weights, arm)
        reward &= int(uniform_at(game.liking_key, cell) < chance)
    _learn(firm, arm, reward)
    add_to_reputation(firm, reward)
    firm.action = NO_ARM
    firm.last_round_served = game.round
    firm.won += game.phase == COMPETITION
    firm.total_reward += reward
    game.reward += reward
    game.regret += game.best_mean - mean


@inline
def _spread_word(game: Game, rules: Rules) -> None:
    """Let this round's rewards make their arms more popular, from the next round on."""
    for index in range(game.first_server, game.last_server + 1):
        firm, tastes = game.firms[index], _tastes_for(game, index)
        if firm.last_reward:
            tastes.rewards[firm.last_arm] += 1
            reweigh_arm(tastes.weights, tastes.bias, tastes.rewards, rules.externality, firm.last_arm)


@inline
def close_round(game: Game, rules: Rules, server: int) -> int:
    """Move on once the round's customers are served. `server` had the first; return who has the next."""
    if len(game.tastes) > 0:
        _spread_word(game, rules)
    game.round += 1
    if game.round == game.phase_end:
        if game.phase != COMPETITION:
            _open_phase(game, rules)
            server = game.first_server
    elif game.phase == COMPETITION:
        previous, server = server, choose_firm(game, rules, server)
        game.first_server = game.last_server = server
        game.end_of_game = max(game.end_of_game, (game.round - game.phase_start) * (server != previous))
    if game.round == game.next_trace:
        _trace(game, rules)
    return server


@outline
def _trace(game: Game, rules: Rules) -> None:
    trace, point, n_firms = game.trace[0], game.trace_points, len(game.firms)
    for index in range(n_firms):
        trace.reputation[point * n_firms + index] = reputation(game.firms[index])
        trace.won[point * n_firms + index] = game.firms[index].won
    trace.reward[point] = game.reward_before + game.reward
    trace.regret[point] = game.regret_before + game.regret
    game.trace_points += 1
    game.next_trace = min(game.round + rules.trace_every, rules.n_rounds)
