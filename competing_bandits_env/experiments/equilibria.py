"""Verdicts on policies, and equilibria of the game in which each firm commits to one.

A policy is *better* than another when the whole interval of its gain in market share lies above the
tolerance, *worse* when it lies below minus the tolerance, and *tied* when it lies between the two. Otherwise
the comparison is *undecided*. A *best reply* is a policy that no other is better than.

The functions take payoffs of your own for two firms. `share` has the shape (games, rows, columns). It holds
the row firm's market share in each game, and the column firm has the rest. Every cell must come from the same
games, because policies are compared game by game. A matrix (rows, columns) stands for payoffs that are known
exactly, and then has no tolerance unless you give one.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.checks import check_count, check_number, refusal
from competing_bandits_env.experiments.intervals import ERROR_RATE, Interval, Span, from_moments
from competing_bandits_env.extras import needs_extra

TOLERANCE = 0.01
Floats = NDArray[np.float64]


class Known(NamedTuple):
    """What the games show of some claims. One is undecided where it holds `possibly` but not `surely`."""

    surely: Any
    possibly: Any

    @property
    def undecided(self) -> Any:
        return self.possibly & ~self.surely

    def opposite(self) -> "Known":
        return Known(~self.possibly, ~self.surely)

    def all(self, axis: Any = None) -> "Known":
        return Known(np.all(self.surely, axis), np.all(self.possibly, axis))

    def both(self, other: "Known") -> "Known":
        return Known(self.surely & other.surely, self.possibly & other.possibly)

    def at(self, index: Any) -> "Known":
        return Known(self.surely[index], self.possibly[index])


def above(estimate: Interval, level: float) -> Known:
    """Whether a mean is above a level. Every verdict of a tournament or of the report comes from this."""
    level += 1e-12  # exact payoffs may differ by rounding
    return Known(np.greater(estimate.low, level), np.greater(estimate.high, level))


def error_rate(n_comparisons: int, n_looks: int = 1) -> float:
    """For each interval, so that all of them hold at every look with a chance of 95%."""
    return ERROR_RATE / (max(n_comparisons, 1) * n_looks)


def paired_gains(cells: Sequence[Any], rate: float, span: Span = (-1.0, 1.0)) -> Interval:
    """(policies, policies): what one policy gains over another, on the games that both have played.

    Each cell is a policy's shares game by game, or one number if that is exact, or None if it has not played.
    """
    size = len(cells)
    gain, low, high = (np.full((size, size), start, float) for start in (np.nan, *span))
    counts = np.array([0 if cell is None else len(cell) if np.ndim(cell) else np.inf for cell in cells])
    for count in np.unique(counts[counts > 0]):
        members = np.flatnonzero(counts >= count).tolist()
        length = 2 if count == np.inf else int(count)
        samples = np.array([cells[m][:length] if np.ndim(cells[m]) else [cells[m]] * length for m in members])
        means, covariance = samples.mean(axis=1), np.atleast_2d(np.cov(samples, ddof=length > 1))
        variance = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
        difference = means[:, None] - means
        found = (
            (difference,) * 3
            if count == np.inf
            else from_moments(difference, variance.clip(0), count, span, rate)
        )
        for whole, part in zip((gain, low, high), found, strict=True):
            whole[np.ix_(members, members)] = part
    for whole in (gain, low, high):
        np.fill_diagonal(whole, 0)
    return Interval(gain, low, high)


@dataclass(frozen=True)
class Comparisons:
    """One firm's policies. `gains[p, q, c]` is that of policy `p` over `q`, against the rivals `c`."""

    gains: Interval
    tolerance: float

    @classmethod
    def of(
        cls, columns: Iterable[Sequence[Any]], rate: float, tolerance: float, span: Span = (-1.0, 1.0)
    ) -> "Comparisons":
        parts = zip(*(paired_gains(cells, rate, span) for cells in columns), strict=True)
        return cls(Interval(*(np.stack(part, axis=-1) for part in parts)), tolerance)

    @property
    def better(self) -> Known:
        return above(self.gains, self.tolerance)

    def verdicts(self) -> NDArray[np.str_]:
        better, worse = self.better, Known(*(side.swapaxes(0, 1) for side in self.better))
        cases = [better.surely, worse.surely, ~better.possibly & ~worse.possibly]
        return np.select(cases, ["better", "worse", "tied"], "undecided")

    def best_replies(self, complexity: Sequence[float] | None = None) -> Known:
        """(policies, rivals). Given each policy's `complexity`, only those with no simpler best reply."""
        best = self.better.opposite().all(axis=0)
        if complexity is None:
            return best
        simpler = np.less.outer(complexity, complexity)[:, :, None]
        displaced = Known(*(simpler & side[:, None] for side in best))
        return best.both(displaced.opposite().all(axis=0))

    def dominant(self, *, strict: bool = False) -> Known:
        """(policies,): a best reply to all rivals, or if `strict`, better than every other against all."""
        if not strict:
            return self.best_replies().all(axis=1)
        itself = np.eye(len(self.gains.mean), dtype=bool)[:, :, None]
        return Known(*(side | itself for side in self.better)).all(axis=(1, 2))


