"""The report's sections on the externality poster."""

import math
from typing import Any

import numpy as np
import pandas as pd

from competing_bandits_env.experiments.equilibria import Floats
from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.experiments.papers.poster import (
    ALPHAS,
    FIGURE_ALPHA,
    FIGURE_HORIZON,
    FIT_FROM,
    MEANS,
    POLICIES,
    Poster,
    exponent,
    growth,
    regret_interval,
    shortfall_interval,
)
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.plotting import COLOURS, error_bars, legend_above, new_figure
from competing_bandits_env.experiments.storage.tables import mean_columns

# A rate is T^p ln^q T, given as (p, q). These are the poster's table and proposition at our four alphas.
_Rate = tuple[float, float]
_LOWER_BOUND: dict[float, _Rate] = {0.0: (0, 1), 0.5: (0.5, 0.5), 1.0: (0, 2), 2.0: (0, 2)}
_UCB: dict[float, _Rate] = {0.0: (0, 1), 0.5: (1, 0), 1.0: (1, 0), 2.0: (1, 0)}
_PRINTED_RATES = {
    "UCB": _UCB,
    "BE": _LOWER_BOUND,
    "BE-AE": _LOWER_BOUND,
    "BE, stopped by rounds": _LOWER_BOUND,
}
_NOTABLE_GAP = 0.25  # in the exponent: more than a logarithm or two adds at these horizons
_SHORTFALL: dict[float, _Rate] = {0.5: (0.5, 0), 1.0: (0, 1), 2.0: (0, 0)}


def distributions(poster: Poster) -> Section:
    setting = (FIGURE_ALPHA, FIGURE_HORIZON)
    regrets = {label: poster.regret(label, *setting) for label in POLICIES}
    figure, panels = new_figure(1, len(regrets), size=(12, 3.2), sharex=True, sharey=True)
    bins = np.histogram_bin_edges(list(regrets.values()), 45)
    for axes, colour, (label, regret) in zip(panels, COLOURS, regrets.items(), strict=False):
        axes.hist(regret, bins, color=colour, log=True)
        axes.axvline(regret.mean(), color="k", linewidth=1, linestyle="--")
        axes.axvspan(*regret_interval(regret, FIGURE_HORIZON)[1:], color="k", alpha=0.2, linewidth=0)
        axes.set(title=label, xlabel="Regret")
    panels[0].set_ylabel("Games")
    summary = pd.DataFrame(
        {
            "Policy": label,
            "Mean regret": regret_interval(regret, FIGURE_HORIZON).text(".0f", "±"),
            "Relative to UCB": f"{regret.mean() / regrets['UCB'].mean():.2f}",
            "Median": f"{np.median(regret):.0f}",
            "Games mostly on the worse arm": f"{poster.mostly_wrong(label, *setting):.1%}",
        }
        for label, regret in regrets.items()
    )
    text = [
        f"The settings of the poster's Figure 1: means {MEANS}, θ = 1, alpha = 1 and T = "
        f"{FIGURE_HORIZON:,}, over {poster.n_games(FIGURE_HORIZON):,} games. Regret is the oracle's total "
        "reward less the policy's on the same game. Dashed lines are means, in their intervals.",
        "Only the poster was available to us, so BE and BE-AE are our reconstruction. BE explores until "
        'every arm has 2 ln ln T ln T rewards. "Stopped by rounds" follows the poster\'s wording: ln ln T '
        "ln T rounds.",
    ]
    data = pd.DataFrame(regrets).rename_axis("game").reset_index()
    return Section("The distribution of regret", text, data, figure, {"": summary})


def _series(poster: Poster, measure: str, samples: dict[int, Floats], rate: _Rate | None) -> pd.DataFrame:
    """One curve against the horizon, with its fitted exponent and the poster's over the same horizons."""
    estimate = regret_interval if measure == "regret" else shortfall_interval
    estimates = {horizon: estimate(values, horizon) for horizon, values in samples.items()}
    rows = [
        {"horizon": t, "n_games": len(samples[t]), "low": own.low, "high": own.high}
        | mean_columns({measure: own})
        for t, own in estimates.items()
    ]
    fitted, low, high = growth(estimates)
    printed = (
        exponent({t: t ** rate[0] * math.log(t) ** rate[1] for t in poster.horizons}) if rate else np.nan
    )
    return pd.DataFrame(rows).assign(
        exponent=fitted,
        exponent_low=low,
        exponent_high=high,
        poster_rate=_rate_text(*rate) if rate else "",
        poster_exponent=float(printed),
    )


