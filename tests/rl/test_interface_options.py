"""The options and saved states on each library's interface, against `parallel_env` and Gymnasium."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from pettingzoo.test import api_test, parallel_api_test
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor
from tensordict.nn import TensorDictModule
from torchrl.envs import check_env_specs, step_mdp

from competing_bandits_agents.rl import EquivariantPolicy, MarketVecEnv, MultiAgentVecEnv, SelfPlayVecEnv
from competing_bandits_env import batched, competing_bandits_v0
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv
from support import ID

MARKET = {"horizon": 60, "warm_start": 3, "window": 8, "choice": "hardmax_random", "choice_epsilon": 0.4}
RANKED = MARKET | {"view": "ranked", "stride": 0.4, "reward": "shaped"}
RAW = MARKET | {"view": "raw", "stride": 0.4, "reward": "shaped", "observation": "public", "drift": 0.05}
each_view = pytest.mark.parametrize("settings", [RANKED, RAW], ids=["ranked", "raw"])


def action(seen):
    """One of the first three actions, which depends on all of an observation."""
    return (np.asarray(seen, float).sum(axis=-1) * 1000).astype(int) % 3


def parallel_steps(settings, seed, count):
    """Each step's (observations, rewards, ended), where the next game starts within the last step."""
    env, steps = competing_bandits_v0.parallel_env(**settings), []
    seen, _ = env.reset(seed=seed)
    for _ in range(count):
        seen, rewards, terminated, *_ = env.step({agent: action(each) for agent, each in seen.items()})
        seen = seen if env.agents else env.reset()[0]
        steps.append([np.stack([*seen.values()]), np.float32([*rewards.values()]), [*terminated.values()]])
    return steps


def sb3_steps(env, seen, count):
    steps = []
    for _ in range(count):
        seen, rewards, dones, _ = env.step(action(seen))
        steps.append([seen, rewards, dones])
    assert any(dones.any() for *_, dones in steps)
    return steps


def started(env, seed=3):
    env.seed(seed)
    return env, env.reset()


@batched
def least_tried(firms):
    return (firms.pulls - 3 * firms.successes).argmin(axis=1)


@each_view
@pytest.mark.parametrize("rival", ["thompson", least_tried])
def test_sb3s_vec_env_plays_the_games_of_single_environments(settings, rival):
    settings = settings | {"rivals": [rival], "horizon": 400, "choice_epsilon": 0.02}
    singles = DummyVecEnv([lambda: gymnasium.make(ID, **settings)] * 3)
    ours, theirs = (sb3_steps(*started(env), 150) for env in (MarketVecEnv(3, **settings), singles))
    np.testing.assert_equal(ours, theirs)


@each_view
def test_sb3s_multi_agent_env_plays_the_games_of_parallel_env(settings):
    steps = sb3_steps(*started(MultiAgentVecEnv(2, **settings)), 90)
    second = [[each[2:] for each in step] for step in steps]
    np.testing.assert_equal(second, parallel_steps(settings, 4, 90))


def self_play(count, policy="MlpPolicy", **settings):
    env = SelfPlayVecEnv(count, **settings)
    env.share(PPO(policy, env, seed=0))
    return env


def compiled_self_play(count, **settings):
    return self_play(count, EquivariantPolicy, **settings)


@pytest.mark.parametrize("make", [MarketVecEnv, MultiAgentVecEnv, self_play, compiled_self_play])
def test_sb3_goes_on_from_a_state_through_its_wrappers(make):
    env, seen = started(VecMonitor(make(2, **RANKED)))
    for _ in range(9):
        seen = env.step(action(seen))[0]
    state, expected = env.get_state(), sb3_steps(env, seen, 70)
    for each in (env, make(2, **RANKED)):
        np.testing.assert_equal(each.set_state(state), seen)
        np.testing.assert_equal(sb3_steps(each, seen, 70), expected)
    with pytest.raises(ValueError, match=r"differs in: .*stride"):
        make(2, **RANKED | {"stride": 0.5}).set_state(state)


def test_sb3_resumes_its_learning_in_mid_game(tmp_path):
    env, other = (MultiAgentVecEnv(2, **RANKED) for _ in range(2))
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=32, seed=0).learn(32)
    model.save(tmp_path / "model")
    loaded = PPO.load(tmp_path / "model", other, force_reset=False)
    other.set_state(env.get_state())
    for each in (model, loaded):
        torch.manual_seed(1)
        np.random.seed(1)
        each.learn(160, reset_num_timesteps=False)
    assert other.get_state() == env.get_state() and other.games_played


@pytest.mark.parametrize("policy", ["MlpPolicy", EquivariantPolicy])
def test_self_play_takes_a_state_back_after_its_model_has_learned(policy):
    env = SelfPlayVecEnv(8, **RANKED)
    with pytest.raises(RuntimeError, match=r"call env\.share"):
        env.set_state(b"")
    env.share(model := PPO(policy, env, n_steps=16, batch_size=32, seed=0))
    seen = started(env)[1]
    for _ in range(9):
        seen = env.step(action(seen))[0]
    state = env.get_state()
    for weights in model.learn(64).policy.parameters():
        weights.data.neg_()  # so that nothing which the old weights worked out is still right
    np.testing.assert_equal(env.set_state(state), seen)

    unbroken = SelfPlayVecEnv(8, **RANKED)
    unbroken.share(twin := PPO(policy, unbroken, seed=0))
    seen = started(unbroken)[1]
    for _ in range(9):
        seen = unbroken.step(action(seen))[0]
    twin.policy.load_state_dict(model.policy.state_dict())
    np.testing.assert_equal(sb3_steps(env, seen, 70), sb3_steps(unbroken, seen, 70))


