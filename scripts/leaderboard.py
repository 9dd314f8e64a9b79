"""The manual's leaderboards: python scripts/leaderboard.py SUITE [FOLDER FOR THE RUNS]"""

import sys
from pathlib import Path
from typing import Any

from pages import fill, table

from competing_bandits_agents.rl import train
from competing_bandits_env import benchmark
from competing_bandits_env.experiments.anchors import ANCHORS
from competing_bandits_env.scenarios import SUITES

N_GAMES, TRAINING_STEPS = 20_000, 600_000
ENTRIES = {
    "paper": [
        *("oracle", "generalist", "ppo_heavy_tail", "ppo_uniform", "ppo_needle_in_haystack"),
        *("bayes_index(c=1.5)", "greedy", "epsilon_greedy", "thompson", "one_arm", "random"),
    ],
    "strategy": ["oracle", "generalist", "discounted_index", "greedy", "one_arm", "random"],
}
TUNED, TRAINED = "The classic tuned for each scenario", "A firm trained for each scenario"


def main(suite: str, runs: Path) -> None:
    entries: dict[str, Any] = {f"`{name}`": name for name in ENTRIES[suite]}
    if suite == "strategy":
        entries["`drift_specialist`, and `generalist` in Drift"] = {
            "default": "drift_specialist",
            "Drift": "generalist",
        }
    entries[TUNED] = {scenario.name: ANCHORS[scenario.name].classic for scenario in SUITES[suite]}
    for name, rival, settings, observation in SUITES[suite]:
        if suite == "strategy":
            firm = train(
                runs / name,
                [rival],
                steps=TRAINING_STEPS,
                observation=observation,
                progress=False,
                **settings,
            )
            entries.setdefault(TRAINED, {})[name] = firm
    results = {label: benchmark(firm, N_GAMES, suite=suite) for label, firm in entries.items()}
    rows = [
        [label, f"**{result.score.share:.3f}**", f"{result.score.normalised:z.2f}"]
        + [f"{row.share:.3f}" for row in result.scenarios]
        for label, result in sorted(results.items(), key=lambda item: -item[1].score.share)
    ]
    names = list(entries[TUNED])
    learned = TRAINED if TRAINED in results else "`generalist`"
    details = [
        [scenario.name, f"`{entries[TUNED][scenario.name]}`", f"{gain.share:+.3f} ± {gain.ci95:.3f}"]
        for scenario, gain in zip(
            SUITES[suite], results[learned].minus(results[TUNED]).scenarios, strict=True
        )
    ]
    gain = "Gain of the trained firm" if learned == TRAINED else f"Gain of {learned}"
    parts = [
        table(" | ".join(["Entry", "Score", "Normalised", *names]), rows),
        table(f"Scenario | Tuned classic | {gain}", details),
    ]
    fill("benchmark.md", **{suite: "\n".join(parts)})


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2] if sys.argv[2:] else "runs/leaderboard"))
