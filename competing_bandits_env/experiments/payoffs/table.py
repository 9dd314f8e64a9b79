"""What `tournament` returns."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from competing_bandits_env.experiments import equilibria
from competing_bandits_env.experiments.equilibria import Floats
from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.experiments.storage.tables import mean_columns, setting_columns
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import MarketConfig

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Tournament:
    """The game between two firms that each commit to a policy. Printing it gives tables and equilibria.

    Methods that answer for both firms give the row firm's answer first.

    Attributes:
        config: The market.
        seed: The seed.
        rows: The labels of the row firm's policies. With a head start it is the entrant.
        columns: Those of the column firm, which is then the incumbent.
        simplest_first: All labels, in the order that breaks ties.
        symmetric: Whether both firms have the same policies and neither has a head start.
        share: (games, rows, columns) The row firm's market share. The column firm has the rest.
        end_of_game: (games, rows, columns) The last round in which the customer changed firms.
        regret: (games, rows, columns) Market regret, or with externalities the regret against the oracle.
        total_reward: (games, rows, columns) Customers' rewards over the competition.
    """

    config: MarketConfig
    seed: int
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    simplest_first: tuple[str, ...]
    symmetric: bool
    share: Floats
    end_of_game: Floats
    regret: Floats
    total_reward: Floats

    @property
    def n_games(self) -> int:
        return len(self.share)

    @property
    def payoffs(self) -> Floats:
        """(rows, columns) The row firm's mean share."""
        return self.share.mean(axis=0)

    @property
    def roles(self) -> tuple[str, str]:
        """What to call the two firms."""
        return ("entrant", "incumbent") if self.config.head_start else ("firm", "rival")

    @property
    def finished(self) -> bool:
        """False if Ctrl-C left some pairs unplayed."""
        return not np.isnan(self.share[0]).any()

    def shares(self, row: str, column: str) -> Floats:
        """(games,) The row firm's share in one pairing, given by its labels."""
        return self.share[:, self.rows.index(row), self.columns.index(column)]

    def dominant_strategies(self, *, strict: bool = False) -> tuple[list[str], list[str]]:
        """Each firm's policies that no other beats against any rival; if `strict`, that beat all others."""
        rows = equilibria.dominant_rows(self.share, strict=strict)
        columns = equilibria.dominant_rows(equilibria.column_view(self.share), strict=strict)
        return [self.rows[row] for row in rows], [self.columns[column] for column in columns]

    def pure_equilibria(self, *, tie_break: bool = True) -> list[tuple[str, str]]:
        """The pairs from which neither firm gains by switching, beyond sampling error.

        With `tie_break`, a firm also switches to a simpler policy that does as well.
        """
        sides = (self.rows, self.columns) if tie_break else ()
        complexities = [[self.simplest_first.index(label) for label in side] for side in sides]
        cells = equilibria.pure_equilibria(self.share, *complexities)
        return [(self.rows[row], self.columns[column]) for row, column in cells]

    def mixed_equilibrium(self) -> tuple[dict[str, float], dict[str, float]]:
        """Each firm's chance of playing each policy in an equilibrium of the mean payoffs."""
        rows, columns = equilibria.mixed_equilibrium(self.share)
        return (
            dict(zip(self.rows, rows.tolist(), strict=True)),
            dict(zip(self.columns, columns.tolist(), strict=True)),
        )

    def replicator_dynamics(
        self, duration: float = 100.0, points: int = 201
    ) -> tuple[Floats, Floats, Floats]:
        """Times, then each firm's population of policies at those times, from an even mix."""
        return equilibria.replicator_dynamics(self.share, duration, points)

    def to_dataframe(self) -> "pd.DataFrame":
        """A tidy table with one row for each pair: means with 95% half-widths, the settings and the seed."""
        with needs_extra("studies"):
            import pandas as pd

        measures = {"market_share": self.share}
        measures |= {name: getattr(self, name) for name in ("end_of_game", "regret", "total_reward")}
        means = mean_columns({name: values.reshape(self.n_games, -1) for name, values in measures.items()})
        pairs = pd.DataFrame(itertools.product(self.rows, self.columns), columns=["policy", "rival"])
        settings = {name: column[0] for name, column in setting_columns([self.config]).items()}
        return pairs.assign(**means, **settings, n_games=self.n_games, seed=self.seed)

    def plot(self) -> "Figure":
        """A heat map of the row firm's share, with the pure equilibria outlined."""
        from competing_bandits_env.experiments.payoffs.plots import heat_map

        return heat_map(self)

    def plot_replicator(self, duration: float = 100.0) -> "Figure":
        """The replicator dynamics over time."""
        from competing_bandits_env.experiments.payoffs.plots import replicator_plot

        return replicator_plot(self, duration)

    def summary(self) -> str:
        """Shares, end of game and regret with 95% intervals, then dominant strategies and equilibria."""
        row, column = self.roles
        parts = [
            f"{self.n_games:,} games a pair, seed {self.seed}. Means with 95% intervals. "
            f"Rows: the {row}. Columns: the {column}.",
            f"Market share of the {row}\n{self._matrix(self.share, 3)}",
            f"End of game\n{self._matrix(self.end_of_game, 0)}",
            f"Customers' regret\n{self._matrix(self.regret, 1)}",
            "\n".join(self._solutions()) if self.finished else "Some pairs were not played.",
        ]
        return "\n\n".join(parts)

    __repr__ = summary

    def _matrix(self, samples: Floats, digits: int) -> str:
        with needs_extra("studies"):
            import pandas as pd

        def cell(mean: float, half_width: float) -> str:
            return "-" if np.isnan(mean) else f"{mean:.{digits}f} +- {half_width:.{digits}f}"

        cells = np.vectorize(cell, otypes=[object])(*mean_interval(samples))
        return pd.DataFrame(cells, list(self.rows), list(self.columns)).to_string(col_space=digits * 2 + 11)

    def _solutions(self) -> list[str]:
        lines = []
        weak, strict = self.dominant_strategies(), self.dominant_strategies(strict=True)
        mixes = self.mixed_equilibrium()
        for side, role in enumerate(["either firm"] if self.symmetric else [f"the {r}" for r in self.roles]):
            dominant = (f"{label} ({'strictly' if strict[side] else 'weakly'})" for label in weak[side])
            mix = (f"{label} {chance:.2f}" for label, chance in mixes[side].items() if chance >= 0.005)
            lines += [
                f"Dominant for {role}: {listed(dominant)}",
                f"Equilibrium mix for {role}: {listed(mix)}",
            ]
        return [
            *lines,
            f"Pure equilibria, within sampling error: {listed(self.pure_equilibria(tie_break=False))}",
            f"With ties going to the simpler policy: {listed(self.pure_equilibria())}",
        ]


def listed(items: Iterable[Any]) -> str:
    """Items, or pairs of labels, as text."""
    words = (f"({', '.join(item)})" if isinstance(item, tuple) else str(item) for item in items)
    return ", ".join(words) or "none"
