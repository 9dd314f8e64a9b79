"""The course of a game: its start, its three phases and what happens in a round."""

import math

from competing_bandits_env.market.draws import bits_at, chance_at
from competing_bandits_env.market.reputation import add_to_window, window
from competing_bandits_env.market.state import (
    CHOICE_KEY,
    COMPETITION,
    FIRM_KEYS,
    HEAD_START,
    LIKING_KEYS,
    NEVER,
    NO_ARM,
    NOBODY,
    REVIEW_KEYS,
    REWARD_KEYS,
    SHARING_KEYS,
    WARM_START,
    Firm,
    Game,
    Rules,
)
from competing_bandits_env.native.compiler import inline, outline, unsigned
from competing_bandits_env.native.structs import call_at, call_for_float, clear, copy_into, with_length

KEEPS = ("both", "data", "reputation")
_KEEPS_DATA, _KEEPS_REPUTATION = KEEPS.index("data"), KEEPS.index("reputation")


@outline
def open_market(game: Game, rules: Rules) -> None:
    """Set up the first round of a game whose key, first means and policies are in place."""
    game.round = game.end_of_game = game.reward_before = game.trace_points = game.busy = game.phase_end = 0
    game.regret = game.regret_before = 0.0
    game.next_trace = min(rules.trace_every, rules.n_rounds) if rules.trace else NEVER
    game.next_entry, game.next_drift = rules.competition_start, 0 if rules.redraw else NEVER
    game.choice_key, game.previous = bits_at(game.key, CHOICE_KEY), NOBODY
    game.params, game.loyalty = rules.choice_params, rules.loyalty
    game.memory = with_length(game.memory, rules.choice_memory)
    clear(game.memory)
    copy_into(game.means, game.first_means)
    find_best_arm(game)
    for index in range(game.n_firms):
        firm = game.firms[index]
        firm.window = with_length(firm.window, min(rules.window, rules.n_rounds))
        firm.review_memory = with_length(firm.review_memory, rules.review_memory)
        firm.review_params, firm.horizon = rules.review_params, rules.horizon
        _forget(firm)
        clear(firm.memory)
        clear(firm.uncounted)
        _clear_reputation(game, rules, index)
        firm.key, firm.action, firm.last_round_served = bits_at(game.key, FIRM_KEYS + index), NO_ARM, -2
        firm.won = firm.total_reward = firm.paid = firm.busy = 0
    if rules.open_tastes:
        call_at(rules.open_tastes, (game, rules))
    _begin_round(game, rules)


@outline
def find_best_arm(game: Game) -> None:
    means, best, top = game.means, 0, game.means[0]
    for arm in range(len(means)):
        best, top = (arm, means[arm]) if means[arm] > top else (best, top)
    game.best_arm, game.best_mean = best, top
    for index in range(game.n_firms):
        game.firms[index].best_arm = game.best_arm if game.firms[index].told_best_arm else NO_ARM


