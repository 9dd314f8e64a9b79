"""Allocating the state of a batch of games."""

import numpy as np

from competing_bandits_env.market.config import CHOICES, KEEPS, MarketConfig
from competing_bandits_env.market.externality import EXTRA_WEIGHTS
from competing_bandits_env.market.instances import LISTED, instance_code
from competing_bandits_env.market.limits import check_size
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import OVER, Batch, Firm, Game, Report, Tastes, Trace
from competing_bandits_env.native.table import Table

# Arm-steps that one compiled call may play. Ctrl-C is noticed between calls.
_WORK_PER_CALL = 2**19


def _n_tastes(config: MarketConfig) -> int:
    if config.externality is None:
        return 0
    return config.n_firms if config.externality_scope == "firm" else 1


def _window_length(config: MarketConfig) -> int:
    return min(config.window, config.n_rounds)


def trace_points(config: MarketConfig, every: int) -> int:
    return -(-config.n_rounds // every) if every else 0


def traced_rounds(config: MarketConfig, every: int) -> np.ndarray:
    """Rounds played at each point of a trajectory. The last point is the end of the game."""
    return np.arange(every, config.n_rounds + every, every).clip(max=config.n_rounds)


def trace_bytes(config: MarketConfig, every: int) -> int:
    """The memory that one game's trajectory takes."""
    return trace_points(config, every) * 8 * (config.n_firms + 2)


def game_bytes(config: MarketConfig, observation: str, memory_size: int) -> int:
    """The memory that one game's state takes."""
    arms = 8 * config.n_arms
    firm = Firm.dtype.itemsize + 2 * arms + 8 * (memory_size + 3) + _window_length(config)
    firm += 4 * observation_size(config, observation) + Report.dtype.itemsize
    tastes = Tastes.dtype.itemsize + 2 * arms + 8 * EXTRA_WEIGHTS
    return Game.dtype.itemsize + arms + config.n_firms * firm + _n_tastes(config) * tastes


def _allocate_firms(config: MarketConfig, observation: str, memory_size: int, *shape: int) -> Table:
    firms = Table(Firm, *shape)
    firms.allocate(
        pulls=config.n_arms,
        successes=config.n_arms,
        memory=memory_size,
        observation=observation_size(config, observation),
        window=_window_length(config),
    )
    firms["n_arms"][:] = config.n_arms
    firms["horizon"][:] = config.horizon
    return firms


def allocate_batch(
    config: MarketConfig, n_games: int, n_learners: int, observation: str, memory_size: int, trace_every: int
) -> tuple[Table, ...]:
    """The batch, its games, and their firms, tastes and traces. No game has started."""
    check_size(
        f"{n_games:,} game(s) of {config.n_firms:,} firms, {config.n_arms:,} arms, window {config.window:,}",
        n_games * (game_bytes(config, observation, memory_size) + trace_bytes(config, trace_every)),
        "Use fewer environments, firms or arms, or a shorter window."
        + (" Rendering adds to it." if trace_every else ""),
    )
    firms = _allocate_firms(config, observation, memory_size, n_games, config.n_firms)
    tastes = Table(Tastes, n_games, _n_tastes(config))
    tastes.allocate(rewards=config.n_arms, weights=config.n_arms + EXTRA_WEIGHTS)
    tastes.link("bias", np.full(config.n_arms, config.externality_bias, np.float64))

    points = trace_points(config, trace_every)
    traces = Table(Trace, n_games, 1 if trace_every else 0)
    traces.allocate(
        reputation=points * config.n_firms, won=points * config.n_firms, reward=points, regret=points
    )

    games = Table(Game, n_games)
    games.link("trace", traces)
    games.link("firms", firms)
    games.link("tastes", tastes)
    games.allocate(means=config.n_arms, appeal=config.n_firms)
    games["status"][:] = OVER
    if instance_code(config.instance) == LISTED:
        games["means"][:] = config.instance

    batch = Table(Batch, 1)
    batch.link("games", games)
    batch.allocate(actions=n_games * n_learners, asked=n_games * config.n_firms, reports=n_games * n_learners)
    batch["n_learners"][:] = n_learners
    batch["budget"][:] = _WORK_PER_CALL // max(config.n_arms, config.n_firms, 8) + 2 * n_games
    for name, value in _rules(config).items():
        batch["rules"][name] = value
    batch["rules"]["trace_every"] = trace_every
    return batch, games, firms, tastes, traces


def _rules(config: MarketConfig) -> dict[str, float]:
    return {
        "n_arms": config.n_arms,
        "window": config.window,
        "head_start": config.head_start,
        "competition_start": config.head_start + config.warm_start,
        "n_rounds": config.n_rounds,
        "last_round": config.n_rounds,
        "instance": instance_code(config.instance),
        "choice": CHOICES.index(config.choice),
        "choice_epsilon": config.choice_epsilon or 0.0,
        "choice_temperature": config.choice_temperature or 0.0,
        "incumbent": config.incumbent,
        "incumbent_keeps": KEEPS.index(config.incumbent_keeps),
        "externality": config.externality or 0.0,
        "private_size": observation_size(config),
    }