def _rate_text(power: float, log_power: float) -> str:
    powers = {0: "", 0.5: "√T", 1: "T"}
    logs = {0: "", 0.5: "√(ln T)", 1: "ln T", 2: "ln² T"}
    return f"{powers[power]} {logs[log_power]}".strip() or "constant"


def _draw_series(axes: Any, series: pd.DataFrame, measure: str, label: str) -> None:
    axes.errorbar(
        series.horizon,
        series[measure],
        error_bars(Interval(series[measure], series.low, series.high)),
        marker="o",
        ms=4,
        label=label,
    )
    axes.set(xscale="log", yscale="log", xlabel="Horizon T")


def _exponents(series: pd.DataFrame, measure: str) -> dict[str, str]:
    last = series.iloc[-1]
    low, high = last.exponent_low, last.exponent_high
    return {
        f"At T = {last.horizon:,}": f"{last[measure]:,.1f} ({last.low:,.1f} to {last.high:,.1f})",
        "Fitted exponent (95% interval)": f"{last.exponent:.2f} ({low:.2f} to {high:.2f})",
        "Poster's rate": last.poster_rate or "none given",
        "Its exponent here": f"{last.poster_exponent:.2f}" if last.poster_rate else "",
    }


def _departure(series: pd.DataFrame) -> dict[str, str]:
    fit = series.iloc[-1]
    slower, faster = fit.poster_exponent - fit.exponent_high, fit.exponent_low - fit.poster_exponent
    return {"Note": "slower" if slower > _NOTABLE_GAP else "faster" if faster > _NOTABLE_GAP else ""}


def regret_growth(poster: Poster) -> Section:
    figure, panels = new_figure(1, len(ALPHAS), size=(12, 4), sharey=True)
    tables, shown = [], []
    for axes, alpha in zip(panels, ALPHAS, strict=True):
        for label in POLICIES:
            samples = {horizon: poster.regret(label, alpha, horizon) for horizon in poster.horizons}
            series = _series(poster, "regret", samples, _PRINTED_RATES.get(label, {}).get(alpha))
            wrong = [poster.mostly_wrong(label, alpha, horizon) for horizon in poster.horizons]
            tables.append(series.assign(alpha=alpha, policy=label, mostly_wrong=wrong))
            row = {"Alpha": f"{alpha:g}", "Policy": label, **_exponents(series, "regret")}
            shown.append(row | {"Games mostly on the worse arm": f"{wrong[-1]:.1%}"} | _departure(series))
            _draw_series(axes, series, "regret", label)
        axes.set(title=f"alpha = {alpha:g}")
    panels[0].set(ylabel="Mean regret", ylim=(10, None))
    legend_above(figure)
    text = [
        f"The exponent is p in a fit of regret = c Tᵖ from T = {FIT_FROM:,} up: 1 is linear growth. The "
        "poster's rate is a lower bound for UCB with alpha above 0, and otherwise an upper bound, which "
        "for BE leaves out further logarithms. The column beside it is the same fit to that formula. "
        f"A note marks growth that clearly differs from it by more than {_NOTABLE_GAP}.",
        f"The longest horizon has {poster.n_games(poster.horizons[-1]):,} games, and more for BE-AE at "
        "alpha 1. A game that settles on the worse arm costs a fixed part of T. The intervals allow for "
        "such games being too rare to have appeared, which is why they reach so far upwards.",
    ]
    return Section("Regret against the horizon", text, pd.concat(tables), figure, {"": pd.DataFrame(shown)})


def oracle_shortfall(poster: Poster) -> Section:
    figure, axes = new_figure()
    tables, shown = [], []
    for alpha in ALPHAS:
        samples = {horizon: poster.oracle_shortfall(alpha, horizon) for horizon in poster.horizons}
        series = _series(poster, "shortfall", samples, _SHORTFALL.get(alpha))
        tables.append(series.assign(alpha=alpha))
        shown.append({"Alpha": f"{alpha:g}", **_exponents(series, "shortfall")})
        _draw_series(axes, series, "shortfall", f"alpha = {alpha:g}")
    axes.set_ylabel("Oracle's shortfall")
    axes.legend(frameon=False)
    text = (
        "Even the oracle earns less than T times the best mean, until its arm has become popular. At "
        "alpha 0 it never does: each of K arms is liked with chance 1/K, so the shortfall is linear."
    )
    return Section("The oracle's shortfall", [text], pd.concat(tables), figure, {"": pd.DataFrame(shown)})
