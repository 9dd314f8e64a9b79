"""Train a firm against greedy with plain Stable-Baselines3 and shared weights. It takes about a minute."""

import sys

from stable_baselines3 import PPO

from competing_bandits_agents.rl import EquivariantPolicy, MarketVecEnv
from competing_bandits_env import simulate

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000


def market_share(model):
    return simulate([model, "greedy"], n_games=4000, seed=10**6).market_share[:, 0].mean()


env = MarketVecEnv(512, rivals=["greedy"], stride=0.25, reward="shaped")
model = PPO(
    EquivariantPolicy,
    env,
    n_steps=32,
    batch_size=2048,
    n_epochs=1,
    learning_rate=lambda remaining: 3e-3 * max(remaining, 0),
    gamma=1,
    gae_lambda=0.8,
    ent_coef=0.01,
    seed=0,
    device="cpu",
)
print(f"Market share against greedy before training: {market_share(model):.3f}")
model.learn(steps)
print(f"Market share against greedy after training:  {market_share(model):.3f}")
