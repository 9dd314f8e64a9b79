"""Playing one cell of a study, and keeping its results on disk."""

import zipfile
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.intervals import from_moments, moments
from competing_bandits_env.experiments.result import MEASURES, span_of
from competing_bandits_env.experiments.simulation import play_games
from competing_bandits_env.experiments.storage import migrations
from competing_bandits_env.experiments.storage.replay import first_games
from competing_bandits_env.experiments.storage.tables import mean_columns
from competing_bandits_env.experiments.sweeps.study import Cell, Sizes
from competing_bandits_env.files import atomic_path

Columns = dict[str, NDArray[Any]]
#: What to play, under each cell's index.
Jobs = Mapping[int, tuple[Cell, Sizes]]
#: Yields each job's index and results, in any order.
Player = Callable[[Jobs], Generator[tuple[int, Columns], None, None]]
FIRST_GAMES = "first_games"
_MEASURES = ("market_share", *MEASURES)


def play_cell(cell: Cell, sizes: Sizes, workers: int | None) -> Columns:
    """What is stored of a cell: means and variances, or if `per_game` a row for each firm of each game.

    Its first games are kept too, so that a later run can replay them.
    """
    result = play_games(
        cell.firms, cell.config, sizes.seed, range(sizes.n_games), workers, details=sizes.details
    )
    columns: Columns = {FIRST_GAMES: first_games(result), "firm": np.arange(len(cell.firms))}
    if sizes.per_game:
        return columns | result.columns()
    for name in _MEASURES:
        mean, variance, _ = moments(getattr(result, name))
        columns[name], columns[f"{name}_variance"], _ = np.broadcast_arrays(mean, variance, columns["firm"])
    return columns


def play_here(workers: int | None, jobs: Jobs) -> Generator[tuple[int, Columns], None, None]:
    for index, job in jobs.items():
        yield index, play_cell(*job, workers)


def table_rows(stored: Columns, cell: Cell, sizes: Sizes) -> Columns:
    """A stored cell's rows of the table."""
    if sizes.per_game:
        return {name: stored[name] for name in ("firm", *stored) if name != FIRST_GAMES}
    if FIRST_GAMES not in stored:
        stored = migrations.with_variances(stored, sizes.n_games)
    estimates = {
        name: from_moments(
            stored[name], stored[f"{name}_variance"], sizes.n_games, span_of(name, cell.config)
        )
        for name in _MEASURES
    }
    return {"firm": stored["firm"], **mean_columns(estimates)}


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
