"""What `simulate` returns."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import MarketConfig

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Trajectories:
    """The course of each game, through all three phases.

    Attributes:
        rounds: (points,) Rounds played at each point.
        reputation: (games, points, firms) Each firm's reputation.
        share: (games, points, firms) Its share of the competition's customers so far; 0 before the first.
        reward: (games, points) All customers' rewards so far.
        regret: (games, points) Market regret so far.
    """

    rounds: NDArray[np.int64]
    reputation: NDArray[np.float32]
    share: NDArray[np.float32]
    reward: NDArray[np.int64]
    regret: NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of every game of a simulation. Printing it gives means with 95% intervals.

    Attributes:
        config: The market.
        labels: Each firm's policy.
        seed: The seed.
        game: (games,) Each game's index under the seed.
        market_share: (games, firms) Share of the competition's customers.
        end_of_game: (games,) The last competition round, from 0, whose firm differs from the round before.
        regret: (games,) Market regret over the competition.
        total_reward: (games,) Customers' rewards over the competition.
        regret_before: (games,) Market regret over the head start and the warm start.
        trajectories: Kept only on request.
    """

    config: MarketConfig
    labels: tuple[str, ...]
    seed: int
    game: NDArray[np.int64]
    market_share: NDArray[np.float64]
    end_of_game: NDArray[np.int64]
    regret: NDArray[np.float64]
    total_reward: NDArray[np.int64]
    regret_before: NDArray[np.float64]
    trajectories: Trajectories | None = None

    @property
    def n_games(self) -> int:
        return len(self.game)

    def select(self, games: Any) -> "Result":
        """The result for some of the games: a mask, a slice or a list of positions."""

        def rows(record: Any) -> dict[str, Any]:
            values = {
                field.name: getattr(record, field.name) for field in fields(record) if field.name != "rounds"
            }
            return {name: value[games] for name, value in values.items() if isinstance(value, np.ndarray)}

        kept = self.trajectories and replace(self.trajectories, **rows(self.trajectories))
        return replace(self, trajectories=kept, **rows(self))

    def summary(self) -> str:
        """Means over the games, with 95% intervals."""
        if self.n_games == 0:
            return "No games."
        config = self.config
        instance = config.instance if isinstance(config.instance, str) else "custom means"
        rows = {
            f"market share, firm_{firm} ({label})": _interval(self.market_share[:, firm], 3)
            for firm, label in enumerate(self.labels)
        }
        rows["end of game"] = f"{_interval(self.end_of_game, 1)} (median {np.median(self.end_of_game):g})"
        rows["market regret"] = _interval(self.regret, 1)
        rows["regret before competition"] = _interval(self.regret_before, 1)
        rows["total reward"] = _interval(self.total_reward, 1)
        width = max(map(len, rows))
        market = f"{instance}, {config.choice}, horizon {config.horizon:,}"
        title = f"{self.n_games:,} games, {market}, seed {self.seed}"
        lines = [f"  {name:<{width}}  {value}" for name, value in rows.items()]
        return "\n".join([f"{title}. Means with 95% intervals:", *lines])

    __repr__ = summary

    def to_dataframe(self) -> "pd.DataFrame":
        """A tidy table with one row for each firm of each game."""
        with needs_extra("studies"):
            import pandas as pd

        n_firms = len(self.labels)
        per_game = ("end_of_game", "regret", "regret_before", "total_reward")
        return pd.DataFrame(
            {
                "game": self.game.repeat(n_firms),
                "firm": np.tile(np.arange(n_firms), self.n_games),
                "policy": np.tile(np.array(self.labels, object), self.n_games),
                "market_share": self.market_share.ravel(),
                **{name: getattr(self, name).repeat(n_firms) for name in per_game},
            }
        )


def _interval(samples: NDArray[Any], digits: int) -> str:
    mean, half_width = mean_interval(samples)
    return f"{mean:.{digits}f}" + (f" +- {half_width:.{digits}f}" if len(samples) > 1 else "")
