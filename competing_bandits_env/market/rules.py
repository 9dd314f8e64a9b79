"""The course of a game: its start, its three phases and what happens in a round."""

import math

from competing_bandits_env.market.draws import bits_at, chance_at
from competing_bandits_env.market.reputation import add_to_window, window
from competing_bandits_env.market.state import (
    CHOICE_KEY,
    COMPETITION,
    FIRM_KEYS,
    HEAD_START,
    NEVER,
    NO_ARM,
    NOBODY,
    REVIEW_KEYS,
    REWARD_KEYS,
    WARM_START,
    Firm,
    Game,
    firm_of,
)
from competing_bandits_env.native.arrays import clear, copy_into
from competing_bandits_env.native.calls import call_at, call_for_float
from competing_bandits_env.native.compiler import inline, outline, unsigned

KEEPS = ("both", "data", "reputation")
_KEEPS_DATA, _KEEPS_REPUTATION = KEEPS.index("data"), KEEPS.index("reputation")


@outline
def open_market(game: Game) -> None:
    """Set up the first round of a game. Its record is zero but for the key, means and policies."""
    game.next_trace = min(game.trace_every, game.n_rounds) if game.trace else NEVER
    game.next_entry, game.next_drift = game.competition_start, 0 if game.redraw else NEVER
    game.choice_key, game.previous = bits_at(game.game_key, CHOICE_KEY), NOBODY
    copy_into(game.first_means, game.means)
    find_best_arm(game)
    for index in range(game.n_firms):
        firm = firm_of(game, index)
        firm.key, firm.action, firm.last_round_served = bits_at(game.game_key, FIRM_KEYS + index), NO_ARM, -2
        firm.reputation = game.reputations[index] = game.first_reputation
        _know_nothing(firm)
    if game.open_tastes:
        call_at(game.open_tastes, (game,))
    _begin_round(game)


@outline
def find_best_arm(game: Game) -> None:
    means, best, top = game.means, 0, game.means[0]
    for arm in range(len(means)):
        best, top = (arm, means[arm]) if means[arm] > top else (best, top)
    game.best_arm, game.best_mean = best, top


@inline
def _know_nothing(firm: Firm) -> None:
    firm.customers = firm.borrowed = firm.last_reward = 0
    firm.last_arm, firm.observed_customers = NO_ARM, NEVER
    for arm in range(len(firm.believed_at)):
        firm.believed_at[arm] = -1


@inline
def _forget(firm: Firm) -> None:
    """Erase all that a firm has counted."""
    for arm in range(firm.n_arms):
        if len(firm.uncounted):
            firm.uncounted[arm] += firm.pulls[arm]
            firm.uncounted[firm.n_arms + arm] += firm.successes[arm]
        firm.pulls[arm] = firm.successes[arm] = 0
    if not firm.keeps_memory:
        clear(firm.memory)
    _know_nothing(firm)


@inline
def _end_head_start(game: Game) -> None:
    firm = firm_of(game, game.incumbent)
    if game.incumbent_keeps == _KEEPS_DATA:
        firm.window_next = firm.window_fill = firm.window_sum = 0
        firm.reputation = game.reputations[game.incumbent] = game.first_reputation
        clear(firm.reviews)
        clear(firm.review_memory)
    elif game.incumbent_keeps == _KEEPS_REPUTATION:
        _forget(firm)


@outline
def _open_phase(game: Game) -> None:
    if 0 < game.round == game.head_start:
        _end_head_start(game)
    game.phase_start, game.keeps_above = game.round, -math.inf
    if game.round < game.head_start:
        game.phase, game.phase_end = HEAD_START, game.head_start
        game.first_server = game.last_server = game.incumbent
    elif game.round < game.competition_start:
        game.phase, game.phase_end = WARM_START, game.competition_start
        game.first_server, game.last_server = 0, game.n_firms - 1
    else:
        game.phase, game.phase_end, game.first_server = COMPETITION, game.n_rounds, NOBODY
        game.regret_before, game.regret = game.regret, 0.0
        for index in range(game.n_firms):
            game.reward_before += firm_of(game, index).total_reward
    game.together = game.asks_all or game.phase == WARM_START
    game.reward_key = bits_at(game.game_key, REWARD_KEYS + game.phase)


