"""The pictures and tables of docs/trained-firms.md: python scripts/behaviour.py [FOLDER FOR THE RUNS]"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pages import IMAGES, fill, table

from competing_bandits_agents.rl import exploitability, psro
from competing_bandits_agents.rl.classics import classic_candidates
from competing_bandits_env import MarketConfig, make_policy, simulate
from competing_bandits_env.experiments.intervals import UNIT, from_moments, interval
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.experiments.plotting import draw_curve, new_figure, save_figure
from competing_bandits_env.experiments.scores import SUITE_SEED
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.pools import Pool, make_pool
from competing_bandits_env.scenarios import DRIFT, DRIFT_RIVAL

N_GAMES, SEEDS, FRESH_STEPS, ROUNDS_SHOWN, BIN = 20_000, range(3), 600_000, 100, 5


def rounds(pools: list[Pool], config: MarketConfig, last: int) -> Iterator[tuple[Any, Any, Any, Any]]:
    """For each round and game: firm 0's lead and counts before it, whether it served, and its arm."""
    games = Games(config, pools, N_GAMES // 4)
    games.start(SUITE_SEED, np.arange(games.n_slots))
    games.play_until(0)
    for played in range(last):
        reputations = games.reputations()
        *counts, customers = (
            games.firms[name][:, 0].astype(int) for name in ("successes", "pulls", "customers")
        )
        games.play_until(played + 1)
        yield (
            reputations[:, 0] - reputations[:, 1],
            counts,
            games.firms["customers"][:, 0] > customers,
            games.last_arms()[:, 0],
        )


def rate(explored: Any, served: Any) -> Any:
    """By bin, the fraction of customers who got another arm. The interval treats games as the samples."""
    total = served.sum(axis=0)
    mean = explored.sum(axis=0) / total
    variance = ((explored - mean * served) ** 2).sum(axis=0) * len(served) / total**2
    return from_moments(mean, variance, len(served), UNIT)


def is_below_best(beliefs: Any, arms: Any) -> Any:
    return beliefs[np.arange(len(arms)), arms] < beliefs.max(axis=1) - 1e-9


def describe(name: str, mix: Pool, axes: Any) -> list[str]:
    """A row of the table, and a curve, for two firms that play a mix."""
    config = MarketConfig()
    steps = [
        (served & is_below_best((successes + 1) / (pulls + 2), arms), served)
        for _, (successes, pulls), served, arms in rounds([mix, mix], config, config.n_rounds)
    ]
    explored, served = np.transpose(steps, (1, 2, 0))
    start, shown = config.warm_start, config.warm_start + ROUNDS_SHOWN
    binned = (each[:, :shown].reshape(len(each), -1, BIN).sum(axis=2) for each in (explored, served))
    draw_curve(axes, (np.arange(shown // BIN) + 0.5) * BIN - start, rate(*binned), label=name.strip("`"))
    phases = [
        f"{explored[:, p].sum() / served[:, p].sum():.1%}"
        for p in (slice(start), slice(start, shown), slice(shown, None))
    ]
    games = Games(config, [mix, mix], N_GAMES)
    games.start(SUITE_SEED, np.arange(N_GAMES))
    games.play()
    return [name, *phases, interval(games.games["regret"], (0, config.horizon)).text(".0f", "±")]


def equilibria(runs: Path) -> None:
    search_axes = new_figure(size=(6, 3.6))[1]
    axes = new_figure(size=(6.4, 3.8))[1]
    found, behaviour = [], []
    for seed in SEEDS:
        population = psro(runs / f"psro-{seed}", iterations=4, seed=seed)
        population.plot(search_axes, label=f"seed {seed}")
        mix = population.equilibrium
        fresh = exploitability(mix, steps=FRESH_STEPS, seed=100 + seed, out=runs / f"fresh-{seed}")
        members = ", ".join(
            f"{policy.label} ({weight:.2f})" for policy, weight in zip(mix, mix.weights, strict=True)
        )
        share = Matchup(MarketConfig(), make_pool("greedy")).shares([mix], SUITE_SEED, N_GAMES)[:, 0]
        found.append(
            [seed, members, "{:.3f} ({:.3f} to {:.3f})".format(*fresh.gain), interval(share).text(sign="±")]
        )
        behaviour.append(describe(f"PSRO, seed {seed}", mix, axes))
    greedy = exploitability("greedy", steps=FRESH_STEPS, seed=100, out=runs / "fresh-greedy")
    found.append(["", "`greedy`", "{:.3f} ({:.3f} to {:.3f})".format(*greedy.gain), "0.5"])
    behaviour += [describe(f"`{name}`", make_pool(name), axes) for name in ("greedy", "thompson")]
    axes.axvspan(-MarketConfig().warm_start, 0, color="0.93", zorder=0)
    axes.set(
        xlabel="Round of the competition (shaded: warm start)", ylabel="Fraction of customers who explore"
    )
    for each, name in ((axes, "trained-exploration"), (search_axes, "psro")):
        each.legend()
        save_figure(each.figure, IMAGES / f"{name}.png", dpi=90)
    fill(
        "trained-firms.md",
        equilibria=table("Seed | Mix | Exploitability, by a fresh search | Share against `greedy`", found),
        behaviour=table(
            "Both firms play | Explores: warm start | next 100 rounds | later | Regret", behaviour
        ),
    )


def drift() -> None:
    config, specialist = MarketConfig(**DRIFT), make_policy("drift_specialist")
    rivals = [policy for policy in classic_candidates() if policy.names == ("discounted_index",)]
    screened = Matchup(config, Pool([specialist]), seat=1).shares(rivals, 0, 3000).mean(axis=0)
    hardest = [rivals[at] for at in np.argsort(-screened)[:3]]
    rows = [
        [
            f"`{rival.label}`",
            interval(
                simulate([specialist, rival], N_GAMES, seed=SUITE_SEED, config=config).market_share[:, 0]
            ).text(sign="±"),
        ]
        for rival in (*hardest, make_policy("greedy"))
    ]
    fill("trained-firms.md", drift=table("Rival | Share of `drift_specialist`", rows))

    figure, axes = new_figure(size=(6.4, 3.8))
    leads = np.arange(9)  # in reviews
    for firm in (specialist, make_policy(DRIFT_RIVAL)):
        switched, served_at = np.zeros((2, N_GAMES // 4, len(leads)))
        recent, games = np.zeros((2, N_GAMES // 4, config.n_arms)), np.arange(N_GAMES // 4)
        before = recent.copy()
        for played, (lead, counts, served, arms) in enumerate(
            rounds([Pool([firm]), make_pool(DRIFT_RIVAL)], config, config.n_rounds)
        ):
            recent, before = (recent + counts - before) * 0.94, np.array(counts)
            place = np.rint(lead * config.window).clip(0, leads[-1]).astype(int)
            counted = served & (played >= config.warm_start)
            served_at[games, place] += counted
            switched[games, place] += counted & is_below_best((recent[0] + 1) / (recent[1] + 2), arms)
        draw_curve(axes, leads / config.window, rate(switched, served_at), label=firm.label)
    axes.set(
        xlabel="Lead in reputation (the last point: or more)",
        ylabel="Fraction of customers who explore",
        ylim=0,
    )
    axes.legend()
    save_figure(figure, IMAGES / "drift-exploration.png", dpi=90)


if __name__ == "__main__":
    drift()
    equilibria(Path(sys.argv[1] if sys.argv[1:] else "runs/behaviour"))
