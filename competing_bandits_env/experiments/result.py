"""What `simulate` returns."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.intervals import Interval, Span, interval
from competing_bandits_env.experiments.latex import latex_table
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.instances import widest_gap

if TYPE_CHECKING:
    import pandas as pd

#: What a result holds for the whole market, game by game.
MEASURES = ("end_of_game", "regret", "market_regret", "regret_before", "total_reward")
DETAILS = ("means", "pulls", "rewards")


def span_of(measure: str, config: MarketConfig) -> Span:
    """The least and the most that a measure can be in a market."""
    horizon, gap = config.horizon, widest_gap(config)
    return {
        "market_share": (float(config.n_firms == 1), 1.0),
        "end_of_game": (0, (horizon - 1) * (config.n_firms > 1)),
        "regret": (0, horizon * gap) if config.externality is None else (-horizon, horizon),
        "market_regret": (0, horizon * gap),
        "regret_before": (0, (config.head_start + config.warm_start * config.n_firms) * gap),
        "total_reward": (0, horizon),
    }[measure]


@dataclass(frozen=True, eq=False)
class Trajectories:
    """The course of each game, through all three phases.

    Attributes:
        rounds: (points,) Rounds played at each point.
        reputation: (games, points, firms) Each firm's reputation.
        share: (games, points, firms) Its share of the competition's customers so far; 0 before the first.
        reward: (games, points) All customers' rewards so far.
        market_regret: (games, points) Market regret so far.
    """

    rounds: NDArray[np.int64]
    game: NDArray[np.int64]
    reputation: NDArray[np.float32]
    share: NDArray[np.float32]
    reward: NDArray[np.int64]
    market_regret: NDArray[np.float64]
    oracle: Callable[[NDArray[np.int64]], Any] | None = field(default=None, repr=False)

    @functools.cached_property
    def regret(self) -> NDArray[np.float64]:
        """(games, points) The shortfall against the oracle so far."""
        if self.oracle is None:
            return self.market_regret
        return np.subtract(self.oracle(self.game).trajectories.reward, self.reward, dtype=np.float64)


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
        market_regret: (games,) The best mean less that of each customer's arm, summed over the competition.
        total_reward: (games,) Customers' rewards over the competition.
        regret_before: (games,) Market regret over the head start and the warm start.
        trajectories: Kept only on request.
        means: With `details`, (games, arms) the true means at the start.
        pulls: With `details`, (games, firms, arms) the customers that each firm gave each arm, in all phases.
        rewards: With `details`, (games, firms, arms) those customers' rewards.
    """

    config: MarketConfig
    labels: tuple[str, ...]
    seed: int
    game: NDArray[np.int64]
    market_share: NDArray[np.float64]
    end_of_game: NDArray[np.int64]
    market_regret: NDArray[np.float64]
    total_reward: NDArray[np.int64]
    regret_before: NDArray[np.float64]
    trajectories: Trajectories | None = None
    means: Any = None
    pulls: Any = None
    rewards: Any = None
    oracle: Callable[[NDArray[np.int64]], Any] | None = (
        None  # with externalities, plays these games as the oracle
    )

    @property
    def n_games(self) -> int:
        return len(self.game)

    @functools.cached_property
    def regret(self) -> NDArray[np.float64]:
        """(games,) Customers' shortfall over the competition, against every firm being the oracle.

        Without externalities that is the market regret. With them an arm pays only the customers who like it,
        so the oracle plays the same games, at the first use of this, and their rewards are compared.
        """
        if self.oracle is None or not self.n_games:
            return self.market_regret
        return np.subtract(self.oracle(self.game).total_reward, self.total_reward, dtype=np.float64)

    def interval(self, measure: str) -> Interval:
        """The `mean` of a measure such as `"market_share"`, with its 95% interval, `low` to `high`."""
        return interval(getattr(self, measure), span_of(measure, self.config))

    def select(self, games: Any) -> "Result":
        """The result for some of the games: a mask, a slice or a list of positions."""
        return _combined(lambda arrays: arrays[0][games], self)

    def followed_by(self, other: "Result") -> "Result":
        """The result for these games and then another run's, of the same firms in the same market."""
        return _combined(np.concatenate, self, other)

    def _rows(self, with_oracle: bool = True) -> dict[str, tuple[Interval, str]]:
        shares = zip(self.labels, zip(*self.interval("market_share"), strict=True), strict=True)
        rows = {
            f"market share, firm_{i} ({label})": (Interval(*own), ".3f")
            for i, (label, own) in enumerate(shares)
        }
        names = {"end_of_game": "end of game"}
        if self.oracle and with_oracle:
            names["regret"] = "regret against the oracle"
        names |= {"market_regret": "market regret", "regret_before": "market regret before competition"}
        names["total_reward"] = "total reward"
        return rows | {name: (self.interval(measure), ".1f") for measure, name in names.items()}

    def summary(self, with_oracle: bool = True) -> str:
        """Means over the games, with 95% intervals. `with_oracle=False` leaves out what needs more play."""
        if self.n_games == 0:
            return "No games."
        config = self.config
        instance = config.instance if isinstance(config.instance, str) else "custom means"
        rows = {name: value.text(style) for name, (value, style) in self._rows(with_oracle).items()}
        rows["end of game"] += f" (median {np.median(self.end_of_game):g})"
        width = max(map(len, rows))
        market = f"{instance}, {config.choice}, horizon {config.horizon:,}"
        title = f"{self.n_games:,} games, {market}, seed {self.seed}"
        lines = [f"  {name:<{width}}  {value}" for name, value in rows.items()]
        return "\n".join([f"{title}. Means with 95% intervals:", *lines])

    __repr__ = summary

    def to_latex(self, **options: Any) -> str:
        """The summary as a LaTeX table. `options`, such as `caption`, go to pandas."""
        return latex_table(
            {name: {"Mean, with 95% interval": cell} for name, cell in self._rows().items()}, **options
        )

    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns of `to_dataframe`, less the policy."""
        n_firms = len(self.labels)
        columns = {
            "game": self.game.repeat(n_firms),
            "firm": np.tile(np.arange(n_firms), self.n_games),
            "market_share": self.market_share.ravel(),
            **{name: getattr(self, name).repeat(n_firms) for name in MEASURES},
        }
        if self.means is not None:
            columns["best_mean"] = self.means.max(axis=1).repeat(n_firms)
            for name, rows in zip(
                DETAILS, (self.means.repeat(n_firms, 0), self.pulls, self.rewards), strict=True
            ):
                columns[name] = np.array(list(map(json.dumps, rows.reshape(-1, self.config.n_arms).tolist())))
        return columns

    def to_dataframe(self) -> "pd.DataFrame":
        """A tidy table with one row for each firm of each game. Any details are lists in JSON."""
        with needs_extra("studies"):
            import pandas as pd

        table = pd.DataFrame(self.columns())
        table.insert(2, "policy", np.tile(np.array(self.labels, object), self.n_games))
        return table


def _combined(combine: Callable[[list[Any]], Any], *records: Any) -> Any:
    """A copy of the first record, in which each array over games is made from those of all the records."""
    changes = {}
    for name in (each.name for each in fields(records[0]) if each.name != "rounds"):
        values = [getattr(record, name) for record in records]
        if isinstance(values[0], np.ndarray):
            changes[name] = combine(values)
        elif isinstance(values[0], Trajectories):
            changes[name] = _combined(combine, *values)
    return replace(records[0], **changes)
