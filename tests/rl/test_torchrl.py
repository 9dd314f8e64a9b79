import numpy as np
import pytest
import torch
from torchrl.envs import check_env_specs

from competing_bandits_env.envs.torchrl import TorchRLMarketEnv
from support import MANY_LEARNERS, SHORT, assert_plays_parallel_games

SIDES = {"entrants": ["firm_2", "firm_0"], "incumbent": ["firm_1"]}


@pytest.mark.parametrize("settings", MANY_LEARNERS)
def test_a_rollout_plays_the_parallel_games(settings):
    env = TorchRLMarketEnv(3, return_state=True, **settings)
    check_env_specs(env)
    env.set_seed(5)
    rounds = env.rollout(90, break_when_any_done=False).transpose(0, 1)
    after = rounds["next"]
    assert_plays_parallel_games(
        settings,
        5,
        rounds["firm", "action"].numpy(),
        before=rounds["firm", "observation"],
        after=after["firm", "observation"],
        rewards=after["firm", "reward"][..., 0],
        terminated=after["terminated"][..., 0],
        truncated=after["truncated"][..., 0],
        state=rounds["state"],
    )
    assert (after["done"] == after["terminated"] | after["truncated"]).all()


def test_groups_have_the_firms_that_they_name():
    settings = SHORT | {"n_firms": 3, "head_start": 4, "incumbent": 1}
    env = TorchRLMarketEnv(2, SIDES, **settings)
    check_env_specs(env)
    env.set_seed(0)
    rounds = env.rollout(80, break_when_any_done=False).transpose(0, 1)

    def by_firm(batch, key):
        return torch.cat([batch[group, key] for group in SIDES], 2)[:, :, [1, 2, 0]].numpy()

    played = {"before": by_firm(rounds, "observation"), "rewards": by_firm(rounds["next"], "reward")[..., 0]}
    assert_plays_parallel_games(settings, 0, by_firm(rounds, "action"), **played)
    assert (by_firm(rounds["next"], "served")[:4, ..., 0] == [False, True, False]).all()


def test_markets_that_have_ended_wait_for_the_rest():
    env = TorchRLMarketEnv(6, seed=0, warm_start=2, ranges={"horizon": (3, 20)})
    rounds = env.rollout(100, break_when_any_done=False, break_when_all_done=True)
    horizons = [config.horizon for config in env.markets.current_configs()]
    assert len(set(horizons)) > 1 and rounds.shape == (6, max(horizons) + 2)
    assert env.markets.games.customers_won().sum(axis=1).tolist() == horizons


def test_settings_change():
    env = TorchRLMarketEnv(2, **SHORT)
    env.reset(options={"horizon": 4})
    assert env.rollout(100).shape == (2, 7)
    env.change_settings(horizon=6)
    assert env.rollout(100).shape == (2, 9)


def test_slips_are_named():
    for groups in ({"a": ["firm_0"]}, {"a": ["firm_0", "firm_1"], "b": ["firm_1"]}, {"a": "firm_0"}):
        with pytest.raises(ValueError, match="each of firm_0, firm_1 once"):
            TorchRLMarketEnv(2, groups)
    env = TorchRLMarketEnv(2)
    for action, message in (
        (torch.zeros(2, 2, 10).long(), "not one-hot"),
        (torch.full((2, 2), 10), "0 to 9"),
    ):
        with pytest.raises(ValueError, match=message):
            env.step(env.reset().set(("firm", "action"), action))
    assert np.all(env.step(env.rand_action(env.reset()))["next", "firm", "served"].numpy())
