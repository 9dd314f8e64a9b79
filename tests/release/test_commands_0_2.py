"""Folders that release 0.2.0 wrote with a user's own policy, rule and instance.

With that release installed, running this file made `stored-0.2-commands/`.
"""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from competing_bandits_env.cli import main

STORED = Path(__file__).with_name("stored-0.2-commands")
FILES = {
    "numbers.txt": "7 1 0",
    "mine.py": """from pathlib import Path

PATIENCE, SCALE, FAVOURITE = map(int, Path("numbers.txt").read_text(encoding="utf-8").split())


def steady(firm):
    return firm.customers // PATIENCE % firm.n_arms


def means(rng, n_arms, top=1.0):
    return top * rng.random(n_arms) / SCALE


def habit(market):
    return FAVOURITE
""",
    "study.toml": """n_games = 10
lineups = [["mine.py:steady", "generalist"]]

[settings]
horizon = 20

[grid]
instance = ["mine.py:means", "mine.py:means(top=0.5)"]
choice = ["hardmax", "mine.py:habit"]
""",
}
MARKET = "--horizon 20 --instance mine.py:means --n-games 50"
COMMANDS = {
    "sweep": "sweep study.toml",
    "tournament": f"tournament mine.py:steady greedy --n-firms 3 {MARKET}",
    "exploitability": f"exploitability mine.py:steady --steps 20 {MARKET}",
    "psro": f"psro mine.py:steady --iterations 1 --steps 20 {MARKET}",
}


def run(command):
    return main([*COMMANDS[command].split(), "--out", command])


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_folder_refuses_an_edit_and_then_resumes_with_nothing_lost(command, capsys):
    def contents():
        return {path.read_bytes() for path in Path(command).rglob("*") if path.is_file()}

    before = contents()
    edits = [("mine.py", "// PATIENCE", "// 6"), ("numbers.txt", "7 1", "7 2")]
    for name, old, new in edits + [("numbers.txt", "0", "1")] * (command == "sweep"):
        Path(name).write_text(FILES[name].replace(old, new), encoding="utf-8")
        assert run(command) == 2 and "now gives other games" in capsys.readouterr().err
        Path(name).write_text(FILES[name], encoding="utf-8")
    assert run(command) == run(command) == 0
    assert before <= contents()


def test_a_half_finished_sweep_gives_the_table_of_an_unbroken_one():
    assert run("sweep") == 0
    pd.testing.assert_frame_equal(pd.read_csv("sweep/results.csv"), pd.read_csv("finished-sweep.csv"))


def record():
    STORED.mkdir()
    os.chdir(STORED)
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")
    assert not any(map(run, COMMANDS))
    Path("sweep/results.csv").rename("finished-sweep.csv")
    for path in [max(Path("sweep/cells").iterdir()), *Path().rglob("*.png")]:
        path.unlink()


if __name__ == "__main__":
    record()
