"""Allocating the state of a batch of games."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from competing_bandits_env.market.beliefs import BELIEF_SIZE
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.externality import EXTRA_WEIGHTS, count_tastes
from competing_bandits_env.market.limits import check_size
from competing_bandits_env.market.state import OVER, Firm, Game, Report
from competing_bandits_env.market.trace import trace_points
from competing_bandits_env.native.table import Table, element_of


class Room(NamedTuple):
    """The length of each array of a game, and of each of its firms."""

    game: dict[str, int]
    firm: dict[str, int]

    @property
    def n_bytes(self) -> int:
        """For one game."""
        game, firm = (
            struct.dtype.itemsize + sum(element_of(struct, name).itemsize * n for name, n in lengths.items())
            for struct, lengths in zip((Game, Firm), self, strict=True)
        )
        return game + self.game["open"] * (firm + Report.dtype.itemsize + 16)


def room_for(
    config: MarketConfig, memory: int, observation: int, trace_every: int = 0, details: bool = False
) -> Room:
    """`memory` and `observation` are the most that any firm needs. An observation of 0 is never looked at."""
    arms, firms, points = config.n_arms, config.n_firms, trace_points(config, trace_every)
    believed = arms * bool(config.drift and observation)
    game = {
        **dict.fromkeys(("means", "first_means"), arms),
        **dict.fromkeys(("reputations", "open", "open_firms"), firms),
        **dict.fromkeys(("trace_reputation", "trace_won"), points * firms),
        **dict.fromkeys(("trace_reward", "trace_regret"), points),
        "memory": config.choice_rule.memory_size(config),
        "shared": config.n_rounds * bool(config.data_sharing),
        "taste_rewards": count_tastes(config) * arms,
        "taste_weights": count_tastes(config) * (arms + EXTRA_WEIGHTS),
    }
    firm = {
        **dict.fromkeys(("pulls", "successes"), arms),
        "window": min(config.window, config.n_rounds),
        "memory": memory,
        "observation": observation,
        "review_memory": config.reputation_rule.memory_size(config),
        "beliefs": believed * BELIEF_SIZE,
        "believed_at": believed,
        "uncounted": 2 * arms * details,
    }
    return Room(game, firm)


def largest(rooms: Iterable[Room]) -> Room:
    return Room(
        *({name: max(each[name] for each in side) for name in side[0]} for side in zip(*rooms, strict=True))
    )


def check_room(room: Room, config: MarketConfig, n_games: int) -> None:
    remedy = "Use fewer environments, firms or arms, or a shorter window."
    remedy += " Rendering adds to it." * bool(room.game["trace_reward"])
    remedy += " With data_sharing, each round adds two bytes." * bool(room.game["shared"])
    what = (
        f"{n_games:,} game(s) of {config.n_firms:,} firms, {config.n_arms:,} arms, window {config.window:,}"
    )
    check_size(what, n_games * room.n_bytes, remedy)


def new_tables(config: MarketConfig, n_games: int) -> tuple[Table, Table]:
    """Games and their firms, without room for any arrays. No game has started."""
    games, firms = Table(Game, n_games), Table(Firm, n_games, config.n_firms)
    games.link("firms", firms)
    games["status"][:], games["n_firms"][:], firms["n_arms"][:] = OVER, config.n_firms, config.n_arms
    return games, firms


def make_room(games: Table, firms: Table, room: Room) -> None:
    """Lengthen the arrays that are too short. Games under way go on."""
    games.grow(["memory"], **room.game)
    firms.grow(["memory", "window", "observation", "review_memory"], **room.firm)
    share_log(games, firms)


def share_log(games: Table, firms: Table) -> None:
    """Show each game's log to its firms. A copy of the tables needs this again."""
    firms["shared"][:] = games.rows["shared"][:, np.newaxis]
