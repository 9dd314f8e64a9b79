"""How a customer picks a firm. Each rule takes the game, and returns an open firm.

Only the firm that served the last customer can have a new reputation, so the rules keep what they know
about the others from round to round.
"""

import math

from competing_bandits_env.market.catalogue import Catalogue, Option
from competing_bandits_env.market.draws import below_at, chance_at, uniform_at
from competing_bandits_env.market.softmax import ALL, softmax_of
from competing_bandits_env.market.state import NOBODY, Game
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, outline, unsigned

CHOICE_RULES = Catalogue("choice", Game)
# With loyalty, 0.7 + 0.1 must tie with 0.8. Two different windows' means lie at least 1e-12 apart.
_ROUNDING = 1e-14


@inline
def draw_index(game: Game) -> int:
    """Where this customer's two draws start, under the game's choice key."""
    return 2 * (game.round - game.phase_start)


@inline
def standing(game: Game, firm: int) -> float:
    return game.reputations[unsigned(firm)] + game.loyalty * (firm == game.previous)


# The memory of both kinds of hardmax: how many firms were best for the last customer, or 0 if that one chose
# at random; the reputation above which the chosen firm will be the only best; and the list of those firms.
_N_BEST, _KEEPS_ABOVE, _BEST = range(3)


@inline
def _one_of_the_best(game: Game) -> int:
    count = int(game.choice_memory[_N_BEST])
    place = 0 if count == 1 else int(uniform_at(game.choice_key, draw_index(game)) * count)
    return int(game.choice_memory[unsigned(_BEST + place)])


@outline
def _best_firm(game: Game) -> int:
    """A firm with the best standing."""
    memory, firms = game.choice_memory, game.open_firms
    tie_may_hold = memory[_N_BEST] > 1 and not (game.has_new_firm or game.loyalty)
    if tie_may_hold and game.reputations[unsigned(game.previous)] == memory[_KEEPS_ABOVE]:
        return _one_of_the_best(game)
    slack, top, count = _ROUNDING * (game.loyalty != 0), -math.inf, 0
    for place in range(game.n_open):
        top = max(top, standing(game, firms[place]))
    for place in range(game.n_open):
        memory[unsigned(_BEST + count)] = firms[place]
        count += standing(game, firms[place]) >= top - slack
    memory[_N_BEST] = count
    chosen, others = _one_of_the_best(game), -math.inf
    for place in range(game.n_open):
        others = max(
            others, -math.inf if firms[place] == chosen else game.reputations[unsigned(firms[place])]
        )
    memory[_KEEPS_ABOVE] = others - game.loyalty + 2 * slack
    return chosen


@CHOICE_RULES.add(memory=lambda config: _BEST + config.n_firms)
def hardmax(game: Game) -> int:
    """The best reputation, with ties broken uniformly."""
    chosen = _best_firm(game)
    game.keeps_above = game.choice_memory[_KEEPS_ABOVE]
    return chosen


@CHOICE_RULES.add(
    epsilon=Option(0.1, high=1, setting="choice_epsilon"), memory=lambda config: _BEST + config.n_firms
)
def hardmax_random(game: Game) -> int:
    """A uniform firm with chance `epsilon`, and otherwise as under hardmax."""
    memory = game.choice_memory
    if chance_at(game.choice_key, draw_index(game) + 1, game.choice_params[0]):
        place, memory[_N_BEST] = below_at(game.choice_key, draw_index(game), game.n_open), 0.0
        return place if game.n_open == game.n_firms else game.open_firms[place]
    was_best = memory[_N_BEST] and not game.has_new_firm
    if was_best and game.reputations[unsigned(game.previous)] > memory[_KEEPS_ABOVE]:
        return game.previous
    return _best_firm(game)


@inline
def _appeal(game: Game, firm: int) -> float:
    return standing(game, firm) if game.open[unsigned(firm)] else -math.inf


_weigh, _draw = softmax_of(_appeal)
_FAVOURED, _WEIGHTS = range(2)  # softmax's memory. The favoured firm's weight includes `loyalty`


@CHOICE_RULES.add(
    temperature=Option(0.05, strict=True, setting="choice_temperature"),
    memory=lambda config: _WEIGHTS + 1 + config.n_firms,
)
def softmax(game: Game) -> int:
    """A firm with chance proportional to exp(reputation / `temperature`)."""
    memory, temperature = game.choice_memory, game.choice_params[0]
    weights = part(memory, _WEIGHTS, game.open_firms[game.n_open - 1] + 2)  # up to the last open firm
    changed = ALL if game.previous == NOBODY or game.has_new_firm else game.previous
    if changed != ALL and game.loyalty and memory[_FAVOURED] >= 0:
        _weigh(game, weights, temperature, int(memory[_FAVOURED]))
    memory[_FAVOURED] = game.previous
    return _draw(game, weights, temperature, changed, uniform_at(game.choice_key, draw_index(game)))
