import numpy as np
import pytest

from competing_bandits_agents.rl import load_firm, storage, train
from competing_bandits_agents.rl.learner import Learner
from competing_bandits_env import simulate
from competing_bandits_env.cli import main

TINY = {
    "steps": 3072,
    "eval_every": 768,
    "eval_games": 50,
    "horizon": 40,
    "progress": False,
    "ppo": {"n_envs": 24, "n_steps": 16, "batch_size": 128},
}


def history(folder):
    return storage.read(folder / "checkpoint.safetensors", "checkpoint")[1]["history"]


def test_brief_training_improves_the_firm(tmp_path, capsys):
    words = f"train --out {tmp_path} --steps 200000 --eval-every 100000 --eval-games 300 --rivals greedy"
    assert main([*words.split(), "--method", "ppo"]) == 0
    assert "against greedy" in capsys.readouterr().out
    before = history(tmp_path)[0]["shares"][0]
    after = simulate([tmp_path / "firm.safetensors", "greedy"], 2000).market_share[:, 0].mean()
    assert after > max(before + 0.1, 0.48)
    assert load_firm(tmp_path / "firm.safetensors").options == {"stride": 0.25}
    last = history(tmp_path)[-1]
    assert 20 < last["steps"] / last["games_played"] < 100  # the warm start, and a few strides
    assert (tmp_path / "learning_curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "market",
    [
        {"self_play": True, "n_firms": 3, "observation": "public", "choice": "softmax"},
        {"n_firms": 1, "warm_start": 0, "instance": [0.5, 0.3], "externality": 1},
        {
            "head_start": 9,
            "incumbent": 1,
            "externality": 2,
            "externality_scope": "firm",
            "rivals": [lambda firm: 0],
        },
        {"instance": lambda rng, n_arms: rng.random(n_arms), "n_arms": 3},
    ],
)
def test_a_firm_as_good_as_the_best_is_kept_in_any_market(market, tmp_path):
    firm = train(tmp_path, **TINY, **market)
    evaluations = history(tmp_path)
    assert [row["steps"] for row in evaluations] == [0, 768, 1536, 2304, 3072]
    kept = firm.record["evaluation"]
    assert np.mean(kept["shares"]) + np.mean(kept["ci95"]) / 2 >= max(
        np.mean(row["shares"]) for row in evaluations
    )


@pytest.mark.parametrize("self_play", [False, True])
def test_a_run_stopped_by_ctrl_c_resumes_to_the_same_end(self_play, tmp_path, monkeypatch):
    train(tmp_path / "whole", self_play=self_play, **TINY)
    learn_until = Learner.learn_until

    def interrupted(learner, steps, on_rollout):
        learn_until(learner, steps, on_rollout)
        if steps > 1536:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Learner, "learn_until", interrupted)
        train(tmp_path / "parts", self_play=self_play, **TINY)
    assert history(tmp_path / "parts")[-1]["steps"] == 1536
    train(tmp_path / "parts", self_play=self_play, **TINY)
    for name in ("firm.safetensors", "checkpoint.safetensors"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_another_runs_folder_is_left_alone(tmp_path):
    train(tmp_path, **TINY)
    saved = (tmp_path / "firm.safetensors").read_bytes()
    with pytest.raises(ValueError, match=r"another run, .* seed \(was 0, now 1\), settings.window"):
        train(tmp_path, seed=1, window=5, **TINY)
    (tmp_path / "checkpoint.safetensors").unlink()
    with pytest.raises(ValueError, match="already holds a trained firm"):
        train(tmp_path, **TINY)
    assert (tmp_path / "firm.safetensors").read_bytes() == saved
    assert load_firm(tmp_path / "firm.safetensors").record["settings"]["horizon"] == 40


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--steps 0.5", "steps must be"),
        ("--ppo gama=1", "Did you mean 'gamma'"),
        ("--observation all", "observation must"),
        ("--method serch", "Did you mean 'search'"),
        ("--method search --ppo n_envs=4", "no effect"),
        ("--method ppo --start generalist", "from scratch"),
        ("--start greedy", "start must be a trained firm"),
        ("--start ppo_uniform --observation public", "must be 'private'"),
        ("--seat 2", "seat must be"),
    ],
)
def test_mistakes_are_reported_before_any_work(words, message, tmp_path, capsys):
    assert main(["train", "--out", str(tmp_path / "run"), *words.split()]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_command_that_began_a_ppo_run_resumes_it_without_naming_the_method(tmp_path):
    arguments = {"steps": 1, "eval_games": 2, "horizon": 5, "progress": False}
    first = train(tmp_path, method="ppo", **arguments)
    assert train(tmp_path, **arguments).record == first.record