@outline
def _forget(firm: Firm) -> None:
    """Erase all that a firm has counted."""
    firm.customers = firm.borrowed = firm.last_reward = 0
    firm.last_arm, firm.observed_customers = NO_ARM, -2
    for arm in range(len(firm.uncounted) // 2):
        firm.uncounted[arm] += firm.pulls[arm]
        firm.uncounted[firm.n_arms + arm] += firm.successes[arm]
    clear(firm.pulls)
    clear(firm.successes)
    for arm in range(len(firm.believed_at)):
        firm.believed_at[arm] = -1


@outline
def _clear_reputation(game: Game, rules: Rules, index: int) -> None:
    firm = game.firms[index]
    firm.window_next = firm.window_fill = firm.window_sum = 0
    firm.reputation = game.reputations[index] = rules.first_reputation
    clear(firm.review_memory)


@outline
def _open_phase(game: Game, rules: Rules) -> None:
    if 0 < game.round == rules.head_start:
        incumbent = game.firms[rules.incumbent]
        if rules.incumbent_keeps == _KEEPS_DATA:
            _clear_reputation(game, rules, rules.incumbent)
        elif rules.incumbent_keeps == _KEEPS_REPUTATION:
            _forget(incumbent)
            if not incumbent.keeps_memory:
                clear(incumbent.memory)
    game.phase_start, game.keeps_above = game.round, -math.inf
    if game.round < rules.head_start:
        game.phase, game.phase_end = HEAD_START, rules.head_start
        game.first_server = game.last_server = rules.incumbent
    elif game.round < rules.competition_start:
        game.phase, game.phase_end = WARM_START, rules.competition_start
        game.first_server, game.last_server = 0, game.n_firms - 1
    else:
        game.phase, game.phase_end, game.first_server = COMPETITION, rules.n_rounds, NOBODY
        game.regret_before, game.regret = game.regret, 0.0
    game.together = game.asks_all or game.phase == WARM_START
    for index in range(game.n_firms):
        game.firms[index].phase = game.phase
        game.reward_before += game.firms[index].total_reward * (game.phase == COMPETITION)
    game.reward_key = bits_at(game.key, REWARD_KEYS + game.phase)
    game.liking_key = bits_at(game.key, LIKING_KEYS + game.phase)
    game.review_key = bits_at(game.key, REVIEW_KEYS + game.phase)
    game.sharing_key = bits_at(game.key, SHARING_KEYS + game.phase)


@inline
def _admit_firms(game: Game, rules: Rules) -> None:
    game.n_open, game.next_entry, game.has_new_firm, game.keeps_above = 0, NEVER, 1, math.inf
    for index in range(game.n_firms):
        enters = rules.competition_start + rules.entry[index]
        game.open[index] = enters <= game.round
        if game.open[index]:
            game.open_firms[game.n_open] = index
            game.n_open += 1
        else:
            game.next_entry = min(game.next_entry, enters)


@inline
def serve_customer(game: Game, rules: Rules, index: int, firm: Firm, arm: int) -> None:
    mean = game.means[unsigned(arm)]
    reward = chance_at(game.reward_key, (game.round - game.phase_start) * rules.n_arms + arm, mean)
    if rules.has_extras and rules.likes:
        reward &= call_at(rules.likes, (game, rules, index, arm))
    firm.customers += 1
    firm.last_arm, firm.last_reward, firm.last_round_served = arm, reward, game.round
    firm.pulls[unsigned(arm)] += 1
    firm.successes[unsigned(arm)] += reward
    firm.won += game.phase == COMPETITION
    firm.total_reward += reward
    game.regret += game.best_mean - mean
    if rules.has_extras:
        _review_with_extras(game, rules, index, firm, reward)
    else:
        add_to_window(firm, reward, 1)
        firm.reputation = game.reputations[unsigned(index)] = window(firm)


@inline
def _review_with_extras(game: Game, rules: Rules, index: int, firm: Firm, reward: int) -> None:
    count = 1
    if len(rules.review_chances):
        cell = (game.round - game.phase_start) * game.n_firms + index
        count = chance_at(game.review_key, cell, rules.review_chances[unsigned(reward)])
    add_to_window(firm, reward, count)
    if not rules.review:
        firm.reputation = game.reputations[unsigned(index)] = window(firm)
    elif count:
        firm.reputation = game.reputations[unsigned(index)] = call_for_float(rules.review, (firm,))
    if firm.believes:
        call_at(rules.believe, (game, rules, index, firm.last_arm, firm.last_reward))


@inline
def close_round(game: Game, rules: Rules, server: int, firm: Firm) -> bool:
    """Move on, once the round's customers are served. Return True if `firm` has the next round too."""
    if rules.has_extras:
        if rules.spread_word:
            call_at(rules.spread_word, (game, rules))
        if rules.share and game.phase != WARM_START:
            call_at(rules.share, (game, rules, server))
    game.round += 1
    if game.round == game.next_event:
        _begin_round(game, rules)
        return False
    return firm.reputation > game.keeps_above or _choose_firm(game, rules) == server


@inline
def _choose_firm(game: Game, rules: Rules) -> int:
    game.previous = previous = game.first_server
    game.first_server = game.last_server = server = call_at(rules.choose, (game,))
    game.end_of_game = max(game.end_of_game, (game.round - game.phase_start) * (server != previous))
    return server


@outline
def _begin_round(game: Game, rules: Rules) -> None:
    """Start a round at which more happens than a customer's choice."""
    if game.round == game.next_drift:
        game.next_drift = call_at(rules.redraw, (game, rules))
    if game.round < rules.n_rounds:
        if game.round == game.phase_end:
            _open_phase(game, rules)
        if game.round == game.next_entry:
            _admit_firms(game, rules)
        if game.first_server == NOBODY or not game.firms[game.first_server].reputation > game.keeps_above:
            _choose_firm(game, rules)
        game.has_new_firm = 0
    if game.round == game.next_trace:
        game.next_trace = call_at(rules.trace, (game, rules))
    game.next_event = min(game.phase_end, game.next_entry, game.next_drift, game.next_trace)
