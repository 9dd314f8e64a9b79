"""Our market shares beside the printed ones."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from competing_bandits_env.experiments.intervals import interval
from competing_bandits_env.experiments.papers.duopoly import LABELS, Duopoly

MARKET = ["n_arms", "horizon", "warm_start", "head_start", "incumbent_keeps", "choice"]
_PRINTED_GAMES = 1000
_ROUNDING_ERROR = 0.003  # the standard deviation of rounding to two decimals
_EXCHANGED = ["share", "ci95", "share_variance"]


def printed_cells() -> pd.DataFrame:
    """The paper's 288 distinct cells, exactly as printed."""
    with (files(__package__) / "printed_tables.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file, comment="#")


def exchange_swapped(cells: pd.DataFrame) -> pd.DataFrame:
    """Exchange "TS vs DG" and "TS vs DEG" where they appear to be printed the wrong way round."""
    exchanged = cells.copy()
    for _, pair in cells[cells.column_swapped == 1].groupby(["instance", *MARKET]):
        exchanged.loc[pair.index, _EXCHANGED] = pair[_EXCHANGED].to_numpy()[::-1]
    return exchanged


def compare(cells: pd.DataFrame, duopoly: Duopoly) -> pd.DataFrame:
    """Our figures for each of the cells, with z: the difference in share over its standard error."""
    return pd.DataFrame([_measure(cell, duopoly) for cell in cells.to_dict("records")], cells.index)


def _measure(cell: dict[Any, Any], duopoly: Duopoly) -> dict[str, float]:
    settings: dict[str, Any] = {name: cell[name] for name in MARKET} | {
        "choice_epsilon": cell["choice_epsilon"] or None
    }
    firms = [LABELS[cell["firm"]], LABELS[cell["rival"]]]
    seat = int(cell["head_start"] > 0)  # the rival is then the incumbent, who comes first
    result = duopoly.games(firms[::-1] if seat else firms, cell["instance"], **settings)
    shares, end_of_game = result.market_share[:, seat], result.end_of_game
    estimate, variance = interval(shares), shares.var(ddof=1)
    error = np.sqrt(variance / _PRINTED_GAMES + variance / result.n_games + _ROUNDING_ERROR**2)
    return {
        "share": estimate.mean,
        "ci95": estimate.half_width,
        "eog_mean": end_of_game.mean(),
        "eog_median": np.median(end_of_game),
        "share_variance": variance,
        "z": (estimate.mean - cell["share"]) / error,
    }


def goodness(z: pd.Series) -> tuple[float, int]:
    """The root mean square of z, and how many cells lie beyond 3."""
    return float(np.sqrt((z**2).mean())), int((z.abs() > 3).sum())
