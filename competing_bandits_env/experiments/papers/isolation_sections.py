"""The duopoly paper's figures of performance in isolation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from competing_bandits_env.experiments.intervals import Interval, interval
from competing_bandits_env.experiments.isolation import Isolation
from competing_bandits_env.experiments.isolation.plots import draw_density
from competing_bandits_env.experiments.papers.duopoly import DISADVANTAGED, INSTANCES, Duopoly
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.plotting import draw_curve, draw_level, legend_above, new_figure

_NEEDLE = "needle_in_haystack"
_WINDOW_FULL, _HORIZON = 100, 2000


def _draw_means(axes: Any, curves: pd.DataFrame, measure: str) -> None:
    for label, curve in curves.groupby("policy", sort=False):
        mean, width = curve[measure], curve[f"{measure}_ci95"]
        draw_curve(
            axes, curve["round"], Interval(mean, mean - width, mean + width), label=label, linewidth=1.2
        )
    axes.set_xlabel("Round")


def _mean_section(duopoly: Duopoly, title: str, text: str, instances: Sequence[str], measure: str) -> Section:
    figure, grid = new_figure(1, len(instances), squeeze=False)
    tables = []
    for axes, instance in zip(grid[0], instances, strict=True):
        curves = duopoly.isolation(instance).to_dataframe()
        tables.append(curves.assign(instance=instance))
        first = _WINDOW_FULL if measure == "reputation" else 0
        _draw_means(axes, curves[curves["round"].between(first, _HORIZON)], measure)
        axes.set_title(INSTANCES[instance])
    grid[0, 0].set_ylabel(f"Mean {measure}")
    legend_above(figure)
    return Section(title, [text], pd.concat(tables), figure)


def figure_2(duopoly: Duopoly) -> Section:
    text = (
        "Each policy plays alone. Curves start once the reputation window is full. Bands are 95% intervals."
    )
    return _mean_section(duopoly, "Figure 2: mean reputation", text, [_NEEDLE], "reputation")


def appendix_reputation(duopoly: Duopoly) -> Section:
    text = "As Figure 2, for the other two instances."
    return _mean_section(duopoly, "Appendix A: mean reputation", text, DISADVANTAGED, "reputation")


def appendix_reward(duopoly: Duopoly) -> Section:
    text = "Each point is the mean reward over ten rounds."
    return _mean_section(duopoly, "Appendix A: instantaneous reward", text, list(INSTANCES), "reward")


def _draw_relative(axes: Any, study: Isolation, label: str, last_round: int) -> pd.DataFrame:
    mean, half_width = study.relative_reputation(label, "DG")
    shown = study.rounds <= last_round
    draw_curve(axes, study.rounds[shown], interval(study.leads(label, "DG")[:, shown]), linewidth=1.2)
    draw_level(axes)
    if period := study.disadvantage_period(label, "DG"):
        axes.axvspan(*period, color="0.5", alpha=0.12, linewidth=0)
    axes.set(xlabel="Round", xlim=(0, last_round))
    return pd.DataFrame(
        {"round": study.rounds, "policy": label, "relative": mean, "relative_ci95": half_width}
    )


def figure_3(duopoly: Duopoly) -> Section:
    figure, panels = new_figure(1, 3, sharey=True)
    tables = []
    for axes, (instance, name) in zip(panels, INSTANCES.items(), strict=True):
        tables.append(
            _draw_relative(axes, duopoly.isolation(instance), "TS", _HORIZON).assign(instance=instance)
        )
        axes.set_title(name)
    panels[0].set_ylabel("Reputation of TS relative to DG")
    text = (
        "The fraction of games in which TS has the higher reputation, with a tie counted as a half. Grey "
        "marks the exploration-disadvantage period. The paper shows the last two instances."
    )
    return Section("Figure 3: relative reputation", [text], pd.concat(tables), figure)


def appendix_three_arms(duopoly: Duopoly) -> Section:
    study = duopoly.isolation("heavy_tail", 3)
    figure, (mean, relative) = new_figure(1, 2)
    curves = study.to_dataframe()
    _draw_means(mean, curves[curves["round"] >= _WINDOW_FULL], "reputation")
    mean.set_ylabel("Mean reputation")
    mean.legend(frameon=False, loc="lower right")
    data = curves.merge(_draw_relative(relative, study, "DEG", study.rounds[-1]), "left", ["policy", "round"])
    relative.set_ylabel("Reputation of DEG relative to DG")
    text = "Heavy tail with three arms. Mean and relative reputation can rank DEG and DG in opposite orders."
    return Section("Appendix D: mean against relative reputation", [text], data, figure)


def _density_section(title: str, text: str, measure: str, samples: dict[str, Any]) -> Section:
    figure, axes = new_figure()
    for label, values in samples.items():
        draw_density(axes, values, label=label)
    axes.set(xlabel=measure, ylabel="Density", title=INSTANCES[_NEEDLE])
    axes.legend(frameon=False)
    summary = [(label, f"{np.mean(v):.3f}", f"{np.median(v):.3f}") for label, v in samples.items()]
    data = pd.DataFrame(samples).rename_axis("game").reset_index()
    return Section(
        title, [text], data, figure, {"": pd.DataFrame(summary, columns=["Curve", "Mean", "Median"])}
    )


def figure_6(duopoly: Duopoly) -> Section:
    study = duopoly.isolation(_NEEDLE)
    samples = {label: study.reputations_at(label, 500) for label in study.reputation}
    text = "A kernel density estimate over the games. A policy that can stay on a poor arm has a second peak."
    return _density_section(
        "Figure 6: the distribution of reputation", text, "Reputation at round 500", samples
    )


def figure_7(duopoly: Duopoly) -> Section:
    study = duopoly.isolation(_NEEDLE)
    samples = {f"Round {t}": study.differences_at("TS", "DG", t) for t in (100, 500, 1000, 2000)}
    text = (
        "TS less DG on the same game. Where the distribution is skewed, its mean says little about who leads."
    )
    return _density_section(
        "Figure 7: the difference in reputation", text, "Reputation of TS less DG", samples
    )
