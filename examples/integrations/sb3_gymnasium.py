"""Stock PPO on the plain Gymnasium environment. Its optional arguments are a scenario and the steps."""

import sys

import gymnasium
from stable_baselines3 import PPO

from competing_bandits_env import compiled, simulate


@compiled
def one_arm(firm):
    return 0


scenario = sys.argv[1] if len(sys.argv) > 1 else "Tiny"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 4096
env = gymnasium.make(f"competing_bandits_env:CompetingBandits-{scenario}-v0")
model = PPO("MlpPolicy", env, seed=0, device="cpu").learn(steps)
for firm in ("random", one_arm, model):
    print(simulate([firm, "greedy"], n_games=20_000, seed=2**40, config=env.unwrapped.config))
