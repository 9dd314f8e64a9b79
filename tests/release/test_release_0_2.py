"""What release 0.2.0 added must also play, load and resume alike for good.

With that release, and tests/ on the path, running this file made `stored-0.2/`.
"""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import golden
from competing_bandits_agents.rl import search, train
from competing_bandits_env import BenchmarkResult, benchmark, sweep

STORED = Path(__file__).with_name("stored-0.2")
POLICIES = [
    *("gittins", "kl_ucb", "bayes_ucb", "boltzmann", "exp3", "discounted_index", "discounted_thompson"),
    *("generalist", "drift_specialist", "greedy", "thompson", "ucb"),
]
MARKETS = {
    "default": {},
    "discounted": {"reputation": "discounted", "review_rate": (0.7, 0.3), "loyalty": 0.05},
    "late": {"reputation": "bayesian_average", "n_firms": 3, "entry": (0, 20, 5), "choice": "softmax"},
    "shared": {"data_sharing": 0.4, "head_start": 15},
    "drift": {"drift": 0.02, "window": 20},
}
TRAINING = {"steps": 2000, "eval_every": 1000, "eval_games": 50, "horizon": 100, "progress": False}
STUDY = {"lineups": [["gittins", "greedy"]], "n_games": 20, "grid": {"drift": [0.0, 0.01]}}


def play(policy):
    return {name: golden.simulated(policy, market | {"horizon": 150}) for name, market in MARKETS.items()}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("policy", [*POLICIES, "training/firm.safetensors"])
def test_the_same_games_are_played(policy, stored):
    assert play(policy) == json.loads(Path("games.json").read_bytes())[policy]


def test_a_search_goes_on_from_its_checkpoint(stored):
    before = pd.read_csv("training/learning_curve.csv").drop(columns="kept")
    with mock.patch.object(
        search.Search, "restore", autospec=True, side_effect=search.Search.restore
    ) as restore:
        train("training", ["greedy"], **TRAINING)
    after = pd.read_csv("training/learning_curve.csv").drop(columns="kept")
    assert restore.called and len(after) > len(before)
    pd.testing.assert_frame_equal(after[: len(before)], before)


def test_a_half_finished_sweep_resumes_to_the_same_table(stored):
    pd.testing.assert_frame_equal(sweep(STUDY, "sweep"), sweep(STUDY, "anew"))


def test_another_study_or_run_is_still_refused(stored):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    impostor = {"policy": "greedy", "label": "gittins"}
    for change in ({"grid": {"drift": [0.01, 0.0]}}, {"lineups": [[impostor, "greedy"]]}):
        with pytest.raises(ValueError, match=r"differs in: (cells|policies\.gittins)"):
            sweep(STUDY | change, "sweep")
    with pytest.raises(ValueError, match=r"differs in: rivals\.greedy"):
        train("training", [{"policy": "random", "label": "greedy"}], **TRAINING)
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_benchmark_result_is_scored_alike():
    ours, theirs = benchmark("greedy", 10, suite="strategy"), BenchmarkResult.load(STORED / "benchmark.json")
    np.testing.assert_array_equal(ours.shares, theirs.shares)


def record():
    STORED.mkdir()
    os.chdir(STORED)
    learn_until = search.Search.learn_until

    def stop_half_way(learner, steps, on_progress):
        if steps > 1500:
            raise KeyboardInterrupt
        learn_until(learner, steps, on_progress)

    with mock.patch.object(search.Search, "learn_until", stop_half_way), pytest.raises(KeyboardInterrupt):
        train("training", ["greedy"], **TRAINING)
    games = {policy: play(policy) for policy in (*POLICIES, "training/firm.safetensors")}
    Path("games.json").write_text(json.dumps(games, indent=1) + "\n", encoding="utf-8")
    sweep(STUDY, "sweep")
    for path in (Path("sweep/results.csv"), max(Path("sweep/cells").iterdir())):
        path.unlink()
    benchmark("greedy", 10, suite="strategy").save("benchmark.json")


if __name__ == "__main__":
    record()
