"""How `stored/` was made. Run it only with commit b47464f installed, and with tests/ on the path.

The files stand for what users have on their disks, so no later release may write them again.
"""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

from stable_baselines3 import PPO

import golden
from competing_bandits_agents.rl import EquivariantPolicy, MarketVecEnv, train, training
from competing_bandits_env import simulate, sweep
from competing_bandits_env.cli import main

os.chdir(Path(__file__).with_name("stored"))
games = {name: {key: play(m) for key, m in golden.MARKETS.items()} for name, play in golden.PLAYS.items()}

train("whole", golden.TRAINING_RIVALS, **golden.TRAINING)
shutil.copy("whole/firm.safetensors", "firm.safetensors")
shutil.copy("whole/checkpoint.safetensors", "finished-checkpoint.safetensors")
shutil.rmtree("whole")
learn_until = training.Learner.learn_until


def stop_half_way(learner, steps, on_rollout):
    if steps > 1536:
        raise KeyboardInterrupt
    learn_until(learner, steps, on_rollout)


with mock.patch.object(training.Learner, "learn_until", stop_half_way):
    try:
        train("training", golden.TRAINING_RIVALS, **golden.TRAINING)
    except KeyboardInterrupt:
        print("Stopped training half-way.")

model = PPO(EquivariantPolicy, MarketVecEnv(16, horizon=30), n_steps=32, learning_rate=3e-3, seed=0)
model.learn(4096).save("sb3-model.zip")
games["stored"] = {
    "firm": golden.simulated("firm.safetensors", {}),
    "sb3": golden.simulated(PPO.load("sb3-model.zip"), {}),
}
Path("games.json").write_text(json.dumps(games, indent=1) + "\n", encoding="utf-8")

sweep("study.toml", "sweep")
Path("sweep/results.csv").rename("finished-sweep.csv")
for cell in sorted(Path("sweep/cells").iterdir())[1::2]:
    cell.unlink()
for command in (golden.TOURNAMENT, golden.REPORT, "benchmark greedy --n-games 20 --out benchmark"):
    main(command.split())
Path("benchmark.png").unlink()
print(simulate(["firm.safetensors", "greedy"]))
