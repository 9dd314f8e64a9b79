"""A learner's rows in the benchmark's tables: python scripts/learners.py NAME [FOLDER FOR THE RUNS]

Each seed trains one network on the default market, which is then scored on the paper's whole suite and
against rivals that it never met. learners.json keeps every learner's figures, so that one can be run alone.
"""

import functools
import json
import runpy
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from pages import fill, table
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO

from competing_bandits_agents.rl import MarketVecEnv, from_torch, storage, train
from competing_bandits_agents.rl.recipe import CHECKPOINT_FILE
from competing_bandits_env import Agent, benchmark
from competing_bandits_env.scenarios import PAPER_RIVALS, SUITES

SEEDS, SMALL_BUDGET, LARGE_BUDGET = (0, 1, 2), 5_000, 1_000_000
MARKET, UNSEEN = "HeavyTail-DG", ("gittins", "boltzmann", "bayes_ucb", "kl_ucb", "ucb")
RANKED, RAW = {"view": "ranked", "stride": 0.25}, {"view": "raw", "stride": 0.25}
TEST_COPIES = 250
FIGURES, IPPO = Path(__file__).with_suffix(".json"), Path(__file__).parents[1] / "examples" / "ippo.py"

#: A firm or an `Agent`, and the games that it learned from.
Trained = tuple[Any, int]


def sb3(
    algorithm: Any,
    policy: str,
    options: dict[str, Any],
    seed: int,
    folder: Path,
    copies: int = 1,
    **changed: Any,
) -> Trained:
    """One of SB3's algorithms on the small budget, with its defaults except for those that are `changed`."""
    if not (path := folder / f"{seed}.zip").exists():
        env = MarketVecEnv(copies, [PAPER_RIVALS], reward="shaped", **options)
        model = algorithm(policy, env, seed=seed, device="cpu", **changed)
        # The games end the run. The number of steps only sets how long DQN explores.
        model.learn(100 * SMALL_BUDGET, lambda *_: env.games_played + copies <= SMALL_BUDGET)
        model.games_played = env.games_played
        model.save(path)
    model = algorithm.load(path, device="cpu")
    choose = functools.partial(model.predict, deterministic=True)
    return Agent(choose, functools.partial(MarketVecEnv, TEST_COPIES, **options)), model.games_played


def shared_ppo(seed: int, folder: Path) -> Trained:
    firm = train(folder / str(seed), PAPER_RIVALS, method="ppo", seed=seed, progress=False)
    run = storage.read(folder / str(seed) / CHECKPOINT_FILE, "checkpoint")[1]
    tests = len(run["history"]) * len(PAPER_RIVALS) * firm.record["eval_games"]  # they choose the firm
    return firm, run["history"][-1]["games_played"] + tests


def ippo(seed: int, folder: Path) -> Trained:
    with mock.patch("sys.argv", [str(IPPO), "--scenario", MARKET, "--seed", str(seed)]):
        run = runpy.run_path(str(IPPO))
    return from_torch(run["actor"], run["envs"]), run["envs"].games_played


def rank_0(seed: int, folder: Path) -> Trained:
    make_env = functools.partial(MarketVecEnv, TEST_COPIES, **RANKED)
    return Agent(lambda *_: (np.zeros(TEST_COPIES, int), None), make_env), 0


RECURRENT = {"copies": 16, "batch_size": 512, "n_epochs": 4, "policy_kwargs": {"lstm_hidden_size": 64}}
LEARNERS = {
    "shared_ppo": ("PPO with shared weights", shared_ppo),
    "ippo": ("IPPO in self-play", ippo),
    "ppo": ("Stock PPO, ranked", functools.partial(sb3, PPO, "MlpPolicy", RANKED)),
    "dqn": ("Stock DQN, ranked", functools.partial(sb3, DQN, "MlpPolicy", RANKED)),
    "rank_0": ("Always rank 0 (greedy)", rank_0),
    "recurrent_ppo": (
        "Recurrent PPO, raw",
        functools.partial(sb3, RecurrentPPO, "MlpLstmPolicy", RAW, **RECURRENT),
    ),
    "one_arm": ("Always one arm", lambda seed, folder: ("one_arm", 0)),
}


def measure(name: str, folder: Path) -> dict[str, Any]:
    folder.mkdir(parents=True, exist_ok=True)
    firms, games = zip(*(LEARNERS[name][1](seed, folder) for seed in SEEDS), strict=True)
    if max(games) > LARGE_BUDGET:
        sys.exit(f"{name} learned from {max(games):,} games, which is over the budget of {LARGE_BUDGET:,}.")
    result = benchmark(firms, seeds=SEEDS, label=name, on_scenario=print)
    result.save(folder / "paper.json")
    unseen = benchmark(firms, seeds=SEEDS, scenarios=[MARKET], rivals=UNSEEN)
    return {
        "games": max(games),
        "score": result.score.share,
        "normalised": result.score.normalised,
        "seeds": [score.share for score in result.by_seed],
        "scenarios": [row.share for row in result.scenarios],
        "unseen": [row.share for row in unseen.scenarios],
    }


def write_tables(figures: dict[str, Any]) -> None:
    def cells(*shares: float) -> list[str]:
        return [f"{share:.3f}" for share in shares]

    rows = [(title, figures[name]) for name, (title, _) in LEARNERS.items() if name in figures]
    header = [
        "Learner",
        "Games",
        "Score",
        "Normalised",
        "Worst seed",
        *(each.name for each in SUITES["paper"]),
    ]
    learners = [
        [
            title,
            f"{own['games']:,}",
            f"**{own['score']:.3f}**",
            f"{own['normalised']:z.2f}",
            *cells(min(own["seeds"]), *own["scenarios"]),
        ]
        for title, own in rows
    ]
    unseen = [[title, *cells(own["scenarios"][0], *own["unseen"])] for title, own in rows]
    rivals = " | ".join(f"`{rival}`" for rival in ("greedy", *UNSEEN))
    fill(
        "benchmark.md",
        learners=table(" | ".join(header), learners),
        unseen=table(f"Learner | {rivals}", unseen),
    )


def main(name: str, runs: Path) -> None:
    own = measure(name, runs / name)
    figures = json.loads(FIGURES.read_text(encoding="utf-8")) | {name: own}
    lines = (f'  "{each}": {json.dumps(figures[each])}' for each in sorted(figures))
    FIGURES.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    write_tables(figures)


if __name__ == "__main__":
    if not sys.argv[1:] or sys.argv[1] not in LEARNERS:
        sys.exit(f"{__doc__}\nNAME is one of {', '.join(LEARNERS)}.")
    main(sys.argv[1], Path(sys.argv[2] if sys.argv[2:] else "runs/learners"))
