"""Writing the report: one page that needs no other file, with CSVs and PNGs beside it."""

import base64
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from competing_bandits_env.checks import check_choice, check_count, check_seed
from competing_bandits_env.experiments.latex import text_as_latex
from competing_bandits_env.experiments.papers.contents import CHAPTERS, Item, all_items, select
from competing_bandits_env.experiments.plotting import save_figure
from competing_bandits_env.experiments.progress import progress_bar
from competing_bandits_env.experiments.storage.folders import claim_folder, package_version
from competing_bandits_env.experiments.storage.tables import FORMAT_VERSION, write_table
from competing_bandits_env.files import write_text
from competing_bandits_env.market.limits import check_workers

MAX_GAMES = 20_000  # every game's result is kept, so memory grows with this


def reproduce(
    out: str | os.PathLike[str],
    *,
    only: Sequence[str] = (),
    quick: bool = False,
    n_games: int | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    figures: str = "png",
    progress: bool = False,
) -> Path:
    """Reproduce both papers, and return the path of the page.

    The whole report is index.html, and a selection is selection.html. After Ctrl-C, partial.html has the
    sections that had finished.

    Args:
        out: A folder that is new, empty or holds a report with the same seed and numbers of games.
        only: The names of the sections or chapters to include. By default all.
        quick: Play a tenth of the games, and horizons up to 100,000 instead of a million.
        n_games: The games that each duopoly starts with. By default its own 1,000, or 100 if `quick`.
        seed: Fixes every result.
        workers: Threads to use; all cores by default.
        figures: `"pdf"` or `"svg"` also writes each figure in that format, and each table as LaTeX.
        progress: Whether to show a progress bar.
    """
    check_choice("figures", figures, ("png", "pdf", "svg"))
    if n_games is None:
        n_games = 100 if quick else 1000
    run = {
        "n_games": check_count("n_games", n_games, 10, MAX_GAMES),
        "seed": check_seed(seed),
        "longest_horizon": 10**5 if quick else 10**6,
    }
    items = select(all_items(workers=check_workers(workers), **run), only)
    with claim_folder(out, "reproduce", run) as folder:
        page = folder / ("selection.html" if only else "index.html")
        _write_page(page, _build_all(items, folder, run, figures, progress), run)
    if not only:
        (folder / "partial.html").unlink(missing_ok=True)
    return page


def _build_all(
    items: list[Item], folder: Path, run: dict[str, int], figures: str, progress: bool
) -> list[dict[str, Any]]:
    finished: list[dict[str, Any]] = []
    try:
        with progress_bar("Sections", len(items), progress) as bar:
            for item in items:
                finished.append(_build(item, folder, run["seed"], figures))
                bar.advance()
    except KeyboardInterrupt:
        _write_page(folder / "partial.html", finished, run, interrupted=True)
        raise
    return finished


def _build(item: Item, folder: Path, seed: int, figures: str) -> dict[str, Any]:
    """Compute a section, write its files, and return what the page needs of it."""
    section, picture = item.build(), None
    write_table(section.data.assign(seed=seed), folder / f"{item.name}.csv")
    if section.figure is not None:
        save_figure(section.figure, folder / f"{item.name}.png")
        picture = base64.b64encode((folder / f"{item.name}.png").read_bytes()).decode()
    if figures != "png":
        if section.figure is not None:
            save_figure(section.figure, folder / f"{item.name}.{figures}")
        if "" in section.shown:
            write_text(text_as_latex(section.shown[""], index=False), folder / f"{item.name}.tex")
    return {
        "name": item.name,
        "chapter": item.chapter,
        "section": replace(section, figure=None),
        "png": picture,
    }


def _write_page(
    path: Path, parts: list[dict[str, Any]], run: dict[str, int], interrupted: bool = False
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html.jinja").render(
        parts=parts,
        chapters={key: title for key, title in CHAPTERS.items() if any(p["chapter"] == key for p in parts)},
        interrupted=interrupted,
        version=package_version(),
        format_version=FORMAT_VERSION,
        **run,
    )
    write_text(page, path)
