import shlex

import numpy as np
import pandas as pd
import pytest

from competing_bandits_agents.rl import TrainedFirm, index, judging, load_firm, train
from competing_bandits_agents.rl.classics import classic_candidates, rank_classics
from competing_bandits_agents.rl.search import Search
from competing_bandits_env import MarketConfig, make_policy, simulate
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.matchup import Matchup, Trial, forecasts
from competing_bandits_env.policy.pools import make_pool

TINY = {"steps": 300, "eval_every": 100, "eval_games": 20, "horizon": 40, "progress": False}


def share(firm, rival, n_games=4000, **market):
    return simulate([firm, rival], n_games, seed=2**50, **market).market_share[:, 0].mean()


def test_a_search_improves_a_poor_firm_and_says_how_it_compares(tmp_path, capsys):
    poor = TrainedFirm(index.imitation(3, (1, 1), 1, "private"))
    poor.save(tmp_path / "poor.safetensors")
    words = f"train --out {tmp_path}/run --start {tmp_path}/poor.safetensors --steps 20000"
    assert main(f"{words} --rivals greedy --horizon 60 --eval-games 1000".split()) == 0
    firm = load_firm(tmp_path / "run" / "firm.safetensors")
    now, comparison = share(firm, "greedy", horizon=60), firm.record["comparison"]
    assert now > share(poor, "greedy", horizon=60) + 0.08
    assert comparison["share"] == pytest.approx(now, abs=0.035)
    assert comparison["classic_share"] == pytest.approx(
        share(comparison["classic"], "greedy", horizon=60), abs=0.035
    )
    assert f"the best tuned classic, {comparison['classic']}, had" in capsys.readouterr().out
    curve = pd.read_csv(tmp_path / "run" / "learning_curve.csv")
    assert curve[curve.kept].market_share.tolist() == pytest.approx(firm.record["evaluation"]["shares"])


@pytest.mark.parametrize(
    ("firm", "classic", "sentence"),
    [
        ("oracle", "greedy", "trained firm won"),
        ("random", "greedy", "classic won"),
        ("greedy", "greedy", "Neither"),
    ],
)
def test_the_comparison_names_the_winner(firm, classic, sentence):
    matchup = Matchup(MarketConfig(horizon=50), make_pool("thompson"))
    assert sentence in judging.describe_comparison(
        judging.compare(make_policy(firm), make_policy(classic), matchup, 100)
    )


@pytest.mark.parametrize(
    ("shares", "kept"), [([0.5, 0.56, 0.555], 2), ([0.5, 0.556, 0.279], 1), ([0.5, 0.492, 0.484], 1)]
)
def test_the_latest_firm_is_kept_unless_it_is_clearly_worse(shares, kept):
    history = [{"shares": [each], "ci95": [0.02], "total_reward": 0} for each in shares]
    assert judging.kept_evaluation(history, [1]) is history[kept]


@pytest.mark.parametrize(
    "market",
    [
        {"self_play": True, "n_firms": 3, "observation": "public", "choice": "softmax"},
        {"n_firms": 1, "warm_start": 0, "instance": [0.5, 0.3], "externality": 1},
        {
            "seat": 1,
            "head_start": 9,
            "incumbent_keeps": "reputation",
            "rivals": [lambda firm: 0],
            "steps": 30,
        },
        {"instance": lambda rng, n_arms: rng.random(n_arms), "n_arms": 3, "start": "ppo_uniform"},
        {"drift": 0.01, "data_sharing": 0.5, "entry": [30, 0], "rivals": {"greedy": 3, "thompson": 1}},
    ],
)
def test_any_market_gives_a_firm_that_plays_it(market, tmp_path):
    firm = train(tmp_path, **TINY | market)
    assert firm.observation == market.get("observation", "private")
    assert pd.read_csv(tmp_path / "learning_curve.csv").steps.max() >= (TINY | market)["steps"]
    assert 0 < firm.record["comparison"]["share"] <= 1


@pytest.mark.parametrize("self_play", [False, True])
def test_a_stopped_search_resumes_to_the_same_end_on_any_number_of_cores(self_play, tmp_path, monkeypatch):
    train(tmp_path / "whole", self_play=self_play, workers=1, **TINY)
    learn_until = Search.learn_until

    def interrupted(search, steps, on_progress):
        learn_until(search, steps, on_progress)
        if steps > 200:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Search, "learn_until", interrupted)
        train(tmp_path / "parts", self_play=self_play, **TINY)
    train(tmp_path / "parts", self_play=self_play, workers=3, **TINY)
    for name in ("firm.safetensors", "checkpoint.safetensors", "learning_curve.csv"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_more_steps_extend_a_run_and_anything_else_is_another_run(tmp_path):
    train(tmp_path, **TINY)
    before = pd.read_csv(tmp_path / "learning_curve.csv").drop(columns="kept")
    assert train(tmp_path, **TINY | {"steps": 500}).record["steps"] == 500
    after = pd.read_csv(tmp_path / "learning_curve.csv").drop(columns="kept")
    pd.testing.assert_frame_equal(after[: len(before)], before)
    assert after.steps.max() >= 500
    with pytest.raises(ValueError, match="already past 300 steps"):
        train(tmp_path, **TINY)
    for change in ({"start": "ppo_uniform"}, {"seat": 1}, {"rivals": {"dg": 1, "deg": 1, "ts": 2}}):
        with pytest.raises(ValueError, match="another run"):
            train(tmp_path, **TINY | {"steps": 500} | change)


def test_a_matchup_plays_the_games_of_simulate_and_forecasts_from_their_start():
    config, firm = MarketConfig(horizon=400, head_start=5, n_firms=3), make_policy("bayes_index")
    matchup = Matchup(config, make_pool("greedy"), seat=1)
    result = simulate(["greedy", firm, "greedy"], 1100, seed=3, config=config, trajectories=True)
    np.testing.assert_array_equal(
        matchup.shares([make_policy("random"), firm], 3, 1100)[:, 1], result.market_share[:, 1]
    )
    rounds, shares = list(result.trajectories.rounds), result.trajectories.share[..., 1]
    early, late = (shares[:, rounds.index(25 + length)] * length for length in (75, 100))
    forecast = forecasts([Trial(matchup, make_pool(firm), 3, range(1100), 100)])[0]
    np.testing.assert_allclose(forecast, (late + (late - early) * 12) / 400, atol=1e-5)


def test_tuning_finds_that_a_firm_must_forget_under_drift():
    config = MarketConfig(drift=0.03, window=20, horizon=150)
    assert rank_classics(Matchup(config, make_pool("greedy")), 100, 0)[0].label.startswith("discounted_index")


def test_each_classics_label_makes_it_again():
    for policy in classic_candidates():
        assert make_policy(policy.label) == policy


def test_the_suggested_command_plays_the_market_that_was_trained_in(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = "train --out 'my run' --rivals 'ucb(gamma=2)' --steps 300 --eval-games 50 --seat 1 --horizon 40"
    assert main([*shlex.split(words), "--entry", "0,5,0", "--instance", "uniform"]) == 0
    command = capsys.readouterr().out.split("Play it with: competing-bandits")[1]
    assert main(shlex.split(command)) == 0
    shown = capsys.readouterr().out
    assert (
        "uniform" in shown and "horizon 40" in shown and "firm_1 (my run)" in shown and "firm_2 (ucb" in shown
    )
