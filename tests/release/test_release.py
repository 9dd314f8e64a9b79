"""What release 0.1.0 played and stored must play, load and resume alike for good."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from stable_baselines3 import PPO

import golden
from competing_bandits_agents.rl import MarketVecEnv, from_sb3, load_firm, storage, train
from competing_bandits_env import benchmark, sweep
from competing_bandits_env.cli import main

STORED = Path(__file__).with_name("stored")
GAMES = json.loads((STORED / "games.json").read_text(encoding="utf-8"))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the stored files, as the current folder."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("name", golden.PLAYS)
def test_the_same_games_are_played(name):
    assert {key: golden.PLAYS[name](market) for key, market in golden.MARKETS.items()} == GAMES[name]


def test_a_firm_and_an_sb3_model_play_the_same_games():
    assert golden.simulated(STORED / "firm.safetensors", {}) == GAMES["stored"]["firm"]
    model = from_sb3(PPO.load(STORED / "sb3-model.zip"), env=MarketVecEnv(), normalize=False)
    assert golden.simulated(model, {}) == GAMES["stored"]["sb3"]
    assert load_firm(STORED / "firm.safetensors").record["settings"]["horizon"] == 40


def test_a_checkpoint_goes_on_from_its_own_actor(stored):
    """With a rate of zero nothing is learned, so the actor at the end is the one that was restored."""
    before, then = storage.read("training/checkpoint.safetensors", "checkpoint")
    train("training", golden.TRAINING_RIVALS, **golden.TRAINING | {"ppo": {"n_envs": 24, "learning_rate": 0}})
    after, now = storage.read("training/checkpoint.safetensors", "checkpoint")
    actor = [name for name in before if ".actor." in name]
    assert len(actor) == 8 and all((after[name] == before[name]).all() for name in actor)
    assert now["history"][:-1] == then["history"] and now["history"][-1]["steps"] == 3072
    assert storage.read("training/version-1/checkpoint.safetensors", "checkpoint")[1] == then


def test_a_finished_run_keeps_its_firm_and_a_sweep_of_that_firm_goes_on(stored):
    shutil.copy("finished-checkpoint.safetensors", "training/checkpoint.safetensors")
    shutil.copy("firm.safetensors", "training/firm.safetensors")
    train("training", golden.TRAINING_RIVALS, **golden.TRAINING)
    assert Path("training/version-1/firm.safetensors").read_bytes() == Path("firm.safetensors").read_bytes()
    shutil.copy("training/firm.safetensors", "firm.safetensors")
    assert len(sweep("study.toml", "sweep")) == len(pd.read_csv("finished-sweep.csv"))


def test_a_half_finished_sweep_resumes_to_the_same_table(stored):
    kept = {path: path.read_bytes() for path in Path("sweep/cells").iterdir()}
    sweep("study.toml", "sweep")
    theirs = pd.read_csv("finished-sweep.csv").filter(regex="(?<!_ci95)(?<!format_version)$")
    pd.testing.assert_frame_equal(pd.read_csv("sweep/results.csv")[theirs.columns], theirs)
    # The stored cells get the same intervals as cells that are played now.
    pd.testing.assert_frame_equal(sweep("study.toml", "sweep"), sweep("study.toml", "anew"))
    assert kept == {path: path.read_bytes() for path in kept}


@pytest.mark.parametrize("command", [golden.TOURNAMENT, golden.REPORT])
def test_a_folder_is_still_its_commands_and_loses_nothing(command, stored):
    folder = Path(command.split()[-1])
    results = {path.read_bytes() for path in folder.glob("*.csv")}
    assert main([*command.split(), "--seed", "1"]) == 2
    assert main(command.split()) == 0
    assert results <= {path.read_bytes() for path in folder.rglob("*.csv")}


def test_a_benchmark_result_is_scored_alike():
    theirs, ours = json.loads((STORED / "benchmark.json").read_bytes()), benchmark("greedy", 20)
    assert [(row.name, row.share) for row in (*ours.scenarios, ours.score)] == [
        (row["name"], pytest.approx(row["share"])) for row in (*theirs["scenarios"], theirs["score"])
    ]


def test_an_edit_since_the_release_is_still_noticed(stored):
    Path("mine_helper.py").write_text("PATIENCE = 1\n")
    with pytest.raises(ValueError, match=r"differs in: policies\.steady"):
        sweep("study.toml", "sweep")
    with pytest.raises(ValueError, match=r"differs in: rivals\.steady"):
        train("training", golden.TRAINING_RIVALS, **golden.TRAINING)
    assert main(golden.TOURNAMENT.split()) == 2
