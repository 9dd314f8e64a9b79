import copy
from functools import partial

import numpy as np
import pytest
import torch
from torchrl.collectors import Collector, MultiSyncCollector
from torchrl.envs import (
    FrameSkipTransform,
    GymEnv,
    ParallelEnv,
    SerialEnv,
    StepCounter,
    TransformedEnv,
    check_env_specs,
)

from competing_bandits_env import competing_bandits_v0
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
        env.markets.np_random_seed,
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
    assert_plays_parallel_games(settings, env.markets.np_random_seed, by_firm(rounds, "action"), **played)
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
    with pytest.raises(ValueError, match="autoreset_mode would have no effect"):
        TorchRLMarketEnv(2, autoreset_mode="same_step")
    env = TorchRLMarketEnv(2)
    for action, message in (
        (torch.zeros(2, 2, 10).long(), "not one-hot"),
        (torch.full((2, 2), 10), "0 to 9"),
    ):
        with pytest.raises(ValueError, match=message):
            env.step(env.reset().set(("firm", "action"), action))
    assert np.all(env.step(env.rand_action(env.reset()))["next", "firm", "served"].numpy())


uneven = partial(TorchRLMarketEnv, 8, return_state=True, warm_start=1, ranges={"horizon": (2, 9)})


def means(batch):
    return batch["state"][..., -10:]


def games_in(batch):
    """The distinct games that a batch holds."""
    return {tuple(row) for row in means(batch).reshape(-1, 10).tolist()}


@pytest.mark.parametrize("options", [{}, {"frame_skip": 2}, {"num_envs": 2}])
def test_gym_env_opens_an_id(options):
    env = GymEnv("competing_bandits_env:CompetingBandits-Tiny-v0", **options)
    runs = []
    for _ in range(2):
        env.set_seed(3)
        torch.manual_seed(0)
        runs.append(env.rollout(40, break_when_any_done=False)["next"])
    env.close()
    assert runs[0]["done"].any() and torch.equal(runs[0]["observation"], runs[1]["observation"])


@pytest.mark.parametrize(
    "collect",
    [
        partial(Collector, uneven),
        partial(Collector, lambda: TransformedEnv(uneven(), StepCounter())),
        partial(Collector, lambda: SerialEnv(2, uneven)),
        partial(MultiSyncCollector, [uneven]),
    ],
    ids=["plain", "transformed", "serial", "multi_sync"],
)
def test_torchtrade_273_every_market_repeats_after_a_collectors_set_seed(collect):
    def run():
        collector = collect(frames_per_batch=480)
        collector.set_seed(7)
        batch = next(iter(collector))["next"].clone()
        collector.shutdown()
        return batch

    first, again = run(), run()
    assert torch.equal(means(first), means(again)) and torch.equal(first["done"], again["done"])
    assert len(games_in(first)) >= first["done"].sum() > 40


def test_rl_129_neighbouring_seeds_share_no_market():
    games = [games_in(uneven(seed=seed).rollout(30, break_when_any_done=False)) for seed in range(3)]
    assert len(set.union(*games)) == sum(map(len, games))


def test_every_way_of_giving_a_seed_gives_its_games():
    expected = means(uneven(seed=4).reset())
    for env in (uneven(seed=1), TransformedEnv(uneven(), StepCounter())):
        assert torch.equal(means(env.reset(seed=4)), expected)
        env.set_seed(4)
        assert torch.equal(means(env.reset()), expected)
        env.set_seed(4)
        assert torch.equal(means(copy.deepcopy(env).reset()), expected)
    workers = ParallelEnv(2, uneven, mp_start_method="fork")
    workers.set_seed(4)
    first, second = means(workers.reset())
    workers.close()
    assert torch.equal(first, expected) and not torch.isin(second, first).any()


def test_a_seed_given_mid_game_lets_each_game_finish():
    env, twin = uneven(seed=0), uneven(seed=0)
    now, _ = (each.step_mdp(each.rand_step(each.reset())) for each in (env, twin))
    env.set_seed(4)
    rounds = env.rollout(40, break_when_any_done=False, auto_reset=False, tensordict=now)
    first = uneven(seed=4)
    first.reset()
    for market, config in enumerate(twin.markets.current_configs()):
        assert rounds["next", "done"][market].nonzero()[0, 0] == config.horizon - 1
        single = competing_bandits_v0.parallel_env(warm_start=1, ranges={"horizon": (2, 9)})
        expected = []
        for seed in (first.markets.np_random_seed + market, None, None):
            single.reset(seed)
            expected.append(single.state()[-10:].tolist())
        assert means(rounds)[market].unique_consecutive(dim=0)[1:4].tolist() == expected


@pytest.mark.parametrize("frame_skip", [2, 3])
def test_a_finished_market_stays_finished_under_frame_skip(frame_skip):
    env = TransformedEnv(uneven(seed=0), FrameSkipTransform(frame_skip))
    rounds = env.rollout(6, break_when_any_done=False)["next"]
    twin = uneven(seed=0)
    twin.reset()
    for market, config in enumerate(twin.markets.current_configs()):
        n_steps = -(-config.n_rounds // frame_skip)
        assert rounds["done"][market].nonzero()[0, 0] == n_steps - 1
        assert rounds["firm", "reward"][market, :n_steps].sum() == config.horizon
