"""Externality arrivals: arm a is liked with chance (theta_a + S_a)^alpha over the sum for all arms.

`weights` has n_arms + 2 entries: each arm's term, divided by scale^alpha so that no alpha overflows,
then the scale and the terms' total. `rewards` is S and `bias` is theta. A game has such a *taste* for the
whole market, or one for each firm.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.draws import bits_at, uniform_at
from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.state import LIKING_KEYS, Game, firm_of
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, outline

Floats = NDArray[np.float64]
Counts = NDArray[Any]

SCOPES = ("market", "firm")
EXTRA_WEIGHTS = 2
_SCALE, _TOTAL = -2, -1


@inline
def liking_chance(weights: Floats, arm: int) -> float:
    return weights[arm] / weights[_TOTAL]


@inline
def _power(base: float, alpha: float) -> float:
    return base if alpha == 1.0 else base**alpha


@outline
def weigh_all_arms(weights: Floats, bias: Floats, rewards: Counts, alpha: float) -> None:
    weights[_SCALE] = weights[_TOTAL] = 0.0
    for arm in range(len(rewards)):
        weights[_SCALE] = max(weights[_SCALE], bias[arm] + rewards[arm])
    for arm in range(len(rewards)):
        weights[arm] = _power((bias[arm] + rewards[arm]) / weights[_SCALE], alpha)
        weights[_TOTAL] += weights[arm]


@inline
def reweigh_arm(weights: Floats, bias: Floats, rewards: Counts, alpha: float, arm: int) -> None:
    """Bring the weights up to date after `rewards[arm]` has grown."""
    weight = _power((bias[arm] + rewards[arm]) / weights[_SCALE], alpha)
    if weight < 1e100:
        weights[_TOTAL] += weight - weights[arm]
        weights[arm] = weight
    else:
        weigh_all_arms(weights, bias, rewards, alpha)


def count_tastes(config: Any) -> int:
    if config.externality is None:
        return 0
    return config.n_firms if config.externality_scope == "firm" else 1


@inline
def _taste(game: Game, firm: int) -> tuple[Floats, Counts]:
    which, size = min(firm, game.n_tastes - 1), game.n_arms + EXTRA_WEIGHTS
    return part(game.taste_weights, which * size, size), part(
        game.taste_rewards, which * game.n_arms, game.n_arms
    )


@hook
def open_tastes(game: Game) -> int:
    for which in range(game.n_tastes):
        weights, rewards = _taste(game, which)
        weigh_all_arms(weights, game.bias, rewards, game.externality)
    return 0


@hook
def likes(game: Game, firm: int, arm: int) -> int:
    cell = (game.round - game.phase_start) * game.n_arms + arm
    key = bits_at(game.game_key, LIKING_KEYS + game.phase)
    return uniform_at(key, cell) < liking_chance(_taste(game, firm)[0], arm)


@hook
def spread_word(game: Game) -> int:
    """Let this round's rewards make their arms more popular, from the next round on."""
    for index in range(game.first_server, game.last_server + 1):
        firm = firm_of(game, index)
        if firm.last_reward:
            (weights, rewards), arm = _taste(game, index), firm.last_arm
            rewards[arm] += 1
            reweigh_arm(weights, game.bias, rewards, game.externality, arm)
    return 0
