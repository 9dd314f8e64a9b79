"""Pictures of a tournament."""

from typing import Any

import numpy as np

from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.experiments.payoffs.table import Tournament
from competing_bandits_env.experiments.plotting import COLOURS, Figure, new_figure

_MOST_ANNOTATED = 15  # policies a side; with more, numbers would not fit in the cells


def heat_map(table: Tournament) -> Figure:
    width, height = (min(len(side), _MOST_ANNOTATED) for side in (table.columns, table.rows))
    margin = 0.08 * max(map(len, table.rows + table.columns))
    figure, axes = new_figure(size=(2.6 + margin + 0.9 * width, 1.6 + margin / 2 + 0.7 * height))
    image = _draw_cells(axes, table)
    figure.colorbar(image, label=f"Market share of the {table.roles[0]}")
    axes.set_title("Outlined: equilibria, with ties to the simpler policy", fontsize="medium")
    return figure


def _draw_cells(axes: Any, table: Tournament) -> Any:
    means, half_widths = mean_interval(table.share)
    image = axes.imshow(means, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
    tilt = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(
        range(len(table.columns)), table.columns, **tilt if max(map(len, table.columns)) > 6 else {}
    )
    axes.set_yticks(range(len(table.rows)), table.rows)
    axes.set(ylabel=table.roles[0].capitalize(), xlabel=table.roles[1].capitalize())
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if max(means.shape) <= _MOST_ANNOTATED:
        for row, column in np.argwhere(~np.isnan(means)):
            mean = means[row, column]
            text, colour = (
                f"{mean:.2f}\n±{half_widths[row, column]:.2f}",
                "w" if abs(mean - 0.5) > 0.3 else "k",
            )
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    for row_label, column_label in table.pure_equilibria() if table.finished else ():
        x, y = table.columns.index(column_label), table.rows.index(row_label)
        corners = 0.47 * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
        axes.fill(x + corners[0], y + corners[1], fill=False, edgecolor="k", linewidth=2)
    return image


def replicator_plot(table: Tournament, duration: float) -> Figure:
    times, *populations = table.replicator_dynamics(duration)
    figure, grid = new_figure(1, 1 if table.symmetric else 2, squeeze=False, sharey=True)
    lines = {}
    for axes, role, labels, mix in zip(
        grid[0], table.roles, (table.rows, table.columns), populations, strict=False
    ):
        for label, fraction in zip(labels, mix.T, strict=True):
            lap, colour = divmod(table.simplest_first.index(label), len(COLOURS))
            (lines[label],) = axes.plot(times, fraction, color=COLOURS[colour], ls=("-", "--", ":")[lap % 3])
        axes.set(xlabel="Time", title="Replicator dynamics" if table.symmetric else f"{role.capitalize()}s")
    grid[0, 0].set(ylabel="Fraction of firms", ylim=(-0.02, 1.02))
    figure.legend(list(lines.values()), list(lines), loc="outside right center", frameon=False)
    return figure
