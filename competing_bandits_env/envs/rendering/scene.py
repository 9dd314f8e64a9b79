"""All that a rendering shows of one game."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.trace import traced_rounds
from competing_bandits_env.policy.games import Games

_MAX_POINTS = 4096
_MAX_SHOWN = 6
_PHASES = ("head start", "warm start", "competition")


def history_step(config: MarketConfig) -> int:
    """The `trace_every` for scenes. A long game is thinned, so that a frame's cost does not grow with it."""
    return -(-config.n_rounds // _MAX_POINTS)


@dataclass(frozen=True)
class Scene:
    config: MarketConfig
    round: int
    phase: str
    names: list[str]
    shown: list[int]  # the firms to give details of: all, or those with most customers
    means: NDArray[np.float64]  # (arms,)
    pulls: NDArray[np.int64]  # (firms, arms)
    beliefs: NDArray[np.float64]  # (firms, arms) posterior means
    spreads: NDArray[np.float64]  # (firms, arms) posterior standard deviations
    shares: NDArray[np.float64]  # (firms,) of the competition's customers so far
    reputation: NDArray[np.float64]  # (firms,)
    waiting: NDArray[np.bool_]  # (firms,) True for those that are yet to enter
    rounds: NDArray[np.int64]  # (points,)
    reputations: NDArray[np.float32]  # (points, firms)
    servers: NDArray[np.int64]  # (points,) who won most customers since the last point, or -1

    @property
    def title(self) -> str:
        return f"Round {self.round:,} of {self.config.n_rounds:,}: {self.phase}"


def take_scene(games: Games, slot: int = 0) -> Scene:
    config, firms, played = games.config_of(slot), games.firms, games.games["round"].item(slot)
    rounds = traced_rounds(config, history_step(config))
    points = np.searchsorted(rounds, played, "right")
    reputations, won = (
        games.games[name][slot].reshape(-1, config.n_firms)[:points]
        for name in ("trace_reputation", "trace_won")
    )
    gained = np.diff(won, axis=0, prepend=0)
    pulls, customers = (firms[name][slot].astype(np.int64) for name in ("pulls", "won"))
    beliefs = (firms["successes"][slot] + 1) / (pulls + 2)
    policies = [games.policies[strategy] for strategy in firms["strategy"][slot]]
    return Scene(
        config=config,
        round=played,
        phase=_PHASES[games.games["phase"][slot]],
        names=[f"firm_{i}" + (f" ({policy.label})" if policy else "") for i, policy in enumerate(policies)],
        shown=sorted(np.argsort(-customers, kind="stable")[:_MAX_SHOWN].tolist()),
        means=games.games["means"][slot],
        pulls=pulls,
        beliefs=beliefs,
        spreads=np.sqrt(beliefs * (1 - beliefs) / (pulls + 3)),
        shares=customers / max(customers.sum(), 1),
        reputation=games.reputations()[slot],
        waiting=~games.entered()[slot],
        rounds=rounds[:points],
        reputations=reputations,
        servers=np.where(gained.any(axis=1), gained.argmax(axis=1), -1),
    )
