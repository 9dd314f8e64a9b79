"""Equilibria of a game in which two firms each commit to a policy and split the market.

`share` has the shape (games, rows, columns). It holds the row firm's market share in each game, and the
column firm has the rest. Every cell must come from the same games, because policies are compared game by
game: one beats another when the 95% interval of their difference lies above zero. A matrix of shape
(rows, columns) stands for payoffs that are known exactly.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.checks import check_count, check_number, refusal
from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.extras import needs_extra

Floats = NDArray[np.float64]


def _samples(share: ArrayLike) -> Floats:
    samples = np.asarray(share, np.float64)
    if samples.ndim not in (2, 3) or samples.size == 0 or not np.isfinite(samples).all():
        raise refusal("share", share, "finite numbers of shape (games, rows, columns) or (rows, columns)")
    return samples.reshape(-1, *samples.shape[-2:])


def column_view(share: ArrayLike) -> Floats:
    """The same game as the column firm sees it: its own policies in the rows, and its own share."""
    return 1 - _samples(share).swapaxes(1, 2)


def beats(share: ArrayLike) -> NDArray[np.bool_]:
    """(rows, rows, columns): whether one row does better than another against each column."""
    samples = _samples(share)
    intervals = [mean_interval(samples[:, [row]] - samples) for row in range(samples.shape[1])]
    return np.array([gain > np.nan_to_num(half_width) + 1e-12 for gain, half_width in intervals])


def best_replies(share: ArrayLike, complexity: Sequence[float] | None = None) -> NDArray[np.bool_]:
    """(rows, columns): the rows that no other beats. Given each row's `complexity`, the simplest such."""
    unbeaten = beats(share).sum(axis=0) == 0
    if complexity is None:
        return unbeaten
    cost = np.where(unbeaten, np.array(complexity)[:, None], np.inf)
    return cost == cost.min(axis=0)


def dominant_rows(share: ArrayLike, *, strict: bool = False) -> list[int]:
    """The rows that are a best reply to every column, or if `strict`, that beat all others against each."""
    if not strict:
        return np.flatnonzero(best_replies(share).all(axis=1)).tolist()
    wins = beats(share)
    return np.flatnonzero(wins.all(axis=2).sum(axis=1) == len(wins) - 1).tolist()


def pure_equilibria(
    share: ArrayLike,
    row_complexity: Sequence[float] | None = None,
    column_complexity: Sequence[float] | None = None,
) -> list[tuple[int, int]]:
    """The cells in which both firms play a best reply. With complexities, their simplest best reply."""
    stable = best_replies(share, row_complexity) & best_replies(column_view(share), column_complexity).T
    return [(row, column) for row, column in np.argwhere(stable).tolist()]


def mixed_equilibrium(share: ArrayLike) -> tuple[Floats, Floats]:
    """Each firm's chances of playing its policies in an equilibrium of the mean payoffs.

    Shares add up to one, so all equilibria pay the same, and a linear program finds one.
    """
    with needs_extra("studies"):
        import nashpy

    rows, columns = nashpy.Game(_samples(share).mean(axis=0)).linear_program()
    return rows.clip(0) + 0.0, columns.clip(0) + 0.0


def replicator_dynamics(
    share: ArrayLike, duration: float = 100.0, points: int = 201
) -> tuple[Floats, Floats, Floats]:
    """Two populations that start evenly mixed, in which a policy grows at its share less the average.

    Returns the times (points,), the row population (points, rows) and the column one (points, columns).
    """
    with needs_extra("studies"):
        import nashpy

    payoffs = _samples(share).mean(axis=0)
    duration = check_number("duration", duration, 0, 1e4, strict=True)
    times = np.linspace(0, duration, check_count("points", points, 2, 10**6))
    rows, columns = nashpy.Game(payoffs, 1 - payoffs).asymmetric_replicator_dynamics(timepoints=times)
    return times, rows.clip(0, 1), columns.clip(0, 1)
