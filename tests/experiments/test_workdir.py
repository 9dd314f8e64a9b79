"""A study in another folder leaves the caller's working folder alone."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import pytest

from competing_bandits_env import sweep

# It says that it is playing, and then waits to be let go on.
WAITING = """
import pathlib, time

def mine(firm):
    pathlib.Path("playing").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return int(pathlib.Path("arm.txt").read_text())
"""
STUDY = 'lineups = [["mine.py:mine"]]\nn_games = 1\n[settings]\ninstance = [0, 1]\nhorizon = 5'


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    files = {"study/mine.py": WAITING, "study/s.toml": STUDY, "study/arm.txt": "1", "arm.txt": "0"}
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")


def test_other_threads_go_on_in_their_own_folder(tmp_path, capfd):
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(sweep, "study/s.toml", "first")
        while not (first.done() or (tmp_path / "study/playing").exists()):
            time.sleep(0.01)
        try:
            assert Path.cwd() == tmp_path
            sweep({"policies": ["greedy"], "n_games": 2}, "second")
        finally:
            (tmp_path / "study/go").touch()
    assert first.result().total_reward[0] == 5 and capfd.readouterr() == ("", "")
    assert (tmp_path / "first/results.csv").exists() and (tmp_path / "second/results.csv").exists()


@pytest.mark.parametrize(
    ("body", "error", "text"),
    [("1 / 0", ZeroDivisionError, "by zero"), ("import os; os._exit(3)", ChildProcessError, "status 3")],
)
def test_a_failure_reaches_the_caller(body, error, text):
    Path("study/mine.py").write_text(f"def mine(firm): {body}", encoding="utf-8")
    with pytest.raises(error, match=text):
        sweep("study/s.toml", "out")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_the_study_stops_with_its_caller(signal_name):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from competing_bandits_env import sweep; sweep('study/s.toml', 'out')"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as caller:
        while caller.poll() is None and not Path("study/playing").exists():
            time.sleep(0.01)
        caller.send_signal(getattr(signal, signal_name))
    try:
        with filelock.FileLock("out/.lock", timeout=30):  # which the study holds for as long as it runs
            assert not Path("out/manifest.json").exists()
    finally:
        Path("study/go").touch()
