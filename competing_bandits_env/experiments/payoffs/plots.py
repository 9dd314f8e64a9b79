"""Pictures of a tournament."""

from typing import Any

import numpy as np

from competing_bandits_env.experiments.equilibria import evolve
from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.experiments.payoffs.mixes import MixedGame
from competing_bandits_env.experiments.plotting import COLOURS, Figure, draw_curve, literal, new_figure
from competing_bandits_env.extras import needs_extra

with needs_extra("studies"):
    from matplotlib.colors import TwoSlopeNorm

_MOST_ANNOTATED = 15  # rows or columns; with more, numbers would not fit in the cells
_RESAMPLES = 40


def heat_map(table: Any, ax: Any) -> Figure:
    rows, columns = ([literal(label) for label in side] for side in (table.rows, table.columns))
    width, height = (min(len(side), _MOST_ANNOTATED) for side in (columns, rows))
    left, below = (0.08 * max(map(len, side)) for side in (rows, columns))
    figure, axes = new_figure(size=(2.8 + left + 0.9 * width, 1.6 + below / 2 + 0.7 * height), ax=ax)
    cells, colours = table.intervals(), TwoSlopeNorm(1 / max(table.config.n_firms, 2), 0, 1)
    image = axes.imshow(cells.mean, cmap="RdBu", norm=colours, aspect="auto")
    tilt = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), columns, **tilt if max(map(len, columns)) > 6 else {})
    axes.set_yticks(range(len(rows)), rows)
    rivals = table.roles[1].capitalize() if table.config.n_firms == 2 else "The other firms"
    axes.set(ylabel=table.roles[0].capitalize(), xlabel=rivals)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    title = f"Market share of the {table.roles[0]}"
    if max(cells.mean.shape) > _MOST_ANNOTATED:
        title += f" (each within ±{np.nanmax(cells.half_width):.3f})"
    else:
        for row, column in np.argwhere(~np.isnan(cells.mean)):
            mean, half_width = cells.mean[row, column], cells.half_width[row, column]
            ink = "w" if abs(colours(mean) - 0.5) > 0.3 else "k"
            axes.text(
                column, row, f"{mean:.3f}\n±{half_width:.3f}", ha="center", va="center", color=ink, fontsize=9
            )
    figure.colorbar(image, ax=axes, label=title)
    corners = 0.47 * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
    for style, lineups in {"-": table.pure_equilibria(), ":": table.undecided_equilibria()}.items():
        for label, *others in lineups if table.finished else ():
            x, y = table.evidence.game.rivals[0].index(tuple(others)), table.rows.index(label)
            axes.fill(x + corners[0], y + corners[1], fill=False, edgecolor="k", linewidth=2, linestyle=style)
    axes.set_title("Outlined: equilibria. Dotted: undecided", fontsize="medium")
    return figure


def _resampled_means(evidence: Any, rng: np.random.Generator) -> list[Any]:
    """The mean payoffs with games weighted at random, alike in all cells, which share their games."""
    weights = rng.exponential(
        size=max((results[0].n_games for results in evidence.results.values()), default=1)
    )

    def mean(shares: Any) -> float:
        return shares @ weights[: len(shares)] / weights[: len(shares)].sum() if np.ndim(shares) else shares

    game = evidence.game
    return [
        np.array(
            [
                [mean(evidence.shares(index, label, rivals)) for rivals in game.rivals[index]]
                for label in role.labels
            ]
        )
        for index, role in enumerate(game.roles)
    ]


def replicator_plot(table: Any, duration: float, ax: Any) -> Figure:
    game, rng = table.evidence.game, np.random.default_rng(0)
    times, *populations = table.replicator_dynamics(duration)
    variants = (MixedGame(game, _resampled_means(table.evidence, rng)) for _ in range(_RESAMPLES))
    paths = [evolve(variant.payoffs, variant.sizes, duration, len(times))[1:] for variant in variants]
    figure, grid = new_figure(1, len(game.roles), squeeze=False, sharey=True, ax=ax)
    lines = {}
    for index, (axes, role) in enumerate(zip(grid[0], game.roles, strict=True)):
        low, high = np.quantile([path[index] for path in paths], [0.025, 0.975], axis=0, method="weibull")
        for label, *curve in zip(role.labels, populations[index].T, low.T, high.T, strict=True):
            lap, colour = divmod(table.simplest_first.index(label), len(COLOURS))
            style = {"color": COLOURS[colour], "ls": ("-", "--", ":")[lap % 3]}
            lines[literal(label)] = draw_curve(axes, times, Interval(*curve), **style)
        axes.set(xlabel="Time", title="Replicator dynamics" if table.symmetric else role.name.capitalize())
    grid[0, 0].set(ylabel="Fraction of firms, with 95% band", ylim=(-0.02, 1.02))
    grid[0, -1].legend(
        list(lines.values()), list(lines), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    return figure


def best_reply_plot(table: Any, ax: Any) -> Figure:
    if table.family is None or not table.symmetric:
        raise ValueError(
            "Best replies are drawn for equal firms and one family, such as 'DEG(epsilon=0..0.3)'."
        )
    n_firms, evidence = table.config.n_firms, table.evidence
    values, name = np.array(table.family.values), literal(table.family.option)
    columns = [evidence.game.rivals[0].index((label,) * (n_firms - 1)) for label in table.rows]
    possible = evidence.best_replies(tie_break=False)[0].possibly[:, columns]
    low, high = (np.array([end(values[column]) for column in possible.T]) for end in (min, max))
    figure, axes = new_figure(size=(4.6, 4.6), ax=ax)
    axes.plot(values, values, color="0.4", linewidth=0.8, linestyle="--")
    best = values[table.payoffs[:, columns].argmax(axis=0)]
    draw_curve(
        axes, values, Interval(best, low, high), color=COLOURS[0], label="Best reply; shaded: not shown worse"
    )
    marks = {
        "Equilibrium": (table.pure_equilibria, COLOURS[1]),
        "Undecided": (table.undecided_equilibria, "w"),
    }
    for label, (find, fill) in marks.items():
        points = [
            values[table.rows.index(lineup[0])] for lineup in find(tie_break=False) if len(set(lineup)) == 1
        ]
        axes.plot(points, points, "o", color=COLOURS[1], markerfacecolor=fill, label=label)
    axes.set(xlabel=f"Rivals' {name}", ylabel=f"Best {name}", title=f"{n_firms} firm{'s' * (n_firms > 1)}")
    if ax is None:
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
