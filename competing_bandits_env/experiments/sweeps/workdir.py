"""Calling a function with another working folder. All threads share theirs, so that takes another process."""

import _thread
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

_SECONDS_TO_STOP = 5


def call_in_folder(folder: Path, call: Callable[[], Any]) -> Any:
    """Return what `call` returns, or raise what it raises. The process stops if this one does."""
    paths = os.pathsep.join([*map(str, sys.path), *(str(Path(entry).absolute()) for entry in sys.path)])
    with tempfile.TemporaryDirectory() as scratch:
        note = Path(scratch, "call")
        note.write_bytes(pickle.dumps(call))
        command = [sys.executable, "-P", "-c", f"from {__name__} import _answer; _answer()", str(note)]
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, cwd=folder, env=os.environ | {"PYTHONPATH": paths}
        )
        try:
            child.wait()
        finally:
            child.communicate()  # which closes its input, and so tells it to stop
        if child.returncode:
            raise ChildProcessError(
                f"The process that played in {folder} ended with status {child.returncode}."
            )
        value, error = pickle.loads(note.read_bytes())
    if error is not None:
        raise error
    return value


def _stop_with_caller() -> None:
    os.read(0, 1)  # returns when the caller closes the pipe, or dies
    _thread.interrupt_main(signal.SIGTERM)
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


def _answer() -> None:
    note = Path(sys.argv[1])
    # Ctrl-C reaches every process of a terminal, and is the caller's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_stop_with_caller, daemon=True).start()
    try:
        outcome: tuple[Any, Exception | None] = pickle.loads(note.read_bytes())(), None
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:
        error.add_note(f"In the process that played in {Path.cwd()}:\n{traceback.format_exc()}")
        outcome = None, error
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:  # not every exception of a user's can be rebuilt
            outcome = None, RuntimeError(error.__notes__[-1])
    note.write_bytes(cloudpickle.dumps(outcome))
