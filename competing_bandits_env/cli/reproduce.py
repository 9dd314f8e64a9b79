"""`competing-bandits reproduce`."""

import argparse
import sys
from pathlib import Path

from competing_bandits_env.cli.options import add_figure_option, add_run_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        nargs="+",
        default=(),
        metavar="PART",
        help="Chapters: findings, figures, tables, poster, beyond. Or sections: discrepancies, fit, "
        "table-1 to table-31, "
        "figure-1 to figure-7, appendix-reputation, appendix-reward, appendix-three-arms, "
        "poster-distributions, poster-growth, poster-oracle. Default: all.",
    )
    parser.add_argument("--quick", action="store_true", help="A tenth of the games, and T up to 100,000.")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="Default: report, or report-quick.")
    add_figure_option(parser)
    add_run_options(parser, None, "The games that each duopoly starts with. Default: 1000.")


def run(arguments: argparse.Namespace) -> None:
    from competing_bandits_env.experiments.papers.report import reproduce

    out = arguments.out or Path("report-quick" if arguments.quick else "report")
    options = {
        name: getattr(arguments, name) for name in ("only", "quick", "n_games", "seed", "workers", "figures")
    }
    try:
        print(f"Wrote {reproduce(out, progress=True, **options)}")
    except KeyboardInterrupt:
        print(f"The sections that had finished are in {out / 'partial.html'}.", file=sys.stderr)
        raise