def torchrl_steps(env, count, **start):
    keys = [("firm", "observation")], [("firm", "action")]
    policy = TensorDictModule(lambda seen: torch.from_numpy(action(seen.numpy())), *keys)
    return env.rollout(count, policy, break_when_any_done=False, **start)


@each_view
def test_torchrl_plays_the_games_of_parallel_env(settings):
    check_env_specs(TorchRLMarketEnv(2, return_state=True, **settings))
    env = TorchRLMarketEnv(2, seed=0, **settings)
    data = torchrl_steps(env, 91)[1]
    seen, rewards, ended = zip(*parallel_steps(settings, env.markets.np_random_seed + 1, 90), strict=True)
    np.testing.assert_equal(data["firm", "observation"][1:].numpy(), seen)
    np.testing.assert_equal(data["next", "firm", "reward"][:-1, :, 0].numpy(), rewards)
    assert data["next", "done"][:-1, 0].tolist() == [each[0] for each in ended] and np.any(ended)


@pytest.mark.parametrize("new_seed", [False, True])
def test_torchrl_goes_on_from_a_state(new_seed):
    env, other = (TorchRLMarketEnv(3, seed=seed, return_state=True, **RANKED) for seed in (0, 1))
    first = step_mdp(torchrl_steps(env, 9)[:, -1]).exclude(("firm", "action"))
    if new_seed:  # which each market takes for its next game
        env.set_seed(7)
    state = env.get_state()
    expected = torchrl_steps(env, 70, auto_reset=False, tensordict=first)
    for each in (env, other):
        assert (torchrl_steps(each, 70, auto_reset=False, tensordict=each.set_state(state)) == expected).all()


@each_view
def test_the_turn_taking_form_plays_the_games_of_parallel_env(settings):
    api_test(competing_bandits_v0.env(**settings), 200)
    parallel_api_test(competing_bandits_v0.parallel_env(**settings), 200)
    env, other, told = competing_bandits_v0.env(**settings), competing_bandits_v0.env(**settings), []
    env.reset(seed=3)
    for turn in range(200):
        if turn == 15:
            other.set_state(env.get_state())
            env = other
        seen, reward, terminated, *_ = env.last()
        told.append(reward)
        if terminated:
            break
        env.step(action(seen))
    expected = np.ravel([rewards for _, rewards, _ in parallel_steps(settings, 3, len(told) // 2)])
    assert terminated and told[2:] == pytest.approx(expected[: len(told) - 2], abs=1e-6)


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
@pytest.mark.parametrize("view", [None, "raw"])
def test_a_stride_is_rendered_and_has_the_state_of_its_last_round(mode, view):
    settings = MARKET | {
        "render_mode": mode,
        "horizon": 30,
        "drift": 0.05,
        "n_firms": 3,
        "rivals": ["greedy"],
    }
    strided = competing_bandits_v0.parallel_env(**settings, stride=0.9, view=view)
    plain, played, arms = competing_bandits_v0.parallel_env(**settings), 0, {"firm_0": 1, "firm_1": 2}
    strided.reset(seed=0), plain.reset(seed=0)
    for _ in range(8):
        end = strided.step(arms)[4]["firm_0"]["round"]
        while played < end:
            played = plain.step(arms)[4]["firm_0"]["round"]
    assert played > 10 and strided.state() in strided.state_space
    np.testing.assert_equal([strided.render(), strided.state()], [plain.render(), plain.state()])


@each_view
@pytest.mark.parametrize("make", [MarketVecEnv, MultiAgentVecEnv, self_play])
def test_the_options_outlast_a_change_of_settings(make, settings):
    change = {"horizon": 90, "window": 300, "data_sharing": 0.5}  # which needs larger records
    env, seen = started(make(1, **settings | {"horizon": 2000}))
    for _ in range(12):
        seen = env.step(action(seen))[0]
    unchanged = copy.deepcopy(env.envs)
    env.env_method("change_settings", **change)
    for _ in range(4):  # the game under way keeps its settings, and its holds
        seen, rewards, _ = unchanged.step((actions := action(seen)).reshape(unchanged.action_space.shape))[:3]
        ours = env.step(actions)
        seen = seen.reshape(env.num_envs, -1)
        np.testing.assert_equal(ours[:2], (seen, np.float32(rewards).ravel()))
    np.testing.assert_equal(*(sb3_steps(*started(each), 120) for each in (env, make(1, **settings | change))))


@pytest.mark.parametrize("option", [{"stride": 0.1}, {"view": "raw"}])
def test_a_view_or_a_stride_cannot_be_changed(option):
    env, ((name, value),) = MarketVecEnv(1, **RANKED), option.items()
    for change in (
        lambda: env.set_attr(name, value),
        lambda: env.env_method("change_settings", **option),
        lambda: env.envs.reset(options=option),
    ):
        with pytest.raises(ValueError, match=f"{name} is fixed|Unknown .*'{name}'"):
            change()


@each_view
def test_specs_and_copies_keep_the_options(settings):
    env = gymnasium.make(ID, **settings).unwrapped
    env.change_settings(window=5)
    again = [gymnasium.make(EnvSpec.from_json(env.spec.to_json())), pickle.loads(pickle.dumps(env))]
    expected = sb3_steps(*started(MarketVecEnv(1, **settings | {"window": 5})), 70)
    for each in again:
        assert each.observation_space.market == each.action_space.market == env.action_space.market
        np.testing.assert_equal(sb3_steps(*started(DummyVecEnv([lambda: each])), 70), expected)  # noqa: B023
    np.testing.assert_equal(gymnasium.make_vec(env.spec, 1).reset(seed=3)[0][0], env.reset(seed=3)[0])
