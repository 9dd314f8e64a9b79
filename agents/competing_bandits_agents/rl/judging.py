"""Judging a firm as it trains, and against the best tuned classic at the end."""

from typing import Any

import numpy as np

from competing_bandits_env.experiments.intervals import Interval, interval
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.policy import BasePolicy

_EVALUATION_SEED, _COMPARISON_SEED = 2**40, 2**40 + 1  # games to learn from have seeds below 2^33
_COMPARISON_SIZE = 4  # evaluations

Evaluation = dict[str, Any]


def evaluate(firm: BasePolicy, matchup: Matchup, n_games: int) -> Evaluation:
    """Play the same games each time, so that evaluations differ by the firm alone."""
    config, seat = matchup.config, matchup.seat
    lineups = ([firm if at == seat else rival for at in range(config.n_firms)] for rival in matchup.rivals)
    results = [
        simulate(firms, n_games, seed=_EVALUATION_SEED, workers=matchup.workers, config=config)
        for firms in lineups
    ]
    estimate = interval(np.transpose([result.market_share[:, seat] for result in results]))
    reward = np.mean([result.total_reward for result in results])
    return {
        "shares": estimate.mean.tolist(),
        "ci95": estimate.half_width.tolist(),
        "total_reward": float(reward),
        "market_regret": float(np.mean([result.market_regret for result in results])),
    }


def kept_evaluation(history: list[Evaluation], weights: list[float]) -> Evaluation:
    """The latest, unless it is worse than the one kept before by more than luck explains.

    The highest of several close scores is mostly the luckiest, whereas a later firm has learned from more.
    """
    kept, best = history[0], 0.0
    for evaluation in history:
        share, width = (float(np.average(evaluation[name], weights=weights)) for name in ("shares", "ci95"))
        best = max(best, share)
        # A monopolist always has the whole market, so its customers' rewards decide.
        is_level = share == best == 1 and evaluation["total_reward"] < kept["total_reward"]
        kept = evaluation if share >= best - width / 2 and not is_level else kept
    return kept


def compare(firm: BasePolicy, classic: BasePolicy, matchup: Matchup, eval_games: int) -> dict[str, Any]:
    """Both play the same games, which neither was trained, tuned or chosen on."""
    shares = matchup.shares([firm, classic], _COMPARISON_SEED, _COMPARISON_SIZE * eval_games)
    gain = interval(shares[:, 0] - shares[:, 1], (-1, 1))
    return {
        "classic": classic.label,
        "n_games": len(shares),
        "share": float(shares[:, 0].mean()),
        "classic_share": float(shares[:, 1].mean()),
        "gain": list(map(float, gain)),
        "winner": "firm" if gain.low > 0 else "classic" if gain.high < 0 else None,
    }


def describe_comparison(comparison: dict[str, Any]) -> str:
    verdicts = {
        "firm": "The trained firm won.",
        "classic": "The classic won: play it instead, or train for more steps.",
        None: "Neither is shown to be better.",
    }
    return (
        f"On {comparison['n_games']:,} fresh games the trained firm had {comparison['share']:.3f} of the "
        f"market, and the best tuned classic, {comparison['classic']}, had "
        f"{comparison['classic_share']:.3f}.\nThe difference is "
        f"{Interval(*comparison['gain']).text('+.3f')}. {verdicts[comparison['winner']]}"
    )
