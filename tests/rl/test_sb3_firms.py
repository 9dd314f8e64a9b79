"""Whatever stood between the market and an SB3 network: the model plays as it predicted, or is refused."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from gymnasium import wrappers
from gymnasium.spaces import Discrete
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from competing_bandits_agents.rl import EquivariantPolicy, MarketVecEnv, SelfPlayVecEnv, from_sb3
from competing_bandits_env import competing_bandits_v0, simulate
from support import ID, play_parallel

MARKET = {"horizon": 40, "warm_start": 3, "choice": "hardmax_random", "choice_epsilon": 0.8}


def trained(env, algorithm=PPO, policy="MlpPolicy", **options):
    brief = {"learning_starts": 8} if algorithm is DQN else {"n_steps": 32, "batch_size": 32, "n_epochs": 1}
    model = algorithm(policy, env, **brief, **options)
    env = model.get_env()
    # SuperSuit's environments take a seed only at their reset.
    env.seed(0) if hasattr(env.unwrapped, "envs") else env.venv.reset(seed=0)
    torch.manual_seed(0)
    np.random.seed(0)
    model.action_space.seed(0)
    model.learn(32)
    torch.manual_seed(0)
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(
            parameter, std=0.5 * (parameter.ndim > 1)
        )  # so that the arm depends on all of the input
    if algorithm is RecurrentPPO:
        model.policy.lstm_actor.bias_hh_l0.data[8:16] = 9  # the forget gate stays open, so early rounds count
    return model


def reloaded(model, path, **options):
    model.save(path / "model")
    return type(model).load(path / "model", **options)


def predicted(model, scale=lambda observation: observation, **settings):
    env, totals = gymnasium.make(ID, rivals=["greedy"], reward="satisfaction", **MARKET, **settings), []
    for game in range(4):
        (observation, _), state, done = env.reset(seed=None if game else 2), None, False
        while not done:
            action, state = model.predict(scale(observation), state, deterministic=True)
            observation, _, done, _, _ = env.step(action)
        totals.append(env.unwrapped.games.games["regret"][0])
    return totals


def played(firm, **settings):
    return simulate([firm, "greedy"], 4, seed=2, **MARKET, **settings).regret.tolist()


def market():
    return MarketVecEnv(2, **MARKET)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_hill_a_1138_a_scaled_model_plays_scaled_or_is_refused_however_it_is_loaded(algorithm, tmp_path):
    scaled = VecNormalize(market())
    model = trained(scaled, algorithm, policy_kwargs={"net_arch": []})
    expected = predicted(model, scaled.normalize_obs)
    assert expected != predicted(model)
    assert played(model) == expected
    scaled.save(tmp_path / "scaling")
    for env in (None, market(), VecNormalize(market()), scaled):
        loaded = reloaded(model, tmp_path, env=env)
        with pytest.raises(ValueError, match=r"VecNormalize\.load"):
            played(loaded)
        assert (
            played(from_sb3(loaded, normalize=VecNormalize.load(tmp_path / "scaling", market()))) == expected
        )
    with pytest.raises(ValueError, match="with no statistics"):
        from_sb3(loaded, normalize=VecNormalize(market()))
    with pytest.raises(ValueError, match="scales its observations"):
        from_sb3(model, normalize=False)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("rewards_scaled", [False, True])
def test_an_unscaled_model_plays_unscaled(algorithm, rewards_scaled, tmp_path):
    env = VecNormalize(market(), norm_obs=False) if rewards_scaled else market()
    model = trained(env, algorithm)
    assert played(model) == predicted(model)
    for env in (None, market()):
        assert played(from_sb3(reloaded(model, tmp_path, env=env), normalize=False)) == predicted(model)
    scaler = VecNormalize(market())
    scaler.reset()
    with pytest.raises(ValueError, match="trained on unscaled observations"):
        from_sb3(model, normalize=scaler)


def backwards(seen):
    """The arms in the opposite order, which still looks like one of the market's observations."""
    arms = seen[..., :30].reshape(*seen.shape[:-1], 10, 3)[..., ::-1, :]
    return np.concatenate([arms.reshape(*seen.shape[:-1], 30), seen[..., 30:]], axis=-1)


@pytest.mark.parametrize("policy", ["MlpPolicy", EquivariantPolicy])
def test_a_model_behind_the_users_wrapper_plays_with_the_users_function(policy, tmp_path):
    model = trained(wrappers.TransformObservation(single(), backwards, None), policy=policy)
    expected = predicted(model, backwards)
    assert expected != predicted(model)
    for each in (model, reloaded(model, tmp_path), reloaded(model, tmp_path, env=single())):
        with pytest.raises(ValueError, match="normalize=function"):
            played(each)
        assert played(from_sb3(each, normalize=backwards)) == expected


def test_a_wrapper_that_makes_a_new_space_keeps_the_markets_features(tmp_path):
    space = gymnasium.spaces.Box(0, 1, (30,))
    env = wrappers.TransformObservation(single(drift=0.1), lambda seen: seen[38:], space)
    model, recent = trained(env), lambda seen: seen[..., 38:]
    expected = predicted(model, recent, drift=0.1)
    for each in (model, reloaded(model, tmp_path), reloaded(model, tmp_path, env=env)):
        assert played(from_sb3(each, normalize=recent), drift=0.1) == expected
    with pytest.raises(ValueError, match=r"inputs of shape \(68,\)"):
        from_sb3(model, normalize=False)


