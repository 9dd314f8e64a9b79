"""Running a study cell by cell, so that it can stop and resume."""

import contextlib
import functools
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from competing_bandits_env.checks import check_choice, is_list
from competing_bandits_env.experiments.progress import progress_bar
from competing_bandits_env.experiments.storage.folders import claim_folder
from competing_bandits_env.experiments.storage.tables import FORMAT_VERSION, setting_columns, write_table
from competing_bandits_env.experiments.sweeps.cells import (
    Player,
    cell_path,
    load_cell,
    play_here,
    save_cell,
    table_rows,
)
from competing_bandits_env.experiments.sweeps.reading import StudyLike, load_study
from competing_bandits_env.experiments.sweeps.resuming import replay_cells
from competing_bandits_env.experiments.sweeps.study import Study
from competing_bandits_env.experiments.sweeps.workdir import call_in_folder
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.limits import check_workers

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("csv", "parquet")


def sweep(
    study: StudyLike,
    out: str | os.PathLike[str],
    *,
    format: str = "csv",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> "pd.DataFrame":
    """Play every cell of a study, write the tidy table to `out`, and return it.

    Each cell is saved as it finishes. After Ctrl-C or a kill, the same call plays only the missing ones,
    once a few games of the finished ones have come out as before.

    Args:
        study: The path of a TOML study file, or a dictionary with the same keys, which may hold any policy or
            setting that `simulate` takes. A file in another folder is played by a process that works there.
        out: A folder that is new, empty or this very study's. Any other is refused.
        format: `"csv"` writes results.csv, and `"parquet"` results.parquet.
        workers: Threads for each cell: by default all cores, or one on a cluster.
        scheduler: The address of a Dask scheduler to run on. The results are the same.
        progress: Whether to show a progress bar.
    """
    check_choice("format", format, FORMATS)
    workers, folder = check_workers(workers), Path(out).absolute()
    file = Path(study).absolute() if isinstance(study, str | os.PathLike) else None
    if file and file.is_file() and not file.parent.samefile("."):
        # Its paths count from its own folder, and so do any that its policies open.
        again = functools.partial(
            sweep, file, folder, format=format, workers=workers, scheduler=scheduler, progress=progress
        )
        return call_in_folder(file.parent, again)
    loaded = load_study(study)
    with needs_extra("studies"):  # now, rather than after hours of play
        import pandas  # noqa: F401
        import pyarrow  # noqa: F401
    play: Player = functools.partial(play_here, workers)
    if scheduler is not None:
        from competing_bandits_env.experiments.sweeps.cluster import check_shippable, play_on_cluster

        check_shippable(loaded)
        play = functools.partial(play_on_cluster, scheduler, workers)
    replay = functools.partial(replay_cells, loaded, folder, play, progress)
    with claim_folder(folder, "sweep", loaded.identity(), replay, loaded.seatings()):
        total = len(loaded.cells)
        missing = {
            index: (cell, loaded.sizes)
            for index, cell in enumerate(loaded.cells)
            if not cell_path(folder, index).exists()
        }
        with (
            progress_bar("Cells", total, progress, total - len(missing)) as bar,
            contextlib.closing(play(missing)) as played,
        ):
            for index, columns in played:
                save_cell(cell_path(folder, index), columns)
                bar.advance()
        table = _gather(loaded, folder)
        write_table(table, folder / f"results.{format}")
    return table


def _gather(study: Study, folder: Path) -> "pd.DataFrame":
    import pandas as pd

    stored = [
        table_rows(load_cell(cell_path(folder, i)), each, study.sizes) for i, each in enumerate(study.cells)
    ]
    cell = np.repeat(np.arange(len(stored)), [len(columns["firm"]) for columns in stored])
    measures = pd.DataFrame(
        {name: np.concatenate([columns[name] for columns in stored]) for name in stored[0]}
    )
    labels = [each.labels for each in study.cells]
    seats = pd.DataFrame(
        [
            (index, firm, label, _rivals_text(lineup[:firm] + lineup[firm + 1 :]))
            for index, lineup in enumerate(labels)
            for firm, label in enumerate(lineup)
        ],
        columns=["cell", "firm", "policy", "rivals"],
    )
    settings = pd.DataFrame(setting_columns([each.config for each in study.cells]))
    options = [
        {name: json.dumps(v) if is_list(v) else v for name, v in each.options.items()} for each in study.cells
    ]
    settings = settings.join(pd.DataFrame(options))
    table = measures.assign(cell=cell).merge(seats, "left", ["cell", "firm"]).join(settings, on="cell")
    table = table[list(dict.fromkeys([*seats.columns, *table.columns]))]
    return table.assign(n_games=study.sizes.n_games, seed=study.sizes.seed, format_version=FORMAT_VERSION)


def _rivals_text(labels: list[str]) -> str:
    return "".join(labels) if len(labels) < 2 else json.dumps(labels, ensure_ascii=False)
