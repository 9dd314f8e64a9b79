"""Other processes, for plain policies, which gain nothing from threads. They outlast a run by a minute."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

_IDLE_SECONDS = 60
_one_run = threading.Lock()  # all runs share the executor, and a run that fails kills it


def map_in_processes(
    task: Callable[[Any], Any], items: Sequence[Any], workers: int
) -> Generator[tuple[Any, Any], None, None]:
    """Yield each item with its result, as they finish. The user's script is not run again."""
    import loky  # here, because few runs need it

    with _one_run:
        executor = loky.get_reusable_executor(
            workers, timeout=_IDLE_SECONDS, initializer=_follow, initargs=(os.getpid(),)
        )
        waiting, surroundings = iter(items), (Path.cwd(), np.geterr())
        running: dict[Any, Any] = {}
        try:
            while True:
                for item in islice(waiting, 2 * workers - len(running)):
                    running[executor.submit(_do, task, item, *surroundings)] = item
                if not running:
                    return
                # In steps, or Windows would not notice Ctrl-C.
                for future in wait(running, 0.1, FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            if running:  # a policy may never return
                executor.shutdown(kill_workers=True)


def _do(task: Callable[[Any], Any], item: Any, folder: Path, float_errors: Any) -> Any:
    os.chdir(folder)
    with np.errstate(**float_errors):
        return task(item)


def _follow(caller: int) -> None:
    """Leave Ctrl-C to the caller, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_caller() -> None:
        if os.name == "nt":  # where a process keeps the number of a parent that has gone
            multiprocessing.parent_process().join()  # type: ignore[union-attr]
        while os.name != "nt" and os.getppid() == caller:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with_caller, daemon=True).start()
