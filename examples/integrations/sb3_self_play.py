"""Self-play in Stable-Baselines3: both firms of 128 markets share one policy."""

from stable_baselines3 import PPO

from competing_bandits_agents.rl import EquivariantPolicy, SelfPlayVecEnv
from competing_bandits_env import simulate

env = SelfPlayVecEnv(n_markets=128, horizon=30)
model = PPO(EquivariantPolicy, env, n_steps=32, batch_size=1024, n_epochs=2, learning_rate=3e-3, seed=0)
env.share(model)
model.learn(100_000)
print(simulate([model, model], n_games=1000, seed=10**6, horizon=30))
