"""Drift: after every round, each arm's mean is drawn again with a small chance.

In the table of rounds and arms, the gaps between redrawn cells are geometric. Drawing those gaps costs
nothing in the rounds in which no mean changes.
"""

import math

from competing_bandits_env.market.draws import below, bits_at, uniform
from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.rules import find_best_arm
from competing_bandits_env.market.state import DRIFT_KEY, Game
from competing_bandits_env.native.calls import call_for_float
from competing_bandits_env.native.compiler import inline


@inline
def _redraw_after(game: Game, cell: int) -> None:
    """Find the next cell to redraw. The draws that follow in the stream give its new mean."""
    game.means_stream.position = bits_at(bits_at(game.game_key, DRIFT_KEY), cell)
    gap = math.log(1.0 - uniform(game.means_stream)) / game.log_stay
    game.next_redraw = cell + 1 + int(min(gap, 2.0**61))


@hook
def redraw(game: Game) -> int:
    """Bring the means up to the coming round, and return the next round at which one changes."""
    n_arms, best_changes = game.n_arms, False
    if game.round == 0:
        _redraw_after(game, -1)
    while game.next_redraw < game.round * n_arms:
        arm = game.next_redraw - (game.round - 1) * n_arms
        if game.redraws_from_start:
            game.means[arm] = game.first_means[below(game.means_stream, n_arms)]
        else:
            game.means[arm] = call_for_float(game.draw_mean, (game.means_stream,))
        best_changes |= (arm == game.best_arm) | (game.means[arm] >= game.best_mean)
        _redraw_after(game, game.next_redraw)
    if best_changes:
        find_best_arm(game)
    return game.next_redraw // n_arms + 1