@inline
def _admit_firms(game: Game) -> None:
    game.n_open, game.next_entry, game.has_new_firm, game.keeps_above = 0, NEVER, 1, math.inf
    for index in range(game.n_firms):
        enters = game.competition_start + game.entry[index]
        game.open[index] = enters <= game.round
        if game.open[index]:
            game.open_firms[game.n_open] = index
            game.n_open += 1
        else:
            game.next_entry = min(game.next_entry, enters)


@inline
def serve_customer(game: Game, index: int, firm: Firm, arm: int) -> None:
    mean = game.means[unsigned(arm)]
    reward = chance_at(game.reward_key, (game.round - game.phase_start) * game.n_arms + arm, mean)
    if game.has_extras and game.likes:
        reward &= call_at(game.likes, (game, index, arm))
    firm.customers += 1
    firm.last_arm, firm.last_reward, firm.last_round_served = arm, reward, game.round
    firm.pulls[arm] += 1
    firm.successes[arm] += reward
    firm.won += game.phase == COMPETITION
    firm.total_reward += reward
    game.regret += game.best_mean - mean
    if game.has_extras:
        _review_with_extras(game, index, firm, reward)
    else:
        add_to_window(firm, reward, 1)
        firm.reputation = game.reputations[unsigned(index)] = window(firm)


@inline
def _review_with_extras(game: Game, index: int, firm: Firm, reward: int) -> None:
    count = 1
    if len(game.review_chances):
        key = bits_at(game.game_key, REVIEW_KEYS + game.phase)
        cell = (game.round - game.phase_start) * game.n_firms + index
        count = chance_at(key, cell, game.review_chances[unsigned(reward)])
    add_to_window(firm, reward, count)
    if not game.review:
        firm.reputation = game.reputations[unsigned(index)] = window(firm)
    elif count:
        firm.reputation = game.reputations[unsigned(index)] = call_for_float(game.review, (firm,))
    if firm.believes:
        call_at(game.believe, (firm, firm.last_arm, firm.last_reward))


@inline
def close_round(game: Game, server: int, firm: Firm) -> bool:
    """Move on, once the round's customers are served. Return True if `firm` has the next round too."""
    if game.has_extras:
        if game.spread_word:
            call_at(game.spread_word, (game,))
        if game.share and game.phase != WARM_START:
            call_at(game.share, (game, server))
    game.round += 1
    if game.round == game.next_event:
        _begin_round(game)
        return False
    return firm.reputation > game.keeps_above or _choose_firm(game) == server


@inline
def _choose_firm(game: Game) -> int:
    game.previous = previous = game.first_server
    game.first_server = game.last_server = server = call_at(game.choose, (game,))
    game.end_of_game = max(game.end_of_game, (game.round - game.phase_start) * (server != previous))
    return server


@outline
def _begin_round(game: Game) -> None:
    """Start a round at which more happens than a customer's choice."""
    if game.round == game.next_drift:
        game.next_drift = min(call_at(game.redraw, (game,)), NEVER)
    if game.round < game.n_rounds:
        if game.round == game.phase_end:
            _open_phase(game)
        if game.round == game.next_entry:
            _admit_firms(game)
        if game.first_server == NOBODY or not game.reputations[game.first_server] > game.keeps_above:
            _choose_firm(game)
        game.has_new_firm = 0
    if game.round == game.next_trace:
        game.next_trace = call_at(game.trace, (game,))
    game.next_event = min(min(game.phase_end, game.next_entry), min(game.next_drift, game.next_trace))
