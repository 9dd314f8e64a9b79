"""Beyond both papers: the duopoly with externality arrivals."""

from typing import Any

import numpy as np
import pandas as pd

from competing_bandits_env.experiments.papers import duopoly, poster
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.payoffs.round_robin import tournament
from competing_bandits_env.experiments.payoffs.table import Tournament, listed
from competing_bandits_env.experiments.plotting import legend_above, new_figure
from competing_bandits_env.policy import make_policy

_POLICIES = {label: name for name, label in reversed(duopoly.LABELS.items())} | {
    label: poster.POLICIES[label] for label in ("UCB", "BE", "BE-AE")
}
_ALPHAS = {"off": None} | {f"{alpha:g}": alpha for alpha in poster.ALPHAS}
_MARKETS: dict[str, dict[str, Any]] = {
    "Heavy tail, shared tastes": {},
    "Heavy tail, each firm's own": {"externality_scope": "firm"},
    "The poster's arms, shared tastes": {"instance": poster.MEANS},
}


def _guaranteed_share(table: Tournament) -> Any:
    """Each policy's mean share against the other policy that it does worst against."""
    return np.where(np.eye(len(table.rows), dtype=bool), np.inf, table.payoffs).min(axis=1)


def externality_duopoly(n_games: int, seed: int, workers: int | None) -> Section:
    policies = [make_policy(name, label=label) for label, name in _POLICIES.items()]
    figure, panels = new_figure(1, len(_MARKETS), size=(12, 4), sharey=True)
    data, shown = [], []
    for axes, (market, settings) in zip(panels, _MARKETS.items(), strict=True):
        shares = []
        for alpha_text, alpha in _ALPHAS.items():
            table = tournament(
                policies, n_games, self_play=False, seed=seed, workers=workers, externality=alpha, **settings
            )
            shares.append(_guaranteed_share(table))
            stable = table.pure_equilibria(tie_break=False)
            pairs = table.to_dataframe()
            data.append(
                pairs.assign(
                    equilibrium=[pair in stable for pair in zip(pairs.policy, pairs.rival, strict=True)]
                )
            )
            mix = table.mixed_equilibrium()[0]
            shown.append(
                {
                    "Market": market,
                    "Alpha": alpha_text,
                    "In an equilibrium": listed(dict.fromkeys(row for row, _ in stable)),
                    "With ties to the simpler": listed(table.pure_equilibria()),
                    "Equilibrium mix": listed(f"{label} {p:.2f}" for label, p in mix.items() if p >= 0.005),
                }
            )
        axes.plot(list(_ALPHAS), np.array(shares), marker="o", markersize=4, label=list(_POLICIES))
        axes.axhline(0.5, color="0.4", linewidth=0.8, linestyle="--")
        axes.set(title=market, xlabel="Alpha")
    panels[0].set_ylabel("Share against its toughest rival")
    legend_above(figure)
    text = [
        "Two firms compete under our defaults while rewards make arms popular. Tastes are shared when all "
        "firms' rewards count, or each firm's own. A policy on or above the dashed line loses to no "
        "other, so it is an equilibrium for both firms to play it.",
        "Equilibria allow for sampling error. From simplest to most complex the policies are "
        f"{listed(_POLICIES)}.",
    ]
    title = "Which policies are equilibria as externalities grow?"
    return Section(title, text, pd.concat(data), figure, {"": pd.DataFrame(shown)})