def test_every_copy_and_every_layer_is_looked_at():
    changed = lambda: wrappers.TransformObservation(single(), np.sqrt, None)  # noqa: E731
    env = VecNormalize(DummyVecEnv([single, changed]))
    model = trained(env)
    for normalize in (None, env):
        with pytest.raises(ValueError, match="has TransformObservation"):
            from_sb3(model, normalize=normalize)
    with pytest.raises(ValueError, match="two VecNormalize"):
        from_sb3(trained(VecNormalize(VecNormalize(market()))))


@pytest.mark.parametrize("wrapper", [wrappers.NormalizeReward, wrappers.NormalizeObservation])
def test_wrappers_in_other_processes_are_looked_at(wrapper):
    in_processes = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    env = make_vec_env(ID, env_kwargs=MARKET, wrapper_class=wrapper, **in_processes)
    model = PPO("MlpPolicy", env, seed=0)
    with closing(env):
        if wrapper is wrappers.NormalizeReward:
            assert played(model) == predicted(model)
        else:
            with pytest.raises(ValueError, match="has NormalizeObservation,"):
                played(model)
    with pytest.raises(ValueError, match="whatever SubprocVecEnv held"):
        played(model)


def test_a_loaded_model_goes_on_in_self_play(tmp_path):
    env = SelfPlayVecEnv(2, **MARKET)
    model = reloaded(PPO("MlpPolicy", env, n_steps=16, seed=0), tmp_path, env=env)
    env.share(model)
    assert model.learn(64).num_timesteps == 64


def single(**settings):
    return gymnasium.make(ID, **MARKET, **settings)


def through_supersuit(wrap=lambda env: env, **settings):
    env = supersuit.pettingzoo_env_to_vec_env_v1(
        wrap(competing_bandits_v0.parallel_env(**MARKET, **settings))
    )
    return supersuit.concat_vec_envs_v1(env, 1, base_class="stable_baselines3")


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: VecFrameStack(market(), 2), "VecFrameStack"),
        (lambda: wrappers.NormalizeObservation(single()), "NormalizeObservation"),
        (lambda: wrappers.RescaleObservation(single(), np.float32(-1), np.float32(1)), "RescaleObservation"),
        (lambda: wrappers.FrameStackObservation(single(), 2), "FrameStackObservation"),
        (lambda: wrappers.TimeAwareObservation(wrappers.TimeLimit(single(), 99)), "TimeAwareObservation"),
        (lambda: wrappers.TransformAction(single(), lambda arm: arm + 5, Discrete(5)), "TransformAction"),
        (lambda: through_supersuit(supersuit.agent_indicator_v0), "observation_lambda"),
        (lambda: through_supersuit(lambda env: supersuit.frame_stack_v1(env, 2)), "shared_wrapper"),
    ],
)
def test_a_wrapper_that_changed_what_the_model_saw_is_named(make, name, tmp_path):
    model = trained(make())
    with pytest.raises(ValueError, match=name):
        played(model)
    with pytest.raises(ValueError, match="loaded from a file"):
        played(reloaded(model, tmp_path))
    with pytest.raises(ValueError, match=r"This model observes|changes actions"):
        from_sb3(model, normalize=False)


class Squares(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, space.shape[0])

    def forward(self, observations):
        return observations**2


def test_a_features_extractor_is_applied():
    model = trained(market(), policy=EquivariantPolicy, policy_kwargs={"features_extractor_class": Squares})
    assert played(model) == predicted(model)


FORGETS = {"head_start": 6, "incumbent_keeps": "reputation"}
SMALL = {"policy_kwargs": {"lstm_hidden_size": 8}}


def test_a_recurrent_model_keeps_its_state_when_the_firm_forgets():
    model = trained(MarketVecEnv(2, **MARKET, **FORGETS), RecurrentPPO, "MlpLstmPolicy", **SMALL)
    assert played(model, **FORGETS) == predicted(model, **FORGETS)


def test_a_recurrent_model_from_pettingzoo_steps_in_every_round(tmp_path):
    live = trained(through_supersuit(**FORGETS), RecurrentPPO, "MlpLstmPolicy", **SMALL)
    model = reloaded(live, tmp_path)
    firms = [live, from_sb3(model, normalize=False)]
    env, regrets = competing_bandits_v0.parallel_env(**MARKET, **FORGETS), []
    for game in range(4):
        (observations, _), state = env.reset(seed=None if game else 2), None
        while env.agents:
            actions, state = model.predict(np.array([*observations.values()]), state, deterministic=True)
            observations = env.step(dict(zip(env.agents, actions, strict=True)))[0]
        regrets.append(env.games.games["regret"][0])
    assert simulate(firms, 4, seed=2, **MARKET, **FORGETS).regret.tolist() == regrets
    play_parallel(env, firms, seed=2)
    assert env.games.games["regret"][0] == regrets[0]
