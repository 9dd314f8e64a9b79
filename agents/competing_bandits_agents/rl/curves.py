"""A training run's learning curve, as a table and as a picture."""

from pathlib import Path

import numpy as np

from competing_bandits_agents.rl.judging import Evaluation
from competing_bandits_env.experiments.plotting import literal, new_figure, save_figure
from competing_bandits_env.experiments.storage.tables import write_table
from competing_bandits_env.extras import needs_extra

with needs_extra("studies"):
    import pandas as pd


def write_curves(folder: Path, rivals: list[str], history: list[Evaluation], kept: Evaluation) -> None:
    rows = [
        {
            "steps": row["steps"],
            "rival": rival,
            "market_share": share,
            "market_share_ci95": width,
            "kept": row is kept,
        }
        for row in history
        for rival, share, width in zip(rivals, row["shares"], row["ci95"], strict=True)
    ]
    write_table(pd.DataFrame(rows), folder / "learning_curve.csv")

    figure, axes = new_figure(size=(6.4, 4))
    steps, shares, widths = (np.array([row[name] for row in history]) for name in ("steps", "shares", "ci95"))
    for rival, share, width in zip(rivals, shares.T, widths.T, strict=True):
        axes.plot(steps / 1e6, share, marker="o", markersize=3, label=literal(f"against {rival}"))
        axes.fill_between(steps / 1e6, share - width, share + width, alpha=0.2, linewidth=0)
    axes.axvline(kept["steps"] / 1e6, color="0.4", linestyle=":", label="the firm that was kept")
    axes.set(xlabel="Steps (millions)", ylabel="Market share, with 95% interval")
    axes.legend()
    save_figure(figure, folder / "learning_curve.png")
