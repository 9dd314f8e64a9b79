import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from competing_bandits_agents.rl import MultiAgentVecEnv, SelfPlayVecEnv
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv

BRIEF = {"warm_start": 2, "horizon": 6}


def test_sb3_and_torchrl_count_markets():
    sb3, torchrl = VecMonitor(MultiAgentVecEnv(4, **BRIEF)), TorchRLMarketEnv(4, seed=0, **BRIEF)
    sb3.reset()
    for _ in range(3 * 8):
        sb3.step(np.zeros(8, int))
    torchrl.rollout(3 * 8, break_when_any_done=False)
    assert (sb3.games_played, torchrl.games_played) == (12, 12)


def test_self_play_keeps_its_count_when_the_model_changes():
    env = SelfPlayVecEnv(2, **BRIEF)
    model = PPO("MlpPolicy", env, seed=0)
    for _ in range(2):
        env.share(model)
        env.reset()
        env.step(np.zeros(4, int))
    assert env.games_played == 8
