"""Stock PPO on the plain Gymnasium environment. Its optional arguments are a scenario and the steps."""

import sys

import gymnasium
from stable_baselines3 import PPO

from competing_bandits_env import simulate

scenario = sys.argv[1] if len(sys.argv) > 1 else "HeavyTail-DG"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 4096
name = f"competing_bandits_env:CompetingBandits-{scenario}-v0"
env = gymnasium.make(name, view="ranked", stride=0.25, reward="shaped")
model = PPO("MlpPolicy", env, seed=0, device="cpu").learn(steps)
for firm in ("one_arm", "greedy", model):  # always taking rank 0 is greedy
    print(simulate([firm, "greedy"], n_games=2000, seed=2**40, config=env.unwrapped.config))
