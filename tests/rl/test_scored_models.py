import functools

import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor

from competing_bandits_agents.rl import MarketVecEnv
from competing_bandits_env import Agent, benchmark

GAMES = {"n_games": 30, "scenarios": ["Short"]}


@pytest.mark.parametrize(
    ("algorithm", "policy", "view"), [(PPO, "MlpPolicy", "ranked"), (RecurrentPPO, "MlpLstmPolicy", "raw")]
)
def test_a_model_scores_alike_as_an_agent_and_as_a_firm(algorithm, policy, view):
    make_env = functools.partial(MarketVecEnv, 4, view=view, stride=0.25)
    model = algorithm(policy, make_env(), seed=0)
    for weights in model.policy.parameters():  # a new network barely heeds its inputs or its memory
        torch.nn.init.normal_(weights, std=0.5)
    agent = Agent(functools.partial(model.predict, deterministic=True), make_env)
    np.testing.assert_array_equal(benchmark(agent, **GAMES).shares, benchmark(model, **GAMES).shares)


@pytest.mark.parametrize(
    "make_env",
    [
        lambda **market: VecFrameStack(VecMonitor(MarketVecEnv(4, **market)), 2),
        lambda **market: make_vec_env(
            "CompetingBandits-v0", 3, seed=1, env_kwargs=market | {"render_mode": None}
        ),
    ],
)
def test_sb3s_wrappers_play_the_policys_games(make_env):
    agent = Agent(lambda observations, *_: (observations[:, -38:-8:3].argmax(1), None), make_env)
    np.testing.assert_array_equal(
        benchmark(agent, **GAMES).shares, benchmark("greedy(ties=first)", **GAMES).shares
    )
