"""Scoring a firm on the fixed suite of markets."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from competing_bandits_env.checks import check_count
from competing_bandits_env.experiments.intervals import interval
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.experiments.storage.folders import package_version
from competing_bandits_env.files import atomic_path
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.limits import MAX_GAMES
from competing_bandits_env.policy import PolicyLike, make_policy
from competing_bandits_env.scenarios import SCENARIOS, SUITE_VERSION

FORMAT_VERSION = 1
#: `train`, and environments that are given no seed, use only seeds far below this one.
SUITE_SEED = 2**63


@dataclass(frozen=True)
class Score:
    """A mean market share, and the half-width of its 95% interval."""

    name: str
    share: float
    ci95: float

    def __str__(self) -> str:
        return f"{self.name:<14} {self.share:.3f} +- {self.ci95:.3f}"


@dataclass(frozen=True)
class BenchmarkResult:
    """A firm's market share in each scenario, and `score`, their mean."""

    firm: str
    n_games: int
    scenarios: tuple[Score, ...]
    score: Score

    def __str__(self) -> str:
        return "\n".join(map(str, (*self.scenarios, self.score)))

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "suite_version": SUITE_VERSION,
            "package_version": package_version(),
            "seed": SUITE_SEED,
            **asdict(self),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON."""
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(self.to_dict(), indent=2) + "\n", encoding="utf-8")

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Write a bar chart."""
        from competing_bandits_env.experiments.plotting import COLOURS, new_figure, save_figure

        figure, axes = new_figure(size=(6.4, 4.6))
        rows = (*self.scenarios, self.score)
        colours = [COLOURS[0]] * len(self.scenarios) + [COLOURS[1]]
        shares, errors = [row.share for row in rows], [row.ci95 for row in rows]
        bars = axes.barh([row.name for row in rows], shares, xerr=errors, color=colours)
        axes.bar_label(bars, fmt="%.3f", padding=4, bbox={"color": "white", "pad": 1})
        axes.axvline(0.5, color="0.4", linestyle=":", zorder=0.9)
        axes.invert_yaxis()
        axes.set(xlim=(0, 1), xlabel=f"Market share, with 95% interval ({self.n_games:,} games each)")
        axes.set_title(f"{self.firm} on suite {SUITE_VERSION}")
        save_figure(figure, path)


def benchmark(
    firm: PolicyLike,
    n_games: int = 2000,
    *,
    workers: int | None = None,
    on_scenario: Callable[[Score], None] | None = None,
) -> BenchmarkResult:
    """Play a firm in every scenario of the suite.

    Args:
        firm: Anything that `make_policy` accepts.
        n_games: Games in each scenario. A smaller number plays the first of the same games.
        workers: As for `simulate`.
        on_scenario: Called with each scenario's score as it finishes.
    """
    policy, n_games = make_policy(firm), check_count("n_games", n_games, 2, MAX_GAMES)
    policy.check_market(MarketConfig())
    scores, totals = [], np.zeros(n_games)
    for scenario in SCENARIOS:
        result = simulate(
            [policy, scenario.rival], n_games, seed=SUITE_SEED, workers=workers, **scenario.settings
        )
        scores.append(_score(scenario.name, result.market_share[:, 0]))
        totals += result.market_share[:, 0]
        if on_scenario:
            on_scenario(scores[-1])
    # The scenarios share their random numbers, so the score's interval comes from game-by-game means.
    return BenchmarkResult(policy.label, n_games, tuple(scores), _score("Score", totals / len(SCENARIOS)))


def _score(name: str, shares: np.ndarray) -> Score:
    estimate = interval(shares)
    return Score(name, float(estimate.mean), float(estimate.half_width))
