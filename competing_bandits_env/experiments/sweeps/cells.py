"""Playing one cell of a study, and keeping its results on disk."""

import functools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.experiments.storage.tables import mean_columns
from competing_bandits_env.experiments.sweeps.study import Cell
from competing_bandits_env.experiments.welfare import RegretMeter
from competing_bandits_env.files import atomic_path

Columns = dict[str, NDArray[Any]]

_meter = functools.lru_cache(1)(RegretMeter)  # neighbouring cells often share a market


def play_cell(cell: Cell, n_games: int, seed: int, per_game: bool, workers: int | None) -> Columns:
    """The cell's rows of the table: one for each firm, or if `per_game` for each firm of each game."""
    result = simulate(cell.firms, n_games, seed=seed, workers=workers, config=cell.config)
    whole_market: Columns = {
        "end_of_game": result.end_of_game,
        "regret": _meter(cell.config, n_games, seed, workers).regret(result),
        "market_regret": result.regret,
        "regret_before": result.regret_before,
        "total_reward": result.total_reward,
    }
    measures = {"market_share": result.market_share}
    measures |= {name: values[:, None] for name, values in whole_market.items()}
    columns: Columns = {"firm": np.arange(len(cell.firms))}
    columns |= {"game": result.game[:, None], **measures} if per_game else mean_columns(measures)
    return dict(zip(columns, map(np.ravel, np.broadcast_arrays(*columns.values())), strict=True))


def cell_path(folder: Path, index: int) -> Path:
    return folder / "cells" / f"{index:06}.npz"


def save_cell(path: Path, columns: Columns) -> None:
    with atomic_path(path) as partial:
        np.savez(partial, **columns)  # type: ignore[arg-type]


def load_cell(path: Path) -> Columns:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return dict(stored)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise ValueError(
            f"{path} is damaged. Delete it and run the study again to replay that cell."
        ) from None
