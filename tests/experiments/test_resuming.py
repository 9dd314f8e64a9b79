"""A folder goes on only with code that plays its stored games as they were played."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from competing_bandits_agents.rl import exploitability, psro, train
from competing_bandits_env import choice_rule, make_policy, reputation_rule, sweep
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.payoffs import round_robin
from competing_bandits_env.experiments.storage.folders import OtherRunError

SEARCH = {"steps": 20, "horizon": 10, "progress": False}
HIDDEN = {}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


class Exploring:
    def __init__(self, rate):
        self._rate = rate

    def __call__(self, function):
        def policy(firm):
            return int(firm.random() * firm.n_arms) if firm.random() < self._rate else function(firm)

        return policy


def decorator(version):
    return {"policies": [Exploring(0.1 + version / 100)(lambda firm: 0), "greedy"]}


def a_global(version):
    HIDDEN["arm"] = version
    return {"policies": [lambda firm: HIDDEN["arm"], "greedy"]}


def a_data_file(version):
    Path("arm.txt").write_text(str(version))

    class Reader:
        def __init__(self):
            self._arm = int(Path("arm.txt").read_text())

        def act(self, firm):
            return self._arm

    return {"policies": [Reader, "greedy"]}


def only_one_market(version):
    return {"policies": [lambda firm: version * (firm.horizon == 20), "greedy"]}


def an_instance(version):
    return {"policies": ["greedy"], "settings": {"instance": lambda rng, n: rng.random(n) / (1 + version)}}


def a_choice_rule(version):
    return {"policies": ["greedy"], "settings": {"choice": choice_rule(lambda market: version)}}


def a_reputation_rule(version):
    return {
        "policies": ["greedy"],
        "settings": {"reputation": reputation_rule(lambda review: abs(version - review.reward))},
    }


@pytest.mark.parametrize("per_game", [False, True])
@pytest.mark.parametrize(
    "part", [decorator, a_global, a_data_file, only_one_market, an_instance, a_choice_rule, a_reputation_rule]
)
def test_a_sweep_never_mixes_cells_from_before_and_after_a_change(part, per_game):
    rest = {"n_games": 40, "per_game": per_game, "grid": {"horizon": [10, 20, 30]}}
    whole = sweep(part(0) | rest, "out")
    max(Path("out/cells").iterdir()).unlink()
    before = contents()
    with pytest.raises(OtherRunError, match=r"differs in: (policies|settings)\."):
        sweep(part(1) | rest, "out")
    assert contents() == before
    pd.testing.assert_frame_equal(sweep(part(0) | rest, "out"), whole)


def test_a_resumed_sweep_replays_only_a_little():
    def counted(firm):
        HIDDEN["turns"] += 1
        return 0

    study, turns = {"lineups": [[counted]], "n_games": 1000, "settings": {"horizon": 5}}, []
    for _ in range(2):
        HIDDEN["turns"] = 0
        sweep(study, "out", workers=1)
        turns.append(HIDDEN["turns"])
    assert 0 < turns[1] < turns[0] / 20


def test_an_edit_that_no_stored_game_shows_is_still_another_study():
    def mine(firm):
        return 0 if firm.horizon < 100 else 1

    study = {"n_games": 2, "settings": {"horizon": 5}}
    sweep(study | {"policies": [mine]}, "out")

    def mine(firm):
        return 0 if firm.horizon < 100 else 2

    with pytest.raises(OtherRunError, match=r"differs in: policies\.mine\. "):
        sweep(study | {"policies": [mine]}, "out")


def play_tournament(policy):
    status = main(["tournament", policy, "greedy", "--n-games", "20", "--horizon", "10", "--out", "out"])
    if status:
        raise OtherRunError


RUNS = {
    "tournament": play_tournament,
    "train": lambda policy: train("out", ["greedy", policy], eval_games=20, **SEARCH),
    "exploitability": lambda policy: exploitability(policy, 20, out="out", **SEARCH),
    # The policy is too weak to be in any mix, so no reply is trained against it.
    "psro": lambda policy: psro("out", ["oracle", policy], iterations=1, n_games=100, **SEARCH),
}


@pytest.mark.parametrize("command", RUNS)
def test_every_command_notices_a_changed_data_file(command):
    Path("mine.py").write_text(
        "ARM = int(open('arm.txt').read())\ndef mine(firm): return ARM", encoding="utf-8"
    )
    Path("arm.txt").write_text("0", encoding="utf-8")
    for _ in range(2):
        RUNS[command]("mine.py:mine")
    before = contents()
    Path("arm.txt").write_text("1", encoding="utf-8")
    with pytest.raises(OtherRunError):
        RUNS[command]("mine.py:mine")
    assert contents() == before


def test_a_tournament_is_the_same_whatever_a_release_takes_for_the_cap(monkeypatch):
    words = ["tournament", "oracle", "random", "--horizon", "10", "--out", "out"]
    assert main(words) == 0
    monkeypatch.setattr(round_robin, "MOST_GAMES", 64_000)
    assert main(words) == 0 and main([*words, "--max-games", "2000"]) == 2


def test_a_changed_start_is_another_run_and_a_moved_one_is_not():
    make_policy("generalist").save("start.safetensors")
    train("out", start="start.safetensors", **SEARCH)
    shutil.move("start.safetensors", "moved.safetensors")
    train("out", start="moved.safetensors", **SEARCH)
    with pytest.raises(OtherRunError, match="differs in: start"):
        train("out", start="ppo_uniform", **SEARCH)


@pytest.mark.parametrize(
    "run",
    [
        lambda policy: sweep({"policies": [policy], "n_games": 2, "settings": {"horizon": 5}}, "out"),
        RUNS["train"],
        RUNS["psro"],
    ],
)
def test_a_shared_policy_cannot_be_resumed(run):
    class Learner:
        turns = 0

        def act(self, firm):
            self.turns += 1
            return self.turns % firm.n_arms

    learner = Learner()
    run(make_policy(learner, shared=True))
    turns, before = learner.turns, contents()
    with pytest.raises(ValueError, match="'Learner' is shared, so what it learned"):
        run(make_policy(learner, shared=True))
    assert (learner.turns, contents()) == (turns, before)
