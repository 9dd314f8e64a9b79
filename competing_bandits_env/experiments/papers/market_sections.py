"""The duopoly paper's figures that compare market structures."""

import pandas as pd

from competing_bandits_env.experiments.intervals import Interval, interval
from competing_bandits_env.experiments.papers.duopoly import (
    EVERY,
    FIRM_COUNTS,
    HEAD_START,
    INSTANCES,
    Duopoly,
)
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.plotting import COLOURS, draw_curve, legend_above, new_figure
from competing_bandits_env.experiments.storage.tables import mean_columns
from competing_bandits_env.market.instances import widest_gap

_SOPHISTICATION = ("DG", "DEG", "TS")


def _choices(duopoly: Duopoly, instance: str) -> dict[str, tuple[list[str], bool]]:
    """At each level of competition, a firm's policies in equilibrium, and whether that is shown."""
    unequal, shown = duopoly.equilibria(instance, HEAD_START)
    equal, equal_shown = duopoly.equilibria(instance)
    found = {
        "Monopoly": ({"DG"}, True),
        "Incumbent": ({incumbent for _, incumbent in unequal}, shown),
        "Duopoly": ({label for pair in equal for label in pair}, equal_shown),
        "Entrant": ({entrant for entrant, _ in unequal}, shown),
    }
    return {
        level: (sorted(labels, key=_SOPHISTICATION.index), known) for level, (labels, known) in found.items()
    }


def inverted_u(*duopolies: Duopoly) -> Section:
    figure, panels = new_figure(1, len(duopolies), sharey=True)
    records = []
    for axes, duopoly in zip(panels, duopolies, strict=True):
        for index, (instance, name) in enumerate(INSTANCES.items()):
            choices, record = _choices(duopoly, instance), {"Conventions": duopoly.name, "Instance": name}
            middles, shift = [], 0.05 * (index - 1)  # set apart, so that equal lines do not hide each other
            for place, (level, (labels, shown)) in enumerate(choices.items()):
                record[level] = (
                    " or ".join(labels) + " (undecided)" * (not shown) if labels else "no pure equilibrium"
                )
                heights = [_SOPHISTICATION.index(label) + shift for label in labels]
                fill = COLOURS[index] if shown else "w"
                axes.plot([place] * len(heights), heights, "o:", color=COLOURS[index], mfc=fill, zorder=3)
                middles.append(pd.Series(heights, dtype=float).mean())
            axes.plot(middles, color=COLOURS[index], label=name)
            axes.set_xticks(range(len(choices)), list(choices))
            records.append(record)
        axes.set(title=duopoly.name, xlabel="Competition that the firm faces, from least to most")
    panels[0].set_yticks(range(len(_SOPHISTICATION)), _SOPHISTICATION)
    panels[0].set_ylabel("Equilibrium (hollow: undecided)")
    legend_above(figure)
    text = (
        "The inverted U is the claim that firms adopt the best algorithms under some competition, but not "
        "under none or much. The paper sketches it. Here each filled point is an established equilibrium, "
        f"at T₀ = 20 and X = {HEAD_START}, with ties going to the simpler policy. A monopolist keeps the "
        "whole market whatever it plays, so that tie-break gives it DG."
    )
    data = pd.DataFrame(records)
    return Section("Figure 1: the inverted U", [text], data.rename(columns=str.lower), figure, {"": data})


def figure_4(duopoly: Duopoly) -> Section:
    figure, panels = new_figure(1, 3, size=(12, 4.6))
    tables = []
    for axes, (instance, name) in zip(panels, INSTANCES.items(), strict=True):
        benchmark = {"Benchmark monopoly": duopoly.games(["TS"], instance, every=EVERY)}
        for structure, result in {**duopoly.market_structures(instance, every=EVERY), **benchmark}.items():
            assert result.trajectories is not None
            rounds = result.trajectories.rounds - result.config.head_start - result.config.warm_start
            customers = (result.trajectories.rounds + result.config.warm_start)[rounds >= 0]
            regret = interval(
                result.trajectories.regret[:, rounds >= 0], (0, customers * widest_gap(result.config))
            )
            label = f"{structure} ({', '.join(result.labels)})"
            draw_curve(axes, rounds[rounds >= 0], regret, label=label)
            curve = {"round": rounds[rounds >= 0], **mean_columns({"regret": regret})}
            tables.append(pd.DataFrame({"instance": instance, "structure": label, **curve}))
        axes.set(title=name, xlabel="Round of competition", ylim=(0, None))
        axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.2))
    panels[0].set_ylabel("Market regret")
    text = (
        "Lower is better for customers. Firms play the policies of the paper's Findings 3 to 5 (on the "
        "needle, of Figure 1), and the incumbent is named first. Regret at round 0 is that of the head "
        "start and warm start. The benchmark is a lone firm that plays TS."
    )
    return Section("Figure 4: welfare in equilibrium", [text], pd.concat(tables), figure)


def figure_5(published: Duopoly, unbiased: Duopoly) -> Section:
    measures = {"regret": "Market regret", "end_of_game": "End of game"}
    data = pd.DataFrame(
        {"conventions": duopoly.name, "instance": instance, "n_firms": count}
        | mean_columns({name: duopoly.games(["DG"] * count, instance).interval(name) for name in measures})
        for duopoly in (published, unbiased)
        for instance in INSTANCES
        for count in FIRM_COUNTS
    )
    figure, grid = new_figure(2, 2, size=(9.2, 5.8), sharex=True, sharey="row")
    for panels, (measure, name) in zip(grid, measures.items(), strict=True):
        for axes, (_, rows) in zip(panels, data.groupby("conventions", sort=False), strict=True):
            for instance, line in rows.groupby("instance", sort=False):
                mean, width = line[measure], line[f"{measure}_ci95"]
                curve = Interval(mean, mean - width, mean + width)
                draw_curve(axes, line.n_firms, curve, marker="o", ms=4, label=INSTANCES[str(instance)])
        panels[0].set(ylabel=name, ylim=(0, None))
    for top, bottom, duopoly in zip(*grid, (published, unbiased), strict=True):
        top.set_title(duopoly.name)
        bottom.set(xlabel="Firms, all playing DG", xticks=FIRM_COUNTS)
    legend_above(figure)
    text = "Regret is over the competition alone, since every further firm adds a warm start of its own."
    return Section("Figure 5: more firms", [text], data, figure)
