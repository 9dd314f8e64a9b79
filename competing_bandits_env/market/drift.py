"""Drift: after every round, each arm's mean is drawn again with a small chance.

In the table of rounds and arms, the gaps between redrawn cells are geometric. Drawing those gaps costs
nothing in the rounds in which no mean changes.
"""

import math

from competing_bandits_env.market.draws import below, bits_at, uniform
from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.rules import find_best_arm
from competing_bandits_env.market.state import DRIFT_KEY, NEVER, Game, Rules
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.native.structs import call_for_float


@inline
def _redraw_after(game: Game, rules: Rules, cell: int) -> None:
    """Find the next cell to redraw. The draws that follow in the stream give its new mean."""
    game.stream.position = bits_at(bits_at(game.key, DRIFT_KEY), cell)
    game.next_redraw = cell + 1 + int(min(math.log(1.0 - uniform(game.stream)) / rules.log_stay, NEVER / 2))


@hook
def redraw(game: Game, rules: Rules) -> int:
    """Bring the means up to the coming round, and return the next round at which one changes."""
    n_arms, best_changes = rules.n_arms, False
    if game.round == 0:
        _redraw_after(game, rules, -1)
    while game.next_redraw < game.round * n_arms:
        arm = game.next_redraw - (game.round - 1) * n_arms
        if rules.redraws_from_start:
            game.means[arm] = game.first_means[below(game.stream, n_arms)]
        else:
            game.means[arm] = call_for_float(rules.draw_mean, (game.stream,))
        best_changes |= (arm == game.best_arm) | (game.means[arm] >= game.best_mean)
        _redraw_after(game, rules, game.next_redraw)
    if best_changes:
        find_best_arm(game)
    return game.next_redraw // n_arms + 1
