"""Checking that a study's finished cells are those that it would play now."""

import contextlib
from pathlib import Path

from competing_bandits_env.experiments.progress import progress_bar
from competing_bandits_env.experiments.storage import migrations
from competing_bandits_env.experiments.storage.replay import agree, check_replayable, other_games
from competing_bandits_env.experiments.sweeps.cells import FIRST_GAMES, Player, cell_path, load_cell
from competing_bandits_env.experiments.sweeps.study import Study


def replay_cells(study: Study, folder: Path, play: Player, progress: bool) -> list[str]:
    """Play again the first games of each finished cell that has code of the user's, and name what differs."""
    jobs, old = {}, []
    for index, cell in enumerate(study.cells):
        if cell_path(folder, index).exists():
            check_replayable(cell.firms)
            if FIRST_GAMES not in load_cell(cell_path(folder, index)):
                old.append(index)
            elif cell.users_code:
                jobs[index] = cell, study.sizes.sample(cell.config)
    if old:
        jobs |= {i: (study.cells[i], study.sizes) for i in migrations.cells_to_replay(study.seatings(), old)}
    with (
        progress_bar("Checking cells", len(jobs), progress and bool(jobs)) as bar,
        contextlib.closing(play(jobs)) as played,
    ):
        for index, ours in played:
            theirs, cell = load_cell(cell_path(folder, index)), study.cells[index]
            if not (
                agree(ours[FIRST_GAMES], theirs[FIRST_GAMES])
                if FIRST_GAMES in theirs
                else migrations.cells_agree(ours, theirs)
            ):
                return [other_games(cell.firms, cell.config, f"cell {index}")]
            bar.advance()
    return []
