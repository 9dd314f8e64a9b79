"""The multi-agent interfaces beside VMAS, on one thread: nox -s peers -- multi_agent"""

import contextlib
import io
import tempfile
from typing import Any

import numpy as np
import torch
import vmas
from benchmarl.algorithms import IppoConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from timing import Job, rates, show, vector_steps
from torchrl.envs import VmasEnv

from competing_bandits_env.competing_bandits_v0 import vector_env
from competing_bandits_env.envs.benchmarl import MarketTask
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv


def vmas_steps(n_envs: int, steps: int) -> Job:
    env = vmas.make_env("simple", n_envs, continuous_actions=False, seed=0)
    actions = [[torch.as_tensor(each)] for each in np.random.default_rng(0).integers(9, size=(64, n_envs, 1))]

    def job() -> int:
        for step in range(steps):
            env.step(actions[step % 64])
        return steps * n_envs

    return job


def rollouts(env: Any) -> Job:
    return lambda: env.rollout(200, break_when_any_done=False).numel()


def collection(task: Any, folder: str, n_envs: int) -> Job:
    """BenchMARL's default model and collector, for 100 rounds of each copy."""
    config = ExperimentConfig.get_from_yaml()
    config.loggers, config.save_folder, config.prefer_continuous_actions = [], folder, False
    config.on_policy_n_envs_per_worker, config.on_policy_collected_frames_per_batch = n_envs, 100 * n_envs
    config.evaluation = False
    with contextlib.redirect_stderr(io.StringIO()):
        batches = iter(
            Experiment(task, IppoConfig.get_from_yaml(), MlpConfig.get_from_yaml(), 0, config).collector
        )
    return lambda: next(batches).numel()


def main(folder: str) -> None:
    torch.set_num_threads(1)
    pair = VmasTask.SIMPLE_SPREAD.get_from_yaml()
    pair.config["n_agents"] = 2
    rows = [
        (
            "`vector_env(1024).step`",
            vector_steps(vector_env(1024), 2100),
            "`simple`, stepped directly",
            vmas_steps(1024, 300),
        )
    ]
    for count in (1024, 32):
        peer = VmasEnv("simple", num_envs=count, continuous_actions=False, seed=0)
        rows.append(
            (
                f"TorchRL `rollout`, {count:,} markets",
                rollouts(TorchRLMarketEnv(count)),
                '`VmasEnv("simple")`',
                rollouts(peer),
            )
        )
    for count in (10, 600):
        ours, peer = (collection(task, folder, count) for task in (MarketTask(horizon=80), pair))
        rows.append((f"BenchMARL's collection, {count} markets", ours, "`simple_spread`, two agents", peer))
    print("| Ours | Rounds | VMAS | Its steps | Ratio |\n|---|---|---|---|---|")
    for name, ours, peer_name, peer in rows:
        own, other = rates({"ours": ours, "peer": peer}).values()
        print(f"| {name} | {show(own)} | {peer_name} | {show(other)} | {own / other:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
