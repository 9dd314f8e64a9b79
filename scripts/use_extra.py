"""Use what one extra is for: `python use_extra.py EXTRA`, in an empty folder, with only that extra installed.

`check_install.sh` runs this at the versions that a user gets. The development tools hold some of those back.
"""

import os
import sys
from pathlib import Path

import gymnasium

from competing_bandits_env import competing_bandits_v0, simulate, sweep
from competing_bandits_env.cli import main

STUDY = {"policies": ["thompson", "greedy"], "n_games": 10, "grid": {"horizon": [20, 30]}}


def command(words: str) -> None:
    assert main(words.split()) == 0, words


def render() -> None:
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    for mode in ("rgb_array", "human", "ansi"):
        env = gymnasium.make("CompetingBandits-Tiny-v0", render_mode=mode)
        env.reset(seed=0)
        for _ in range(3):
            assert (env.render() is None) == (mode == "human")
            env.step(0)
        env.close()
    for _ in range(2):  # the second run must know its own file
        command("render thompson greedy --horizon 50 --frames 3")


def studies() -> None:
    command("tournament thompson greedy --n-games 20 --horizon 30 --out tournament --figures pdf")
    command("train --horizon 30 --steps 500")
    for _ in range(2):
        command("benchmark greedy --n-games 2 --out greedy")
    assert len(sweep(STUDY, "sweep", format="parquet")) == 16
    assert Path("tournament/payoffs.tex").exists()


def cluster() -> None:
    from distributed import LocalCluster

    # A scheduler serves its status even with no dashboard. Keep that on a free loopback port.
    status = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": status}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as workers:
        assert sweep(STUDY, "there", scheduler=workers.scheduler_address).equals(sweep(STUDY, "here"))


def train() -> None:
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    from competing_bandits_agents.rl import MarketVecEnv

    model = PPO("MlpPolicy", VecNormalize(MarketVecEnv(4, horizon=30)), n_steps=16, seed=0).learn(64)
    print(simulate([model, "greedy"], 10, horizon=30))
    command("train --horizon 30 --steps 256 --eval-games 10 --ppo n_envs=8 n_steps=16")


def torchrl() -> None:
    import torch
    from tensordict.nn import TensorDictModule
    from torchrl.envs import check_env_specs

    from competing_bandits_agents.rl import from_torch
    from competing_bandits_env.envs.torchrl import TorchRLMarketEnv

    env = TorchRLMarketEnv(4, horizon=30)
    check_env_specs(env)
    size = competing_bandits_v0.parallel_env().observation_space("firm_0").shape[0]
    policy = TensorDictModule(torch.nn.Linear(size, 10), [("firm", "observation")], [("firm", "logits")])
    print(simulate([from_torch(policy, env), "greedy"], 10, horizon=30))


def jax() -> None:
    import jax

    from competing_bandits_agents.rl import from_jax
    from competing_bandits_env.envs.jax import GymnaxMarket, JaxMARLMarket

    key, alone, together = jax.random.key(0), GymnaxMarket(horizon=30), JaxMARLMarket(horizon=30)
    assert alone.step(key, alone.reset(key)[1], 3)[-1]["last_arm"] == 3
    infos = together.step(key, together.reset(key)[1], {"firm_0": 0, "firm_1": 1})[-1]
    assert infos["last_arm"].tolist() == [0, 1]
    print(simulate([from_jax(lambda seen: seen[:30:3], alone), "greedy"], 10, horizon=30))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
