"""What holds for every command: its shortest form runs, it keeps a user's files, and it can be piped."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from competing_bandits_agents.rl import recipe
from competing_bandits_env import benchmark, cli
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.papers import contents, report
from competing_bandits_env.experiments.payoffs import round_robin
from competing_bandits_env.policy.games import Games

ROOT = Path(__file__).parents[1]
#: Each command's required arguments, something that it prints, and a file that it writes.
SHORTEST = {
    "play": (["greedy"], "market share", None),
    "tournament": ([], "quilibri", None),
    "best-replies": (["epsilon_greedy(epsilon=0..0.3)"], "quilibri", None),
    "sweep": (["study.toml"], "Wrote 8 rows", "runs/study/results.csv"),
    "reproduce": ([], "index.html", "report/index.html"),
    "train": ([], "Play it with", "runs/firm/firm.safetensors"),
    "exploitability": (["greedy"], "each reply gains", None),
    "psro": ([], "iterations.csv", "runs/psro/iterations.csv"),
    "benchmark": (["greedy"], "Score", "benchmark-greedy.json"),
    "render": (["greedy"], "market.gif", "market.gif"),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def few_sections(**run):
    items = contents.all_items(**run | {"n_games": 10, "longest_horizon": 1000})
    return [item for item in items if item.name in ("table-2", "figure-7")]


@pytest.fixture
def small_defaults(monkeypatch):
    monkeypatch.setitem(recipe.DEFAULT_STEPS, "search", 1000)
    monkeypatch.setattr(round_robin, "MOST_GAMES", 1000)
    monkeypatch.setattr(report, "all_items", few_sections)
    monkeypatch.setattr("competing_bandits_agents.rl.replies.measuring_games", lambda n_games, matchup: 100)
    from competing_bandits_agents.rl import psro

    monkeypatch.setitem(psro.__kwdefaults__, "steps", 1000)


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_the_shortest_form_runs(command, small_defaults, capsys):
    arguments, printed, written = SHORTEST[command]
    Path("study.toml").write_text('policies = ["greedy", "thompson"]', encoding="utf-8")
    assert main([command, *arguments]) == 0
    assert printed in capsys.readouterr().out
    assert written is None or Path(written).stat().st_size > 0


BENCHMARK = "benchmark greedy --n-games 2 --out notes"
BEST_REPLIES = "best-replies DEG(epsilon=0..0.3) --points 2 --n-games 2 --horizon 9"
RENDER = "render greedy --frames 1"
WRITERS = [
    (BENCHMARK, "notes.json"),
    (BENCHMARK, "notes.png"),
    *((f"{BEST_REPLIES} --out notes.{suffix}", f"notes.{suffix}") for suffix in ("png", "pdf", "svg")),
    (RENDER, "market.gif"),
]


def refusal_before_any_game(words, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(Games, "start", lambda *_, **__: pytest.fail("A game was played."))
        assert main(words.split()) == 2
    return capsys.readouterr().err


@pytest.mark.parametrize(("words", "name"), WRITERS)
def test_a_command_replaces_its_own_file_and_no_other(words, name, monkeypatch, capsys):
    file = Path(name)
    for mine in (b'{"format_version": 1}', b"[]", (ROOT / "docs/images/psro.png").read_bytes()):
        file.write_bytes(mine)
        assert f"{name} exists" in refusal_before_any_game(words, monkeypatch, capsys)
        assert file.read_bytes() == mine and list(Path().iterdir()) == [file]
    file.write_bytes(b"")  # as mktemp leaves it
    assert main(words.split()) == 0
    first = file.read_bytes()
    assert main(words.replace("greedy", "thompson").replace("0.3", "0.9").split()) == 0
    assert first and file.read_bytes() != first


def test_a_command_keeps_another_commands_picture(monkeypatch, capsys):
    assert main(BENCHMARK.split()) == 0
    assert "exists" in refusal_before_any_game(f"{BEST_REPLIES} --out notes.png", monkeypatch, capsys)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("benchmark greedy --against old.json --out old", "would replace old.json"),
        ("benchmark greedy --against old.json --out folder.gif/../old.json", "would replace old.json"),
        ("benchmark greedy --against old.json --suite strategy", "different suites"),
        ("benchmark greedy --against old.json --suite papers", "Did you mean 'paper'"),
        ("benchmark greedy --against old.json --seeds 1", "share no seed"),
        ("benchmark greedy --against benchmark.json", "no games to compare"),
        ("benchmark greedy --against missing.json", "missing.json"),
        ("benchmark greedy --workers 0", "workers"),
        ("benchmark greedy --out old.json/new", "not a folder"),
        (f"{BEST_REPLIES} --out old.json/new.png", "not a folder"),
        (f"{BEST_REPLIES} --out new.png --head-start 5", "equal firms"),
        (f"{RENDER} --out old.json/new.gif", "not a folder"),
        (f"{RENDER} --out folder.gif", "exists"),
    ],
)
def test_arguments_are_checked_before_the_games(words, message, monkeypatch, capsys):
    benchmark("thompson", 2).save("old.json")
    shutil.copy(ROOT / "tests/release/stored/benchmark.json", ".")
    Path("folder.gif").mkdir()
    assert message in refusal_before_any_game(words, monkeypatch, capsys)


@pytest.mark.parametrize(
    ("words", "unbuffered"), [("play greedy --n-games 2", ""), (BENCHMARK, "1"), ("play --help", "")]
)
def test_a_command_ends_quietly_when_its_reader_has_gone(words, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "competing_bandits_env.cli", *words.split()]
    variables = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, env=variables)
    os.close(writing)
    assert done.returncode == 141
    assert [line for line in done.stderr.splitlines() if not line.startswith("Compiling")] == []


def test_a_policys_own_broken_pipe_is_reported(capsys):
    Path("mine.py").write_text("def act(firm):\n    raise BrokenPipeError('my solver')", encoding="utf-8")
    assert main(["play", "mine.py:act", "--n-games", "1"]) == 2
    assert "my solver" in capsys.readouterr().err
