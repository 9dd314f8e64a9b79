"""SuperSuit turns the parallel environment into an SB3 VecEnv. SelfPlayVecEnv is the faster way."""

import supersuit
from stable_baselines3 import PPO

from competing_bandits_env import competing_bandits_v0, simulate

env = supersuit.pettingzoo_env_to_vec_env_v1(competing_bandits_v0.parallel_env(horizon=100))
env = supersuit.concat_vec_envs_v1(env, 4, num_cpus=0, base_class="stable_baselines3")
model = PPO("MlpPolicy", env, n_steps=256, device="cpu").learn(4096)  # SuperSuit cannot take PPO's seed
print(simulate([model, "greedy"], n_games=200, seed=1, horizon=100))
