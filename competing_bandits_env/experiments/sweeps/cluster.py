"""Playing a study's cells on a Dask cluster."""

import contextlib
import itertools
import pickle
import socket
from collections.abc import Generator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from competing_bandits_env.experiments.storage.folders import package_version
from competing_bandits_env.experiments.storage.replay import agree
from competing_bandits_env.experiments.sweeps.cells import FIRST_GAMES, Columns, Jobs, play_cell
from competing_bandits_env.experiments.sweeps.study import Cell, Sizes, Study
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.usercode.pickling import Portable

with needs_extra("cluster"):
    from distributed import Client, KilledWorker, as_completed

_CONNECT_SECONDS = 10
_ADVICE = "Start the workers in a folder that has the study's files, or open those by their full paths."


def check_shippable(study: Study) -> None:
    for label, (policy, _) in study.appearances().items():
        if policy.shared:
            raise ValueError(
                f"Policy {label!r} is shared, so it must play all its games in this process, in order. "
                "Run the study without a scheduler."
            )


def play_on_cluster(
    scheduler: str, workers: int | None, jobs: Jobs
) -> Generator[tuple[int, Columns], None, None]:
    """A worker may lack a file or a module that the user's code reads, or have another.

    So the first cell in which each place plays each piece of that code is checked by a replay here.
    """
    checked: set[tuple[str, Any]] = set()
    with contextlib.closing(_results(scheduler, workers, jobs)) as results:
        for index, (place, columns) in results if jobs else ():
            cell, sizes = jobs[index]
            code = [*cell.labels, *(repr(v) for v in cell.config.to_dict().values() if callable(v))]
            if cell.users_code and (new := {(place, each) for each in code} - checked):
                here = play_cell(cell, sizes.sample(cell.config), None)
                if not agree(here[FIRST_GAMES], columns[FIRST_GAMES]):
                    raise ValueError(
                        f"The worker in {place} plays other games than this machine with "
                        f"{' or '.join(cell.users_code)}, so it reads other files or modules. {_ADVICE}"
                    )
                checked |= new
            yield index, columns


def _results(scheduler: str, workers: int | None, jobs: Jobs) -> Generator[tuple[int, Any], None, None]:
    """Yield what `_play` gives for each cell as it finishes. Dask replays the cells of a worker that dies.

    Policies travel with their cells and results come back here, so the machines need no shared disk.
    """
    # Dask's own threads fill a worker's cores, so each cell takes just one unless told otherwise.
    version, workers = package_version(), workers or 1
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from None
    with client:
        waiting = iter(jobs.items())
        running = as_completed(loop=client.loop)
        index_of: dict[Any, int] = {}
        while True:
            # A few cells ahead of the workers and no more, however large the study.
            room = 4 * sum(client.nthreads().values()) + 4 - len(index_of)
            for index, (cell, sizes) in itertools.islice(waiting, max(room, 0)):
                future = client.submit(
                    _play, pickle.dumps(Portable(cell)), version, sizes, workers, pure=False
                )
                index_of[future] = index
                running.add(future)
            if not index_of:
                return
            for future in running.next_batch():
                try:
                    yield index_of.pop(future), future.result()
                except (KilledWorker, CancelledError) as error:
                    raise ValueError(f"The cluster gave up on a cell. Run again to resume. {error}") from None


def _play(pickled_cell: bytes, version: str, sizes: Sizes, workers: int) -> tuple[str, Columns]:
    """Where the cell was played, and its results."""
    if package_version() != version:
        raise ValueError(
            f"A worker has competing-bandits-env {package_version()}, but this machine has {version}. "
            "Install the same release on both."
        )
    try:
        cell: Cell = pickle.loads(pickled_cell)
    except ImportError as error:
        raise ValueError(f"A worker cannot load a policy: {error}. Install that on the workers.") from None
    place = f"{Path.cwd()} on {socket.gethostname()}"
    try:
        return place, play_cell(cell, sizes, workers)
    except FileNotFoundError as error:
        raise ValueError(f"The worker in {place} cannot find {error.filename!r}. {_ADVICE}") from error
