"""Beyond both papers: the duopoly with externality arrivals."""

from typing import Any

import numpy as np
import pandas as pd

from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.experiments.papers import duopoly, poster
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.payoffs.round_robin import RoundRobin
from competing_bandits_env.experiments.payoffs.summary import listed, mix_text
from competing_bandits_env.experiments.payoffs.table import Tournament
from competing_bandits_env.experiments.plotting import draw_curve, draw_level, legend_above, new_figure
from competing_bandits_env.experiments.simulation import Archive
from competing_bandits_env.market.config import MarketConfig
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
    """(3, policies): each policy's mean share against its toughest other rival, and that interval's ends."""
    return [
        np.where(np.eye(len(table.rows), dtype=bool), np.inf, part).min(axis=1) for part in table.intervals()
    ]


def externality_duopoly(n_games: int, seed: int, workers: int | None) -> Section:
    policies = [make_policy(name, label=label) for label, name in _POLICIES.items()]
    figure, panels = new_figure(1, len(_MARKETS), size=(12, 4), sharey=True)
    data, shown, first, most = [], [], max(n_games // 4, 2), 4 * n_games
    for axes, (market, settings) in zip(panels, _MARKETS.items(), strict=True):
        shares = []
        for alpha_text, alpha in _ALPHAS.items():
            archive = Archive(MarketConfig(externality=alpha, **settings), seed, workers)
            table = RoundRobin(archive, policies, max_games=most, self_play=False, first_games=first).play()
            shares.append(_guaranteed_share(table))
            stable = table.pure_equilibria(tie_break=False)
            pairs = table.to_dataframe()
            data.append(
                pairs.assign(
                    equilibrium=[pair in stable for pair in zip(pairs.policy, pairs.rival, strict=True)]
                )
            )
            possible = table.undecided_equilibria(tie_break=False)
            played, open_ = ({label: 0 for pair in each for label in pair} for each in (stable, possible))
            shown.append(
                {
                    "Market": market,
                    "Alpha": alpha_text,
                    "In an equilibrium": listed(played),
                    "Undecided": listed(label for label in open_ if label not in played),
                    "Estimated mix": mix_text(table.mixed_equilibrium()[0]),
                }
            )
        for label, curve in zip(_POLICIES, np.transpose(shares, (2, 1, 0)), strict=True):
            draw_curve(axes, list(_ALPHAS), Interval(*curve), marker="o", markersize=4, label=label)
        draw_level(axes)
        axes.set(title=market, xlabel="Alpha")
    panels[0].set_ylabel("Share against its toughest rival")
    legend_above(figure)
    text = [
        "Two firms compete under our defaults while rewards make arms popular. Tastes are shared when all "
        "firms' rewards count, or each firm's own. A policy on or above the dashed line loses to no "
        "other, so it is an equilibrium for both firms to play it.",
        f"Each pair plays {first:,} to {most:,} games in both seatings, so the closest calls stay undecided.",
    ]
    title = "Which policies are equilibria as externalities grow?"
    return Section(title, text, pd.concat(data), figure, {"": pd.DataFrame(shown)})
