"""The pictures and table of docs/trained-firms.md: python benchmarks/behaviour.py [FOLDER FOR THE RUNS]"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_agents.rl import train
from competing_bandits_env import MarketConfig, make_policy, simulate
from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.experiments.plotting import COLOURS, legend_above, new_figure, save_figure
from competing_bandits_env.experiments.suite import SUITE_SEED
from competing_bandits_env.policy.games import Games

IMAGES = Path(__file__).parent.parent / "docs" / "images"
N_GAMES, ROUNDS_SHOWN, BIN = 20_000, 100, 5
# Each role's market and rival. None is a copy of the firm itself.
ROLES: dict[str, tuple[dict[str, Any], str | None]] = {
    "Duopoly against greedy": ({}, "greedy"),
    "Self-play": ({}, None),
    "Incumbent against greedy": ({"head_start": 200}, "greedy"),
    "Entrant against thompson": ({"head_start": 200, "incumbent": 1}, "thompson"),
}


def exploration(firms: list[Any], config: MarketConfig) -> tuple[np.ndarray, np.ndarray]:
    """By round: firm_0's customers, and those who got an arm whose posterior mean was not the highest."""
    games = Games(config, [[make_policy(firm)] for firm in firms], N_GAMES // 4)
    games.start(SUITE_SEED, np.arange(games.n_slots))
    own = {name: games.firms[name][:, 0] for name in ("pulls", "successes", "last_arm", "last_round_served")}
    served, explored = [], []
    for played in range(config.n_rounds - config.horizon + ROUNDS_SHOWN):
        beliefs = (own["successes"] + 1) / (own["pulls"] + 2)
        games.play_until(played + 1)
        has_customer = own["last_round_served"] == played
        below_best = beliefs[np.arange(games.n_slots), own["last_arm"]] < beliefs.max(axis=1)
        served.append(has_customer.sum())
        explored.append((has_customer & below_best).sum())
    return np.array(served), np.array(explored)


def main(runs: Path) -> None:
    explore_figure, panels = new_figure(2, 2, size=(8.5, 5.6), sharey=True)
    welfare_figure, bars = new_figure(size=(7.5, 3.4))
    print("| Role | Firm | Explores: head start | warm start | competition | Market share | Market regret |")
    print("|---|---|---|---|---|---|---|")
    for row, ((role, (settings, rival)), axes) in enumerate(zip(ROLES.items(), panels.flat, strict=True)):
        config = MarketConfig(**settings)
        folder = runs / role.split()[0].lower()
        trained = train(folder, rival and [rival], self_play=rival is None, config=config, progress=False)
        for column, (name, firm) in enumerate(
            {"trained": trained, "greedy": "greedy", "thompson": "thompson"}.items()
        ):
            firms = [firm, rival or firm]
            served, explored = exploration(firms, config)
            start = config.n_rounds - config.horizon
            with np.errstate(invalid="ignore"):  # a phase without customers
                curve = explored.reshape(-1, BIN).sum(axis=1) / served.reshape(-1, BIN).sum(axis=1)
                phases = [
                    explored[p].sum() / served[p].sum()
                    for p in np.split(np.arange(len(served)), [config.head_start, start])
                ]
            axes.plot((np.arange(len(curve)) + 0.5) * BIN - start, 100 * curve, label=name)
            result = simulate(firms, N_GAMES, seed=SUITE_SEED, config=config)
            regret, interval = mean_interval(result.regret)
            label = None if row else name
            bars.barh(
                row + (column - 1) * 0.27, regret, 0.25, xerr=interval, color=COLOURS[column], label=label
            )
            rates = " | ".join("" if np.isnan(rate) else f"{rate:.1%}" for rate in phases)
            share = result.market_share[:, 0].mean()
            outcome = f"{share:.3f} | {regret:.0f} ± {interval:.0f}"
            print(f"| {'' if column else role} | {name} | {rates} | {outcome} |")
        axes.axvspan(-config.warm_start, 0, color="0.9", zorder=0)
        axes.set_title(role)
    explore_figure.supxlabel("Round of the competition (shaded: warm start)", fontsize="medium")
    explore_figure.supylabel("Customers given a non-greedy arm (%)", fontsize="medium")
    bars.set_yticks(range(len(ROLES)), ROLES)
    bars.set_xlabel("Market regret over the competition (lower is better for customers)")
    bars.invert_yaxis()
    for figure, name in ((explore_figure, "exploration"), (welfare_figure, "welfare")):
        legend_above(figure)
        save_figure(figure, IMAGES / f"trained-{name}.png", dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/behaviour"))
