"""Where a game's means come from."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import INSTANCES, Instance, MarketConfig, check_means
from competing_bandits_env.market.draws import below, beta, uniform
from competing_bandits_env.market.state import Game
from competing_bandits_env.native.compiler import outline

HEAVY_TAIL, UNIFORM, NEEDLE, LISTED, CALLABLE = range(5)


def instance_code(instance: Instance) -> int:
    if isinstance(instance, str):
        return INSTANCES.index(instance)
    return CALLABLE if callable(instance) else LISTED


@outline
def draw_means(game: Game, instance: int) -> None:
    """Draw a named instance. Other means are written by Python."""
    means = game.means
    for arm in range(len(means)):
        if instance == HEAVY_TAIL:
            means[arm] = beta(game.stream, 0.6, 0.6)
        elif instance == UNIFORM:
            means[arm] = 0.25 + 0.5 * uniform(game.stream)
        elif instance == NEEDLE:
            means[arm] = 0.5
    if instance == NEEDLE:
        means[below(game.stream, len(means))] = 0.7


def check_instance_repeats(instance: Callable[[np.random.Generator, int], ArrayLike], n_arms: int) -> None:
    if not np.array_equal(call_instance(instance, 0, n_arms), call_instance(instance, 0, n_arms)):
        raise ValueError(
            "instance(rng, n_arms) gave different means for the same rng, so a seed would not fix the games. "
            "It must draw from rng, not from np.random, and keep no state."
        )


def call_instance(
    instance: Callable[[np.random.Generator, int], ArrayLike], key: int, n_arms: int
) -> NDArray[np.float64]:
    means = check_means("instance(rng, n_arms)", instance(np.random.default_rng(key), n_arms))
    if len(means) != n_arms:
        raise refusal("instance(rng, n_arms)", means, f"a list of n_arms = {n_arms} means")
    return np.array(means)


def widest_gap(config: MarketConfig) -> float:
    """The most by which two arms' means can differ."""
    if isinstance(config.instance, tuple):
        return max(config.instance) - min(config.instance)
    return {UNIFORM: 0.5, NEEDLE: 0.2}.get(instance_code(config.instance), 1.0) * (config.n_arms > 1)
