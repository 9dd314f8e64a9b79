"""What `tournament` returns."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from competing_bandits_env.checks import check_choice, refusal
from competing_bandits_env.experiments.equilibria import Floats, Known, evolve
from competing_bandits_env.experiments.intervals import Interval, interval
from competing_bandits_env.experiments.latex import latex_table
from competing_bandits_env.experiments.payoffs.evidence import Evidence
from competing_bandits_env.experiments.payoffs.game import Profile
from competing_bandits_env.experiments.payoffs.summary import describe
from competing_bandits_env.experiments.result import Result, span_of
from competing_bandits_env.experiments.storage.tables import setting_columns
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy.families import Family

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MEASURES = ("market_share", "end_of_game", "regret", "market_regret", "total_reward")


def _every_game(measure: str, meaning: str) -> Any:
    def read(table: "Tournament") -> Floats:
        cells = [
            [table.samples(measure, row, rivals)[: table.n_games] for rivals in table._rivals]
            for row in table.rows
        ]
        return np.array(cells, np.float64).transpose(2, 0, 1)

    read.__doc__ = f"(games, rows, columns) {meaning}, in the `n_games` games that every line-up has played."
    return functools.cached_property(read)


@dataclass(frozen=True, eq=False, repr=False)
class Tournament:
    """The game between firms that each commit to a policy. Printing it gives tables and equilibria.

    The *rows* are one firm's policies, and the *columns* the line-ups of its rivals. Where firms start
    unequal, the row firm is the last to enter. A line-up of all firms is a tuple of labels, with the row
    firm's first and an incumbent's last. Methods that answer for each role give the row firm's answer first.

    Attributes:
        config: The market.
        seed: The seed.
        n_games: The games that every line-up has played. `games_played` has each one's number.
        simplest_first: All labels, in the order that breaks ties.
        finished: False if Ctrl-C left some line-ups unplayed.
    """

    config: MarketConfig
    seed: int
    n_games: int
    simplest_first: tuple[str, ...]
    finished: bool
    family: Family | None
    evidence: Evidence

    share = _every_game("market_share", "The row firm's market share")
    end_of_game = _every_game("end_of_game", "The last round in which the customer changed firms")
    regret = _every_game("regret", "Customers' shortfall against the oracle")
    market_regret = _every_game("market_regret", "Market regret")
    total_reward = _every_game("total_reward", "Customers' rewards over the competition")

    @property
    def _rivals(self) -> list[Profile]:
        return self.evidence.game.rivals[0]

    @property
    def rows(self) -> tuple[str, ...]:
        return self.evidence.game.roles[0].labels

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(" + ".join(lineup) or "no rival" for lineup in self._rivals)

    @property
    def symmetric(self) -> bool:
        """Whether all firms stand alike and have the same policies."""
        return len(self.evidence.game.roles) == 1

    @property
    def roles(self) -> tuple[str, ...]:
        """What to call the row firm and the others."""
        return ("firm", "rival") if self.symmetric else tuple(role.name for role in self.evidence.game.roles)

    @property
    def payoffs(self) -> Floats:
        """(rows, columns) The row firm's mean share, over all the games played."""
        return self.evidence.means[0]

    @property
    def games_played(self) -> Any:
        """(rows, columns)"""
        return np.array(
            [[len(self.samples("end_of_game", row, rivals)) for rivals in self._rivals] for row in self.rows]
        )

    def _each_role(self, answers: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(answers) * (2 if self.symmetric else 1)

    def _lineup(self, labels: Sequence[str] | str, without: int | None = None) -> Profile:
        game, labels = self.evidence.game, [labels] if isinstance(labels, str) else labels
        roles = list(game.role_of)
        if without is not None:
            roles.remove(without)
        if len(labels) != len(roles):
            raise refusal("The line-up", labels, f"{len(roles)} label(s), one for each firm")
        for role, label in zip(roles, labels, strict=True):
            check_choice(f"The {game.roles[role].name}'s policy", label, game.roles[role].labels)
        return game.in_order(labels, without)

    def results(self, *labels: str) -> list[Result]:
        """One line-up's games in each of its seatings, as `simulate` returns them."""
        return list(self.evidence.results.get(self._lineup(labels), ()))

    def samples(self, measure: str, row: str, rivals: Profile) -> Floats:
        """(games,) A measure in one cell, averaged over the seatings. NaN if the cell was not played."""
        results = self.evidence.results.get(self.evidence.game.joined(0, row, rivals))
        if measure == "market_share" and (share := self.evidence.shares(0, row, rivals)) is not None:
            return share if np.ndim(share) else np.full(self.n_games, share)
        return (
            np.mean([getattr(each, measure) for each in results], 0)
            if results
            else np.full(self.n_games, np.nan)
        )

    def shares(self, row: str, *rivals: str) -> Floats:
        """(games,) The row firm's share against these rivals, in all the games that they played."""
        return self.samples("market_share", check_choice("The row", row, self.rows), self._lineup(rivals, 0))

    def intervals(self, measure: str = "market_share") -> Interval:
        """A measure's `mean` in each cell, and the `low` and `high` ends of its 95% interval."""
        span, game = span_of(check_choice("measure", measure, _MEASURES), self.config), self.evidence.game

        def cell(row: str, rivals: Profile) -> Interval:
            found = interval(self.samples(measure, row, rivals), span)
            is_exact = measure == "market_share" and game.is_even((row, *rivals))
            return Interval(*[found.mean] * 3) if is_exact else found

        return Interval(
            *np.array([[cell(row, rivals) for rivals in self._rivals] for row in self.rows]).transpose(
                2, 0, 1
            )
        )

    def compare(
        self, policy: str, other: str, against: Sequence[str] | str = (), role: str | None = None
    ) -> str:
        """`"better"`, `"worse"`, `"tied"` or `"undecided"`: a policy beside another, against some rivals."""
        game = self.evidence.game
        index = min(
            self.roles.index(check_choice("role", role or self.roles[0], self.roles)), len(game.roles) - 1
        )
        labels, rivals = game.roles[index].labels, self._lineup(against, index)
        pair = (labels.index(check_choice("The policy", label, labels)) for label in (policy, other))
        return str(self.evidence.comparisons[index].verdicts()[(*pair, game.rivals[index].index(rivals))])

    def comparisons(self) -> "pd.DataFrame":
        """Every comparison: the gain in share of `policy` over `other`, its interval, and the verdict.

        The intervals all hold together, with a chance of 95%, so they are wider than those of single cells.
        """
        with needs_extra("studies"):
            import pandas as pd

        game, tables = self.evidence.game, []
        for role, rivals, own in zip(game.roles, game.rivals, self.evidence.comparisons, strict=True):
            names = [[role.name], role.labels, role.labels, [" + ".join(lineup) for lineup in rivals]]
            table = pd.MultiIndex.from_product(names, names=["role", "policy", "other", "against"]).to_frame(
                False
            )
            values = zip(("gain", "low", "high", "verdict"), (*own.gains, own.verdicts()), strict=True)
            tables.append(
                table.assign(**{name: value.ravel() for name, value in values}).query("policy != other")
            )
        return pd.concat(tables, ignore_index=True)

    def _dominant(self, strict: bool, state: str) -> tuple[list[str], ...]:
        pairs = zip(self.evidence.game.roles, self.evidence.comparisons, strict=True)
        return self._each_role(_where(role.labels, own.dominant(strict=strict), state) for role, own in pairs)

    def dominant_strategies(self, *, strict: bool = False) -> tuple[list[str], ...]:
        """Each role's policies that are shown to be a best reply to all rivals; if `strict`, to be better."""
        return self._dominant(strict, "surely")

    def undecided_dominant(self, *, strict: bool = False) -> tuple[list[str], ...]:
        """Each role's policies that may be dominant, but are not shown to be."""
        return self._dominant(strict, "undecided")

    def pure_equilibria(self, *, tie_break: bool = True) -> list[Profile]:
        """The line-ups in which it is shown that no firm gains more than the tolerance by switching.

        With `tie_break`, a firm also switches to a simpler policy that is a best reply.
        """
        return _where(self.evidence.game.profiles, self.evidence.equilibria(tie_break), "surely")

    def undecided_equilibria(self, *, tie_break: bool = True) -> list[Profile]:
        """The line-ups that may be equilibria, but are not shown to be."""
        return _where(self.evidence.game.profiles, self.evidence.equilibria(tie_break), "undecided")

    def mixed_equilibrium(self) -> tuple[dict[str, float], ...]:
        """Each role's chance of playing each policy, in an equilibrium of the mean payoffs."""
        pairs = zip(self.evidence.game.roles, self.evidence.mixes, strict=True)
        return self._each_role(dict(zip(role.labels, mix.tolist(), strict=True)) for role, mix in pairs)

    @property
    def gain_over_mix(self) -> float:
        """The most that a firm could gain by leaving that mix. Within the tolerance, it is established."""
        return max(float(gains.max()) for gains in self.evidence.gains_over_mixes)

    def welfare(self, lineup: Sequence[str] | None = None, measure: str = "regret") -> Interval:
        """Customers' `"regret"` or `"total_reward"` under a line-up, or else in the mixed equilibrium."""
        span, game = span_of(check_choice("measure", measure, _MEASURES[1:]), self.config), self.evidence.game
        if lineup is not None:
            row, *rivals = self._lineup(lineup)
            return interval(self.samples(measure, row, tuple(rivals)), span)
        chances = zip(
            game.profiles, self.evidence.mixed_game.profile_chances(self.evidence.mixes), strict=True
        )
        return interval(
            sum(w * self.samples(measure, p[0], p[1:])[: self.n_games] for p, w in chances if w), span
        )

    def replicator_dynamics(self, duration: float = 100.0, points: int = 201) -> tuple[Floats, ...]:
        """Times, then each role's population of policies at those times, from an even mix."""
        game = self.evidence.mixed_game
        times, *populations = evolve(game.payoffs, game.sizes, duration, points)
        return times, *self._each_role(populations)

    def to_dataframe(self) -> "pd.DataFrame":
        """A tidy table with one row for each cell: means with 95% half-widths, the settings and the seed."""
        with needs_extra("studies"):
            import pandas as pd

        table = pd.MultiIndex.from_product([self.rows, self.columns], names=["policy", "rival"]).to_frame(
            False
        )
        for measure in _MEASURES:
            cells = self.intervals(measure)
            table[measure], table[f"{measure}_ci95"] = cells.mean.ravel(), cells.half_width.ravel()
        settings = {name: column[0] for name, column in setting_columns([self.config]).items()}
        return table.assign(**settings, n_games=self.games_played.ravel(), seed=self.seed)

    def cells(self, measure: str) -> dict[str, dict[str, tuple[Interval, str]]]:
        found, style = (
            self.intervals(measure),
            {"market_share": ".3f", "end_of_game": ".0f"}.get(measure, ".1f"),
        )
        return {
            row: {
                column: (Interval(*(part[i, j] for part in found)), style)
                for j, column in enumerate(self.columns)
            }
            for i, row in enumerate(self.rows)
        }

    def to_latex(self, measure: str = "market_share", **options: Any) -> str:
        """One measure, with 95% intervals, as a LaTeX table. `options`, such as `caption`, go to pandas."""
        return latex_table(self.cells(measure), **options)

    def plot(self, ax: Any = None) -> "Figure":
        """A heat map of the row firm's share, with the pure equilibria outlined."""
        from competing_bandits_env.experiments.payoffs.plots import heat_map

        return heat_map(self, ax)

    def plot_replicator(self, duration: float = 100.0, ax: Any = None) -> "Figure":
        """The replicator dynamics over time, with one panel for each role."""
        from competing_bandits_env.experiments.payoffs.plots import replicator_plot

        return replicator_plot(self, duration, ax)

    def plot_best_replies(self, ax: Any = None) -> "Figure":
        """For a family of policies, the best value of its option against rivals that all use each value."""
        from competing_bandits_env.experiments.payoffs.plots import best_reply_plot

        return best_reply_plot(self, ax)

    def summary(self) -> str:
        """Shares, end of game and regret with 95% intervals, then dominant strategies and equilibria."""
        return describe(self)

    __repr__ = summary


def _where(items: Sequence[Any], known: Known, state: str) -> list[Any]:
    return [item for item, holds in zip(items, getattr(known, state), strict=True) if holds]
