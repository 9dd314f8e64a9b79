"""The manual's leaderboard, at 20,000 games a scenario: python benchmarks/leaderboard.py"""

import numpy as np

from competing_bandits_env import benchmark, make_policy
from competing_bandits_env.policy import policy_names
from competing_bandits_env.scenarios import PAPER_RIVALS, SCENARIOS


def main() -> None:
    names = {make_policy(name).label for name in policy_names() if name not in ("sb3", "trained")}
    results = sorted((benchmark(name, 20_000) for name in names), key=lambda result: -result.score.share)
    columns = ["Policy", "Score", *(scenario.name for scenario in SCENARIOS)]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for result in results:
        cells = " | ".join(f"{row.share:.3f}" for row in result.scenarios)
        print(f"| `{result.firm}` | **{result.score.share:.3f}** | {cells} |")
    print("\nWidest intervals: score", max(r.score.ci95 for r in results), end=", ")
    print("scenario", max(row.ci95 for result in results for row in result.scenarios))

    shares = {result.firm: [row.share for row in result.scenarios] for result in results}
    print("\n| Scenario | Shipped firm | Best of DG, DEG and TS | Gain |\n|---|---|---|---|")
    gains = []
    for index, scenario in enumerate(SCENARIOS):
        if set(scenario.settings) == {"instance"}:
            ours = shares[f"ppo_{scenario.settings['instance']}"][index]
            best = max(shares[name][index] for name in PAPER_RIVALS)
            gains.append(ours - best)
            print(f"| {scenario.name} | {ours:.3f} | {best:.3f} | {gains[-1]:+.3f} |")
    print(f"| Mean | | | **{np.mean(gains):+.3f}** |")


if __name__ == "__main__":
    main()
