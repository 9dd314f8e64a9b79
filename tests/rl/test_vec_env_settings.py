"""The SB3 environments keep, or refuse, what they are told."""

import numpy as np
import pytest
from stable_baselines3 import PPO

from competing_bandits_agents.rl import MarketVecEnv, MultiAgentVecEnv, SelfPlayVecEnv
from support import SHORT


def test_sharing_a_model_keeps_changed_settings():
    env = SelfPlayVecEnv(2, scenario="Drift-Public")
    env.env_method("change_settings", {"window": [3]}, horizon=4)
    env.set_attr("reward", "satisfaction")
    env.set_attr("max_cycles", 11)
    env.share(PPO("MlpPolicy", env))
    env.reset()
    assert {(each.horizon, each.window, each.drift) for each in env.envs.current_configs()} == {(4, 3, 0.005)}
    assert (env.envs.reward, env.envs.max_cycles, env.envs.observation) == ("satisfaction", 11, "public")


@pytest.mark.parametrize("by_generator", [False, True])
def test_sharing_a_model_keeps_the_seed_and_goes_on_to_new_games(by_generator):
    def games():
        env, means = SelfPlayVecEnv(2, **SHORT), []
        model = PPO("MlpPolicy", env, seed=None if by_generator else 0)
        if by_generator:
            env.set_attr("np_random", np.random.default_rng(0))
        for _ in range(3):
            env.share(model)
            env.reset()
            means += map(tuple, env.envs.games.games["means"].tolist())
        return means

    first = games()
    assert first == games() and first[::2] == first[1::2] and len(set(first)) == 6


@pytest.mark.parametrize("make", [MarketVecEnv, MultiAgentVecEnv, SelfPlayVecEnv])
def test_only_sb3s_own_autoreset_mode_is_taken(make):
    assert make(2).metadata == make(2, autoreset_mode="same_step").metadata
    with pytest.raises(ValueError, match="the only one that SB3 has"):
        make(2, autoreset_mode="next_step")
