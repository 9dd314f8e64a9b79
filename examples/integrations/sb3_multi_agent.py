"""Stable-Baselines3 with every firm an agent: the two firms of 64 markets share one model."""

from stable_baselines3 import PPO

from competing_bandits_agents.rl import MultiAgentVecEnv
from competing_bandits_env import simulate

env = MultiAgentVecEnv(64, scenario="Tiny")
model = PPO(
    "MlpPolicy", env, n_steps=30, batch_size=640, n_epochs=4, learning_rate=3e-3, seed=0, device="cpu"
)
model.learn(100_000)
print(simulate([model, "greedy"], n_games=2000, seed=10**6, config=env.envs.config))
