"""sb3-contrib's RecurrentPPO. As a firm, it keeps a hidden state for each game."""

from sb3_contrib import RecurrentPPO

from competing_bandits_agents.rl import MarketVecEnv
from competing_bandits_env import simulate

env = MarketVecEnv(16, rivals=["greedy"], horizon=50)
model = RecurrentPPO(
    "MlpLstmPolicy", env, n_steps=64, n_epochs=2, policy_kwargs={"lstm_hidden_size": 32}, seed=0
)
model.learn(4096)
print(simulate([model, "greedy"], n_games=200, seed=10**6, horizon=50))
