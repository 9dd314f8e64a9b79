"""What `train` says of its opponents and its games."""

import numpy as np
import pandas as pd
import pytest

from competing_bandits_agents.rl import judging, storage, train
from competing_bandits_env import MarketConfig, make_policy
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.policy.pools import make_pool

TINY = {"steps": 300, "eval_games": 20, "horizon": 40, "progress": False}


@pytest.mark.parametrize("self_play", [False, True])
def test_the_rivals_teach_a_firm_unless_it_plays_itself(self_play, tmp_path):
    def learned(rival):
        train(tmp_path / rival, [rival], start="generalist", self_play=self_play, **TINY)
        return storage.read(tmp_path / rival / "checkpoint.safetensors", "checkpoint")[0]["position"]

    assert np.array_equal(learned("greedy"), learned("thompson")) == self_play


def test_the_last_comparison_is_not_on_the_games_that_chose_the_firm():
    matchup, firm = Matchup(MarketConfig(horizon=50), make_pool("thompson")), make_policy("greedy")
    comparison = judging.compare(firm, firm, matchup, 500)
    (evaluated,) = judging.evaluate(firm, matchup, comparison["n_games"])["shares"]
    assert 1e-6 < abs(comparison["share"] - evaluated) < 0.05


def test_rivals_of_one_label_each_get_their_own_curve(tmp_path):
    train(tmp_path, [make_policy(name, label="mine") for name in ("oracle", "random")], **TINY)
    shares = pd.read_csv(tmp_path / "learning_curve.csv").groupby("rival").market_share.mean()
    assert shares["mine"] < 0.5 < shares["mine (2)"]
