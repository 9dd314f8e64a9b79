import os
import signal

import pytest
from hypothesis import settings

# Tests run in parallel processes, and must not open windows.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["SDL_VIDEODRIVER"] = "dummy"

# A shell's background jobs ignore Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_LONG = ("test_docs.py", "_learns_and_", "compile_at_once", "numba_5566", "all_printed_cells", "test_cluster")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Each worker starts on an equal stretch of the list. Begin each with long tests, so none ends alone."""
    n_workers = getattr(config, "workerinput", {}).get("workercount", 1)
    long = [item for item in items if any(word in item.nodeid for word in _LONG)]
    rest, ordered = [item for item in items if item not in long], []
    for worker in range(n_workers):
        own = long[worker::n_workers]
        room = max((len(items) - len(ordered)) // (n_workers - worker) - len(own), 0)
        ordered, rest = ordered + own + rest[:room], rest[room:]
    if n_workers > 1:
        items[:] = ordered + rest
