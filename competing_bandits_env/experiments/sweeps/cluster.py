"""Playing a study's cells on a Dask cluster."""

import contextlib
import itertools
import pickle
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from competing_bandits_env.experiments.storage.fingerprint import FILES, hash_path
from competing_bandits_env.experiments.storage.folders import package_version
from competing_bandits_env.experiments.sweeps.cells import Columns, play_cell
from competing_bandits_env.experiments.sweeps.study import Cell, Study
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.usercode.pickling import Portable

with needs_extra("cluster"):
    from distributed import Client, KilledWorker, as_completed

_CONNECT_SECONDS = 10
_one_folder = threading.Lock()  # a worker's threads share their current folder


def play_on_cluster(
    scheduler: str, study: Study, indices: Sequence[int], workers: int | None
) -> Generator[tuple[int, Columns], None, None]:
    """Yield each cell's index and results as it finishes. Dask replays the cells of a worker that dies.

    Policies travel with their cells and results come back here, so the machines need no shared disk.
    """
    # Dask's own threads fill a worker's cores, so each cell takes just one unless told otherwise.
    described = study.identity(study.folder / "runs")["policies"].values()
    files = {name: digest for policy in described for name, digest in policy[FILES].items()}
    arguments = (
        package_version(),
        study.folder,
        files,
        study.sizes,
        workers or 1,
    )
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from None
    with client:
        waiting = iter(indices)
        running = as_completed(loop=client.loop)
        index_of: dict[Any, int] = {}
        while True:
            # A few cells ahead of the workers and no more, however large the study.
            room = 4 * sum(client.nthreads().values()) + 4 - len(index_of)
            for index in itertools.islice(waiting, max(room, 0)):
                future = client.submit(
                    _play, pickle.dumps(Portable(study.cells[index])), *arguments, pure=False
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


def _play(pickled_cell: bytes, version: str, folder: Path, files: dict[str, str], *arguments: Any) -> Columns:
    if package_version() != version:
        raise ValueError(
            f"A worker has competing-bandits-env {package_version()}, but this machine has {version}. "
            "Install the same release on both."
        )
    try:
        cell: Cell = pickle.loads(pickled_cell)
    except ImportError as error:
        raise ValueError(f"A worker cannot load a policy: {error}. Install that on the workers.") from None
    if not files:
        return play_cell(cell, *arguments)
    with _one_folder, contextlib.chdir(folder if folder.is_dir() else "."):
        for name, digest in files.items():
            if Path(name).exists() and hash_path(Path(name)) != digest:
                raise ValueError(f"A worker's {name} differs from the one on this machine.")
        return play_cell(cell, *arguments)
