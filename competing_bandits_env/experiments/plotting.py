"""Figures that need no display. Importing this module loads matplotlib."""

import os
from typing import Any

from competing_bandits_env.extras import needs_extra
from competing_bandits_env.files import atomic_path

with needs_extra("studies"):
    from matplotlib.figure import Figure
    from matplotlib.text import Text

#: Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")


class _LiteralFigure(Figure):
    """Shows text as it is written: a label with dollar signs is not a formula."""

    def draw(self, renderer: Any) -> None:
        for text in self.findobj(Text):
            text.set_parse_math(False)
        for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() != "linear":  # matplotlib writes its own powers of ten as formulas
                for text in axis.findobj(Text):
                    text.set_parse_math(text is not axis.label)
        super().draw(renderer)


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as from `pyplot.subplots`, which also takes `options`. `size` is in inches."""
    figure = _LiteralFigure(figsize=size or (2.4 + 3.4 * columns, 0.6 + 3.0 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, **options)
    for axes in figure.axes:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    return figure, grid


def legend_above(figure: Figure) -> None:
    """One legend for all panels, with the first panel's labels."""
    lines, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside upper center", ncols=len(lines), frameon=False)


def save_figure(figure: Figure, path: str | os.PathLike[str], dpi: int = 110) -> None:
    """Write a figure atomically, in the format that the path's suffix names."""
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=dpi)
