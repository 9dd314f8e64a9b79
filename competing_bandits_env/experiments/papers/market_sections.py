"""The duopoly paper's figures that compare market structures."""

import pandas as pd

from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.experiments.isolation.plots import draw_curve
from competing_bandits_env.experiments.papers.duopoly import (
    FIRM_COUNTS,
    HEAD_START,
    HEAD_STARTS,
    INSTANCES,
    Duopoly,
)
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.plotting import legend_above, new_figure
from competing_bandits_env.experiments.storage.tables import mean_columns

_SOPHISTICATION = ("DG", "DEG", "TS")


def inverted_u(*duopolies: Duopoly) -> Section:
    figure, panels = new_figure(1, len(duopolies), sharey=True)
    records = []
    for axes, duopoly in zip(panels, duopolies, strict=True):
        for index, (instance, name) in enumerate(INSTANCES.items()):
            entrant, incumbent = duopoly.equilibrium(instance, HEAD_START)
            duopolist = min(duopoly.equilibrium(instance), key=_SOPHISTICATION.index)
            choices = {"Monopoly": "DG", "Incumbent": incumbent, "Duopoly": duopolist, "Entrant": entrant}
            records.append({"Conventions": duopoly.name, "Instance": name, **choices})
            records[-1][f"Incumbent at X = {HEAD_STARTS[-1]}"] = duopoly.equilibrium(
                instance, HEAD_STARTS[-1]
            )[1]
            # Set slightly apart, so that equal lines do not hide each other.
            heights = [_SOPHISTICATION.index(label) + 0.05 * (index - 1) for label in choices.values()]
            axes.plot(list(choices), heights, marker="o", label=name)
        axes.set(title=duopoly.name, xlabel="Competition that the firm faces, from least to most")
    panels[0].set_yticks(range(len(_SOPHISTICATION)), _SOPHISTICATION)
    panels[0].set_ylabel("Policy in equilibrium")
    legend_above(figure)
    text = (
        "The paper sketches this curve. Here each point is an equilibrium of the measured payoffs, at T₀ "
        f"= 20 and X = {HEAD_START}, with ties going to the simpler policy. A monopolist keeps the whole "
        "market whatever it plays, so that tie-break gives it DG."
    )
    data = pd.DataFrame(records)
    tidy = data.rename(columns=lambda name: name.lower().replace(" = ", "_").replace(" ", "_"))
    return Section("Figure 1: the inverted U", [text], tidy, figure, {"": data})


def figure_4(duopoly: Duopoly) -> Section:
    figure, panels = new_figure(1, 3, size=(12, 4.6))
    tables = []
    for axes, (instance, name) in zip(panels, INSTANCES.items(), strict=True):
        for structure, result in duopoly.market_structures(instance).items():
            assert result.trajectories is not None
            rounds = result.trajectories.rounds - result.config.head_start - result.config.warm_start
            mean, half_width = mean_interval(result.trajectories.regret[:, rounds >= 0])
            label = f"{structure} ({', '.join(result.labels)})"
            draw_curve(axes, rounds[rounds >= 0], (mean, half_width), label=label)
            curve = {"round": rounds[rounds >= 0], "regret": mean, "regret_ci95": half_width}
            tables.append(pd.DataFrame({"instance": instance, "structure": label, **curve}))
        axes.set(title=name, xlabel="Round of competition", ylim=(0, None))
        axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.2))
    panels[0].set_ylabel("Market regret")
    text = (
        "Lower is better for customers. Firms play the equilibria of Figure 1, and the incumbent is named "
        "first. Regret at round 0 is that of the head start and warm start. The benchmark is a lone firm "
        "that plays TS."
    )
    return Section("Figure 4: welfare in equilibrium", [text], pd.concat(tables), figure)


def figure_5(published: Duopoly, unbiased: Duopoly) -> Section:
    data = pd.DataFrame(
        {"conventions": duopoly.name, "instance": instance, "n_firms": count}
        | mean_columns({"regret": result.regret, "end_of_game": result.end_of_game})
        for duopoly in (published, unbiased)
        for instance in INSTANCES
        for count, result in duopoly.greedy_crowds(instance).items()
    )
    figure, grid = new_figure(2, 2, size=(9.2, 5.8), sharex=True, sharey="row")
    measures = {"regret": "Market regret", "end_of_game": "End of game"}
    for panels, (measure, name) in zip(grid, measures.items(), strict=True):
        for axes, (_, rows) in zip(panels, data.groupby("conventions", sort=False), strict=True):
            for instance, line in rows.groupby("instance", sort=False):
                curve = line[measure], line[f"{measure}_ci95"]
                draw_curve(axes, line.n_firms, curve, marker="o", ms=4, label=INSTANCES[str(instance)])
        panels[0].set(ylabel=name, ylim=(0, None))
    for top, bottom, duopoly in zip(*grid, (published, unbiased), strict=True):
        top.set_title(duopoly.name)
        bottom.set(xlabel="Firms, all playing DG", xticks=FIRM_COUNTS)
    legend_above(figure)
    text = "Regret is over the competition alone, since every further firm adds a warm start of its own."
    return Section("Figure 5: more firms", [text], data, figure)
