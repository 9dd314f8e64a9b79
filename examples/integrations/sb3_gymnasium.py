"""Stable-Baselines3 on the plain Gymnasium environment."""

import gymnasium
from stable_baselines3 import PPO

from competing_bandits_env import simulate

env = gymnasium.make("competing_bandits_env:CompetingBandits-v0", rivals=["greedy"], horizon=100)
model = PPO("MlpPolicy", env, seed=0, device="cpu").learn(4096)
print(simulate([model, "greedy"], n_games=200, seed=1, horizon=100))
