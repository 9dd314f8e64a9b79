"""Whether the duopoly paper's main finding survives each variant of its market: python scripts/variants.py"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from pages import IMAGES, fill, keywords, table

from competing_bandits_env import simulate, tournament

SHORT = {"greedy": "DG", "epsilon_greedy": "DEG", "thompson": "TS"}
VARIANTS: list[dict[str, Any]] = [
    {},
    {"reputation": "discounted"},
    {"reputation": "bayesian_average"},
    {"review_rate": 0.2},
    {"review_rate": (0.5, 0.1)},
    {"review_rate": (0.1, 0.5)},
    {"loyalty": 0.1},
    {"loyalty": 0.3},
    {"entry": (0, 200)},
    {"data_sharing": 0.1},
    {"data_sharing": 1.0},
    {"drift": 0.001},
    {"drift": 0.01},
    {"choice": "softmax"},
    {"choice": "hardmax_random", "choice_epsilon": 0.1},
    {"choice": "hardmax_random", "choice_epsilon": 0.4},
]
SHARING = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)


def named(lineups: list[tuple[str, ...]]) -> str:
    return ", ".join(f"({', '.join(SHORT[label] for label in lineup)})" for lineup in lineups)


def solve(**settings: Any) -> tuple[Any, list[tuple[str, ...]], str]:
    """A tournament, its equilibria or else those that may be, and their names."""
    game = tournament(list(SHORT), **settings)
    shown, open_ = game.pure_equilibria(), game.undecided_equilibria()
    names = "; ".join(filter(None, [named(shown), open_ and f"undecided: {named(open_)}"]))
    return game, shown or open_, names or "mixed"


def survival() -> str:
    rows = []
    for settings in VARIANTS:
        game, lineups, names = solve(**settings)
        regrets = [
            simulate(game.results(*lineup)[0].labels, 20_000, seed=1, **settings)
            .interval("regret")
            .text(".0f", "±")
            for lineup in (*lineups, ("thompson", "thompson"))
        ]
        share = game.shares("thompson", "greedy").mean()
        rows.append(
            (keywords(settings) or "The paper's", names, f"{share:.2f}", ", ".join(regrets[:-1]), regrets[-1])
        )
    return table("Market | Equilibrium | TS's share against DG | Regret there | Regret if both play TS", rows)


def remedy() -> str:
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for incumbent in ("thompson", "greedy"):
        results = [
            simulate(["greedy", incumbent], 20_000, head_start=200, incumbent=1, data_sharing=p)
            for p in SHARING
        ]
        for axes, measure in zip(panels, ("market_share", "regret"), strict=True):
            found = np.array([result.interval(measure) for result in results])
            mean, low, high = (found[..., 0] if measure == "market_share" else found).T
            axes.errorbar(
                list(map(str, SHARING)),
                mean,
                [mean - low, high - mean],
                marker="o",
                ms=3,
                label=SHORT[incumbent],
            )
    panels[0].set(xlabel="data_sharing", ylabel="A greedy entrant's share", ylim=(0, 1))
    panels[1].set(xlabel="data_sharing", ylabel="Customers' regret", ylim=(0, None))
    panels[0].legend(title="The incumbent plays", frameon=False)
    figure.savefig(IMAGES / "data-sharing.png", dpi=110)

    rows = []
    for chance in SHARING:
        game, lineups, names = solve(head_start=200, data_sharing=chance)
        shares = ", ".join(f"{game.shares(*lineup).mean():.2f}" for lineup in lineups)
        rows.append(
            (chance, names, shares, ", ".join(game.welfare(each).text(".0f", "±") for each in lineups))
        )
    return table("`data_sharing` | Equilibrium (entrant, incumbent) | Entrant's share | Regret", rows)


if __name__ == "__main__":
    fill("variants.md", survival=survival(), remedy=remedy())
