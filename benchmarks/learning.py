"""What ordinary RL wins in the whole market: python benchmarks/learning.py [ROW ...] [--seeds 0 1 2]

Each firm is tested on 20,000 of the benchmark's games, beside two firms that learn nothing from training.
"""

import argparse
import contextlib
import functools
import itertools
import runpy
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.vec_env import VecEnvWrapper

from competing_bandits_agents.rl import from_torch, train
from competing_bandits_agents.rl.learner import Learner, markets_for
from competing_bandits_agents.rl.recipe import DEFAULT_PPO, Recipe
from competing_bandits_env import MarketConfig, simulate
from competing_bandits_env.experiments.scores import SUITE_SEED
from competing_bandits_env.policy.pools import make_pool
from competing_bandits_env.scenarios import SCENARIOS, Scenario, find_scenario

SUITE_STEPS, COPIES = 20_000_000, 40


def stock(algorithm: Any, scenarios: Sequence[Scenario], seed: int) -> Any:
    env = gymnasium.make(scenarios[0].id, view="ranked", stride=0.25, reward="shaped")
    return algorithm("MlpPolicy", env, seed=seed).learn(200_000)


def shared(scenarios: Sequence[Scenario], seed: int) -> Any:
    _, rival, settings, _ = scenarios[0]
    with tempfile.TemporaryDirectory() as folder:
        return train(folder, [rival], method="ppo", seed=seed, workers=1, progress=False, **settings)


def ippo(scenarios: Sequence[Scenario], seed: int) -> Any:
    script = str(Path(__file__).parents[1] / "examples" / "ippo.py")
    with mock.patch("sys.argv", [script, "--seed", str(seed)]), contextlib.redirect_stdout(None):
        run = runpy.run_path(script)
    return from_torch(run["actor"], run["envs"])


class SideBySide(VecEnvWrapper):
    """Several markets with the same spaces, as one `VecEnv`."""

    def __init__(self, parts: list[Any]) -> None:
        super().__init__(parts[0])
        self.parts, self.num_envs = parts, sum(part.num_envs for part in parts)

    def seed(self, seed: Any = None) -> Any:
        return [part.seed(seed + at * part.num_envs) for at, part in enumerate(self.parts)]

    def reset(self) -> Any:
        return np.concatenate([part.reset() for part in self.parts])

    def step_async(self, actions: Any) -> None:
        self.actions = np.split(actions, len(self.parts))

    def step_wait(self) -> Any:
        steps = [part.step(actions) for part, actions in zip(self.parts, self.actions, strict=True)]
        *arrays, infos = zip(*steps, strict=True)
        return *map(np.concatenate, arrays), list(itertools.chain(*infos))


def one_for_all(scenarios: Sequence[Scenario], seed: int) -> Any:
    """The recipe of `train`, in all the scenarios at once. The network is not told which it is in."""
    recipe = Recipe("ppo", SUITE_STEPS, seed, SUITE_STEPS, 0, False, "private", 0, DEFAULT_PPO)
    parts = [
        markets_for(recipe, MarketConfig(**each.settings), make_pool(each.rival), COPIES)
        for each in scenarios
    ]
    learner = Learner(recipe, SideBySide(parts))
    learner.learn_until(SUITE_STEPS, lambda done: None)
    return learner.firm()


ROWS: dict[str, tuple[Callable[..., Any], Sequence[Scenario]]] = {
    "PPO": (functools.partial(stock, PPO), [find_scenario("HeavyTail-DG")]),
    "A2C": (functools.partial(stock, A2C), [find_scenario("HeavyTail-DG")]),
    **{name: (shared, [find_scenario(name)]) for name in ("HeavyTail-DG", "Needle-DG", "HMR", "Incumbent")},
    "IPPO": (ippo, [find_scenario("HeavyTail-DG")]),
    "suite": (one_for_all, SCENARIOS),
}


def share(firm: Any, scenarios: Sequence[Scenario]) -> float:
    results = (
        simulate([firm, *s.rivals], 20_000, seed=SUITE_SEED, workers=1, **s.settings) for s in scenarios
    )
    return float(np.mean([result.market_share[:, 0].mean() for result in results]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"Any of: {' '.join(ROWS)}.")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Row | Seed | Core-seconds | Share | `one_arm` | `greedy` |\n|---|---|---|---|---|---|")
    for name, seed in itertools.product(arguments.rows, arguments.seeds):
        (learn, scenarios), start = ROWS[name], time.process_time()
        firm = learn(scenarios, seed)
        seconds = time.process_time() - start
        shares = " | ".join(f"{share(each, scenarios):.3f}" for each in (firm, "one_arm", "greedy"))
        print(f"| {name} | {seed} | {seconds:.0f} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
