"""Keeping the course of a game."""

import numpy as np

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.state import Game, firm_of


def trace_points(config: MarketConfig, every: int) -> int:
    return -(-config.n_rounds // every) if every else 0


def traced_rounds(config: MarketConfig, every: int) -> np.ndarray:
    """Rounds played at each point of a trajectory. The last point is the end of the game."""
    return np.arange(every, config.n_rounds + every, every).clip(max=config.n_rounds)


def trace_bytes(config: MarketConfig, every: int) -> int:
    """The memory that one game's trajectory takes."""
    return trace_points(config, every) * 8 * (config.n_firms + 2)


@hook
def trace(game: Game) -> int:
    """Record a point, and return the round of the next."""
    point, reward = (game.round - 1) // game.trace_every, 0
    for index in range(game.n_firms):
        firm = firm_of(game, index)
        game.trace_reputation[point * game.n_firms + index] = firm.reputation
        game.trace_won[point * game.n_firms + index] = firm.won
        reward += firm.total_reward
    game.trace_reward[point], game.trace_regret[point] = reward, game.regret_before + game.regret
    return min(game.round + game.trace_every, game.n_rounds)
