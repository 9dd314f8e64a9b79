"""Checking that a stored table of payoffs is the one that a tournament would give now."""

import itertools
from pathlib import Path

import numpy as np

from competing_bandits_env.experiments.payoffs.round_robin import RoundRobin
from competing_bandits_env.experiments.storage import migrations
from competing_bandits_env.experiments.storage.replay import agree, check_replayable, covering, other_games
from competing_bandits_env.experiments.storage.tables import read_table

_MEASURES = ("regret", "total_reward", "end_of_game")
_COLUMNS = {"policy": str, "rival": str, "n_games": int, "format_version": int} | dict.fromkeys(
    _MEASURES, float
)


def replay_payoffs(plan: RoundRobin, path: Path) -> list[str]:
    """Play again one stored line-up for each policy, and name what differs. The plan keeps those games."""
    if not path.exists():
        return []
    check_replayable(plan.policies.values())
    table, game = plan.table, plan.game
    stored = {(row["policy"], row["rival"]): row for row in read_table(path, _COLUMNS)}
    cells = [
        (game.joined(0, label, rivals), stored[label, column])
        for label, (column, rivals) in itertools.product(
            table.rows, zip(table.columns, game.rivals[0], strict=True)
        )
        if (label, column) in stored and not np.isnan(stored[label, column]["total_reward"])
    ]
    # Among its like a policy serves all customers, so a change shows best there.
    cells.sort(key=lambda cell: (len(set(cell[0])), cell[1]["n_games"]))
    for profile, row in covering(cells, lambda cell: cell[0]):
        results, theirs = plan.results(profile, row["n_games"]), [row[name] for name in _MEASURES]
        seatings = [[getattr(result, name).mean() for name in _MEASURES] for result in results]
        if not (
            migrations.payoffs_agree(seatings, theirs)
            if row["format_version"] == 1
            else agree(np.mean(seatings, axis=0), theirs)
        ):
            firms = [plan.policies[label] for label in profile]
            return [other_games(firms, table.config, " against ".join(profile))]
    return []
