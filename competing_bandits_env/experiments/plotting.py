"""Figures that need no display. Importing this module loads matplotlib."""

import os
from typing import Any

import numpy as np

from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.files import atomic_path

with needs_extra("studies"):
    import matplotlib
    from matplotlib.figure import Figure

#: Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")


class _PaperFigure(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        # By default a PDF has Type 3 fonts, which journals refuse, and an SVG has outlines in place of text.
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(*arguments, **options)


def literal(text: str) -> str:
    """A user's label, so that it is drawn as written: dollar signs do not make a formula."""
    return text.replace("$", r"\$")


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] | None = None,
    ax: Any = None,
    **options: Any,
) -> tuple[Any, Any]:
    """A figure and its axes, as from `pyplot.subplots`, which also takes `options`. `size` is in inches.

    Given a user's own `ax`, or a list with one for each panel, it returns those and their figure.
    """
    if ax is not None:
        if np.size(ax) != rows * columns:
            raise ValueError(
                f"This plot has {rows * columns} panel(s), so ax must be that many axes; got {np.size(ax)}."
            )
        grid = np.reshape(ax, (rows, columns))
        return grid[0, 0].figure, grid.squeeze()[()] if options.get("squeeze", True) else grid
    figure = _PaperFigure(figsize=size or (2.4 + 3.4 * columns, 0.6 + 3.0 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, **options)
    for axes in figure.axes:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    return figure, grid


def draw_curve(axes: Any, x: Any, curve: Interval, **style: Any) -> Any:
    """A line inside its shaded interval."""
    (line,) = axes.plot(x, curve.mean, **style)
    axes.fill_between(x, curve.low, curve.high, color=line.get_color(), alpha=0.18, lw=0)
    return line


def error_bars(estimate: Interval) -> list[Any]:
    """For matplotlib's `xerr` and `yerr`."""
    return [estimate.mean - estimate.low, estimate.high - estimate.mean]


def draw_level(axes: Any, level: float = 0.5) -> None:
    axes.axhline(level, color="0.4", linewidth=0.8, linestyle="--")


def legend_above(figure: Figure) -> None:
    """One legend for all panels, with the first panel's labels."""
    lines, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside upper center", ncols=len(lines), frameon=False)


def save_figure(figure: Figure, path: str | os.PathLike[str], dpi: int = 110, **options: Any) -> None:
    """Write a figure atomically, in the format that the path's suffix names. `options` go to `savefig`."""
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=dpi, **options)
