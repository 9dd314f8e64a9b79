"""`train` at its defaults, tested on 20,000 of the benchmark's games: python benchmarks/training.py [random]

Without the word it trains for four scenarios with three seeds. With it, for ten markets drawn at random.
"""

import sys
import tempfile
import time
from typing import Any

import numpy as np

from competing_bandits_agents.rl import train
from competing_bandits_env import simulate
from competing_bandits_env.experiments.intervals import interval
from competing_bandits_env.experiments.scores import SUITE_SEED
from competing_bandits_env.scenarios import find_scenario

CHOICES: dict[str, list[Any]] = {
    "n_firms": [2, 2, 3, 5],
    "n_arms": [3, 5, 10, 20],
    "instance": ["heavy_tail", "uniform", "needle_in_haystack"],
    "horizon": [100, 500, 2000],
    "warm_start": [5, 20, 100],
    "window": [10, 30, 100],
    "choice": ["hardmax", "hardmax_random", "softmax"],
}
RARER: dict[str, list[Any]] = {
    "head_start": [50, 200],
    "externality": [0.5, 1.0, 2.0],
    "reputation": ["discounted", "bayesian_average"],
    "review_rate": [0.3, (0.8, 0.2)],
    "loyalty": [0.05, 0.2],
    "data_sharing": [0.2, 1.0],
    "drift": [0.001, 0.01],
}


def random_market(rng: np.random.Generator) -> tuple[str, dict[str, Any]]:
    drawn = CHOICES | {name: values for name, values in RARER.items() if rng.random() < 0.3}
    rival = str(rng.choice(["greedy", "epsilon_greedy", "thompson", "bayes_index"]))
    return rival, {name: values[rng.integers(len(values))] for name, values in drawn.items()}


def report(name: str, rival: str, settings: Any, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        firm = train(folder, [rival], seed=seed, progress=False, **settings)
        seconds = time.perf_counter() - start
    rivals, classic = [rival] * (settings.get("n_firms", 2) - 1), firm.record["comparison"]["classic"]
    ours, theirs = (
        simulate([each, *rivals], 20_000, seed=SUITE_SEED, **settings).market_share[:, 0]
        for each in (firm, classic)
    )
    gain = interval(ours - theirs, (-1, 1)).text("+.3f", "±")
    print(f"| {name} | {seed} | {seconds:.0f} | {ours.mean():.3f} | `{classic}` | {gain} |", flush=True)


def main() -> None:
    print("| Market | Seed | Seconds | Share | Tuned classic | Gain over it |\n|---|---|---|---|---|---|")
    if sys.argv[1:] == ["random"]:
        rng = np.random.default_rng(0)
        for rival, settings in (random_market(rng) for _ in range(10)):
            report(f"{rival}, {settings}", rival, settings, 0)
        return
    for seed in range(3):
        for scenario in map(find_scenario, ("HeavyTail-DG", "Incumbent", "HMR", "Externality")):
            report(scenario.name, scenario.rival, scenario.settings, seed)


if __name__ == "__main__":
    main()
