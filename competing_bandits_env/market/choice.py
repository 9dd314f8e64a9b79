"""How a customer picks a firm.

Only the firm that served the last customer can have a new reputation, so the rules keep what they know
about the others from round to round.
"""

import math

from competing_bandits_env.market.draws import below_at, uniform_at
from competing_bandits_env.market.reputation import reputation, reputation_lead
from competing_bandits_env.market.state import Game, Rules
from competing_bandits_env.native.compiler import inline, outline

HARDMAX, HARDMAX_RANDOM, SOFTMAX = range(3)
NOBODY = -1


@inline
def choose_firm(game: Game, rules: Rules, previous: int) -> int:
    """The firm that this round's customer picks. `previous` served the last one, or is NOBODY."""
    draw = 2 * (game.round - rules.competition_start)
    if rules.choice == SOFTMAX:
        return _softmax(game, rules.choice_temperature, previous, uniform_at(game.choice_key, draw))
    firms = game.firms
    if previous != game.leader:
        game.leader = NOBODY
    if rules.choice == HARDMAX_RANDOM and uniform_at(game.choice_key, draw + 1) < rules.choice_epsilon:
        game.leader = NOBODY
        return below_at(game.choice_key, draw, len(firms))
    if game.leader != NOBODY and reputation_lead(firms[game.leader], firms[game.runner_up]) > 0:
        return game.leader
    if len(firms) == 1:
        return 0
    return _hardmax(game, uniform_at(game.choice_key, draw))


@inline
def _hardmax(game: Game, draw: float) -> int:
    firms = game.firms
    best, second, n_tied = 0, 1, 1
    for index in range(1, len(firms)):
        lead = reputation_lead(firms[index], firms[best])
        if lead > 0:
            best, second, n_tied = index, best, 1
        elif lead == 0:
            n_tied += 1
        elif reputation_lead(firms[index], firms[second]) > 0:
            second = index
    if n_tied == 1:
        game.leader, game.runner_up = best, second
        return best
    game.leader = NOBODY
    chosen = best
    for _ in range(int(draw * n_tied)):
        chosen += 1
        while reputation_lead(firms[chosen], firms[best]) != 0:
            chosen += 1
    return chosen


@outline
def _softmax(game: Game, temperature: float, previous: int, draw: float) -> int:
    firms, appeal = game.firms, game.appeal
    total = 0.0
    if previous != NOBODY:
        appeal[previous] = math.exp((reputation(firms[previous]) - game.appeal_origin) / temperature)
        for index in range(len(firms)):
            total += appeal[index]
    if not 1e-100 < total < 1e100:
        game.appeal_origin = total = 0.0
        for index in range(len(firms)):
            game.appeal_origin = max(game.appeal_origin, reputation(firms[index]))
        for index in range(len(firms)):
            appeal[index] = math.exp((reputation(firms[index]) - game.appeal_origin) / temperature)
            total += appeal[index]
    chosen, covered = 0, 0.0
    for index in range(len(firms) - 1):
        covered += appeal[index]
        chosen += covered <= draw * total
    return chosen