def _samples(share: ArrayLike) -> Floats:
    samples = np.asarray(share, np.float64)
    if samples.ndim not in (2, 3) or samples.size == 0 or not np.isfinite(samples).all():
        raise refusal("share", share, "finite numbers of shape (games, rows, columns) or (rows, columns)")
    return samples


def column_view(share: ArrayLike) -> Floats:
    """The same game as the column firm sees it: its own policies in the rows, and its own share."""
    return 1 - _samples(share).swapaxes(-1, -2)


def compare_rows(share: ArrayLike, tolerance: float | None = None) -> Comparisons:
    """The row firm's comparisons, at an error rate that covers the column firm's too."""
    samples = _samples(share)
    rows, columns = samples.shape[-2:]
    if tolerance is None:
        tolerance = TOLERANCE * (samples.ndim == 3)
    width = max(samples.max(), 1) - min(samples.min(), 0)
    rate = error_rate(rows * columns * (rows + columns - 2) // 2)
    return Comparisons.of(list(samples.T), rate, check_number("tolerance", tolerance, 0), (-width, width))


def dominant_rows(share: ArrayLike, *, strict: bool = False, tolerance: float | None = None) -> list[int]:
    """The rows that are shown to be a best reply to every column, or if `strict`, better than all others."""
    return np.flatnonzero(compare_rows(share, tolerance).dominant(strict=strict).surely).tolist()


def pure_equilibria(
    share: ArrayLike,
    row_complexity: Sequence[float] | None = None,
    column_complexity: Sequence[float] | None = None,
    *,
    tolerance: float | None = None,
) -> list[tuple[int, int]]:
    """The cells in which both firms are shown to play a best reply. With complexities, their simplest one."""
    rows = compare_rows(share, tolerance).best_replies(row_complexity)
    columns = compare_rows(column_view(share), tolerance).best_replies(column_complexity)
    return [(row, column) for row, column in np.argwhere(rows.surely & columns.surely.T).tolist()]


def _mean_payoffs(share: ArrayLike) -> Floats:
    samples = _samples(share)
    return samples.mean(axis=0) if samples.ndim == 3 else samples


def mixed_equilibrium(share: ArrayLike) -> tuple[Floats, Floats]:
    """Each firm's chances of playing its policies in an equilibrium of the mean payoffs.

    Shares add up to one, so all equilibria pay the same, and a linear program finds one.
    """
    with needs_extra("studies"):
        import nashpy

    rows, columns = nashpy.Game(_mean_payoffs(share)).linear_program()
    return rows.clip(0) + 0.0, columns.clip(0) + 0.0


def replicator_dynamics(share: ArrayLike, duration: float = 100.0, points: int = 201) -> tuple[Floats, ...]:
    """Two populations that start evenly mixed, in which a policy grows at its share less the average.

    Returns the times (points,), the row population (points, rows) and the column one (points, columns).
    """
    payoffs = _mean_payoffs(share)
    return evolve(lambda mixes: [payoffs @ mixes[1], 1 - mixes[0] @ payoffs], payoffs.shape, duration, points)


def evolve(
    payoffs: Callable[[list[Floats]], list[Floats]], sizes: Sequence[int], duration: float, points: int
) -> tuple[Floats, ...]:
    """Replicator dynamics of any populations. `payoffs` gives each policy's, from the populations' mixes."""
    with needs_extra("studies"):
        from scipy.integrate import solve_ivp

    times = np.linspace(
        0, check_number("duration", duration, 0, 1e4, strict=True), check_count("points", points, 2, 10**6)
    )

    def mixes(logs: Floats) -> list[Floats]:
        weights = [np.exp(part - part.max(axis=0)) for part in np.split(logs, np.cumsum(sizes)[:-1])]
        return [weight / weight.sum(axis=0) for weight in weights]

    # In logarithms, where no step can leave the simplex and a rare policy keeps all its digits.
    def growth(_: float, logs: Floats) -> Floats:
        current = mixes(logs)
        return np.concatenate([own - own @ mix for own, mix in zip(payoffs(current), current, strict=True)])

    path = solve_ivp(growth, (0, times[-1]), np.zeros(sum(sizes)), "DOP853", times, rtol=1e-10, atol=1e-10)
    return times, *(mix.T for mix in mixes(path.y))
