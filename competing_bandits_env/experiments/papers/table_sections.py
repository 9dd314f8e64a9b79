"""The report's sections on the duopoly paper's tables."""

from typing import Any

import pandas as pd

from competing_bandits_env.experiments.papers.duopoly import INSTANCES, LABELS, Duopoly
from competing_bandits_env.experiments.papers.fit import compare, exchange_swapped, goodness, printed_cells
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.plotting import COLOURS, Figure, new_figure

_FIGURES = ("share", "ci95", "eog_mean", "eog_median", "share_variance")
_ADVANTAGES = {"both": "Temporary monopoly", "data": "Data advantage", "reputation": "Reputation advantage"}
_REPEATS = {8: "Table 3", 19: "Table 4", 20: "Table 4"}
_OTHER_TITLES = {
    1: "Permanent duopoly",
    2: "Permanent duopoly, uniform",
    5: "HardMax with and without randomness, heavy tail",
    6: "HardMax with randomness",
    31: "Permanent duopoly, heavy tail with 3 arms, T = 5000",
}
_SWAP = (
    'In the HMR cells of Tables 5 and 6, "TS vs DG" and "TS vs DEG" appear to be printed the wrong way '
    "round: means and variances both fit once they are exchanged. They are exchanged here, and marked. "
    "This is our inference, not a published erratum."
)


def _side_by_side(cells: pd.DataFrame, duopoly: Duopoly) -> pd.DataFrame:
    exchanged = exchange_swapped(cells)
    printed = exchanged.rename(columns={name: f"printed_{name}" for name in _FIGURES})
    return printed.assign(printed_share_before_exchange=cells.share).join(compare(exchanged, duopoly))


def _fit_text(data: pd.DataFrame) -> str:
    rms, beyond = goodness(data.z)
    return f"RMS z is {rms:.2f}, with {beyond} of {len(data)} cells beyond 3."


def fit_section(published: Duopoly) -> Section:
    data = _side_by_side(printed_cells(), published)
    worst = data.loc[data.z.abs().nlargest(max(5, goodness(data.z)[1])).index]
    shown = pd.DataFrame({"Table": cell.table} | _describe(cell) for cell in worst.itertuples())
    text = [
        "Every distinct market share that the paper prints, against ours under its conventions. "
        f"{_fit_text(data)}",
        "z is the difference over its standard error, which counts the sampling error of both studies and "
        "the paper's rounding. An exact reproduction would have an RMS z near 1.",
        _SWAP,
    ]
    return Section("The fit", text, data, shown={"The cells that fit worst": shown})


def discrepancy_section(published: Duopoly, unbiased: Duopoly) -> Section:
    cells = printed_cells()
    data = _side_by_side(cells, published).join(compare(cells, unbiased).add_prefix("literal_"))
    readings = {
        "The text, literally (our unbiased defaults)": data.literal_z,
        "With greedy ties to the lowest arm, and the needle always in arm 5": compare(cells, published).z,
        "With those, and the swapped columns exchanged": data.z,
    }
    fits = [(reading, f"{goodness(z)[0]:.2f}", goodness(z)[1]) for reading, z in readings.items()]
    shown = pd.DataFrame(fits, columns=["Reading of the paper", "RMS z", "Cells beyond 3"])
    text = [
        "The printed tables differ from the paper's text in three ways. The authors' simulator sends "
        "greedy ties to the lowest arm, where the text is silent. It always hides the needle in arm 5, "
        "where the text draws it at random. And two columns appear to be swapped in the HMR cells of "
        "Tables 5 and 6.",
    ]
    return Section("Three discrepancies", text, data, _fit_figure(data), {"": shown})


def _fit_figure(data: pd.DataFrame) -> Figure:
    figure, (literal, fitted) = new_figure(1, 2, size=(9.2, 4.6), sharex=True, sharey=True)
    panels = [
        (literal, "The text, literally", data.printed_share_before_exchange, "literal_"),
        (fitted, "Paper's conventions, columns exchanged", data.printed_share, ""),
    ]
    for axes, title, printed, ours in panels:
        axes.axline((0, 0), slope=1, color="0.5", linewidth=0.8)
        for swapped, label in enumerate(("Other cells", "Cells in the swapped columns")):
            chosen = data.column_swapped == swapped
            x, own = printed[chosen], data[chosen]
            bars = {"yerr": own[f"{ours}ci95"], "xerr": own.printed_ci95, "elinewidth": 0.4, "alpha": 0.6}
            axes.errorbar(
                x, own[f"{ours}share"], fmt="o", ms=2.5, color=COLOURS[swapped], label=label, **bars
            )
        axes.set(title=title, xlabel="Printed market share", xlim=(-0.02, 1), ylim=(-0.02, 1))
    literal.set_ylabel("Our market share")
    literal.legend(frameon=False)
    return figure


def table_section(number: int, published: Duopoly) -> Section:
    data = _side_by_side(printed_cells().query("table == @number"), published)
    first = data.iloc[0]
    title = _OTHER_TITLES.get(number) or (
        f"{_ADVANTAGES[first.incumbent_keeps]}, {INSTANCES[first.instance].lower()}, X = {first.head_start}"
    )
    repeat = f" (also in {_REPEATS[number]})" if number in _REPEATS else ""
    who = (
        "The share is the entrant's, named first."
        if first.head_start
        else "The share is the first-named firm's."
    )
    text = [f"{who} Ours follows the paper's conventions. {_fit_text(data)}"]
    text += [_SWAP] * bool(data.column_swapped.any())
    shown = pd.DataFrame(_describe(cell) | _printed_extras(cell) | _note(cell) for cell in data.itertuples())
    shown = shown.loc[:, (shown != "").any()]
    return Section(
        f"Table {number}{repeat}: {title}", text, data, shown={"": shown}, folded=number not in _OTHER_TITLES
    )


def _describe(cell: Any) -> dict[str, str]:
    if cell.head_start:
        setting = f"X = {cell.head_start}"
    elif cell.table in (5, 6):
        setting = f"{'HM' if cell.choice == 'hardmax' else 'HMR'}, T = {cell.horizon}"
    else:
        setting = f"T₀ = {cell.warm_start}"
    return {
        "Market": f"{INSTANCES[cell.instance]}, {setting}",
        "Pair": f"{LABELS[cell.firm]} vs {LABELS[cell.rival]}",
        "Printed": f"{cell.printed_share:g} ± {cell.printed_ci95:g}",
        "Ours": f"{cell.share:.3f} ± {cell.ci95:.3f}",
        "z": f"{cell.z:+.1f}",
    }


def _printed_extras(cell: Any) -> dict[str, str]:
    extras = {}
    if pd.notna(cell.printed_eog_mean):
        extras["Printed EoG (median)"] = f"{cell.printed_eog_mean:g} ({cell.printed_eog_median:g})"
        extras["Our EoG (median)"] = f"{cell.eog_mean:.0f} ({cell.eog_median:g})"
    if pd.notna(cell.printed_share_variance):
        extras["Printed variance"] = f"{cell.printed_share_variance:g}"
        extras["Our variance"] = f"{cell.share_variance:.3f}"
    return extras


def _note(cell: Any) -> dict[str, str]:
    notes = [f"exchanged: printed as {cell.printed_share_before_exchange:g}"] * cell.column_swapped
    return {"Note": "; ".join(notes + ["beyond 3"] * int(abs(cell.z) > 3))}
