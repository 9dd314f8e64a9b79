"""Whatever stood between the market and an SB3 network: the model plays as it predicted, or is refused."""

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from gymnasium import wrappers
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from competing_bandits_agents.rl import EquivariantPolicy, MarketVecEnv, from_sb3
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
    assert played(reloaded(model, tmp_path, env=scaled)) == expected
    for env in (None, market(), VecNormalize(market())):
        loaded = reloaded(model, tmp_path, env=env)
        with pytest.raises(ValueError, match=r"VecNormalize\.load"):
            played(loaded)
        assert played(from_sb3(loaded, normalize=scaled)) == expected


@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("rewards_scaled", [False, True])
def test_an_unscaled_model_plays_unscaled(algorithm, rewards_scaled, tmp_path):
    env = VecNormalize(market(), norm_obs=False) if rewards_scaled else market()
    model = trained(env, algorithm)
    assert played(model) == played(reloaded(model, tmp_path)) == predicted(model)
    assert played(from_sb3(reloaded(model, tmp_path, env=market()), normalize=False)) == predicted(model)
    scaler = VecNormalize(market())
    scaler.reset()
    with pytest.raises(ValueError, match="trained on unscaled observations"):
        from_sb3(model, normalize=scaler)


def single():
    return gymnasium.make(ID, **MARKET)


def through_supersuit(wrap=lambda env: env, **settings):
    env = supersuit.pettingzoo_env_to_vec_env_v1(
        wrap(competing_bandits_v0.parallel_env(**MARKET, **settings))
    )
    return supersuit.concat_vec_envs_v1(env, 1, base_class="stable_baselines3")


@pytest.mark.parametrize(
    "make",
    [
        lambda: VecFrameStack(market(), 2),
        lambda: wrappers.NormalizeObservation(single()),
        lambda: wrappers.TransformObservation(single(), np.sqrt, None),
        lambda: wrappers.RescaleObservation(single(), np.float32(-1), np.float32(1)),
        lambda: wrappers.FrameStackObservation(single(), 2),
        lambda: wrappers.TimeAwareObservation(wrappers.TimeLimit(single(), 99)),
        lambda: wrappers.TransformAction(single(), lambda arm: arm + 5, gymnasium.spaces.Discrete(5)),
        lambda: through_supersuit(supersuit.agent_indicator_v0),
        lambda: through_supersuit(lambda env: supersuit.frame_stack_v1(env, 2)),
    ],
)
def test_a_wrapper_that_changed_what_the_model_saw_is_named(make, tmp_path):
    model = trained(make())
    for each in (model, reloaded(model, tmp_path)):
        with pytest.raises(ValueError, match=r"wrapper|Observation|Action|Stack"):
            played(each)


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
    model = reloaded(trained(through_supersuit(**FORGETS), RecurrentPPO, "MlpLstmPolicy", **SMALL), tmp_path)
    env, regrets = competing_bandits_v0.parallel_env(**MARKET, **FORGETS), []
    for game in range(4):
        (observations, _), state = env.reset(seed=None if game else 2), None
        while env.agents:
            actions, state = model.predict(np.array([*observations.values()]), state, deterministic=True)
            observations = env.step(dict(zip(env.agents, actions, strict=True)))[0]
        regrets.append(env.games.games["regret"][0])
    assert simulate([model, model], 4, seed=2, **MARKET, **FORGETS).regret.tolist() == regrets
    play_parallel(env, [model, model], seed=2)
    assert env.games.games["regret"][0] == regrets[0]
