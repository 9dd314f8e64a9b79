"""`competing-bandits sweep`."""

import argparse
import contextlib
import sys
from pathlib import Path

from competing_bandits_env.cli.options import literal
from competing_bandits_env.experiments.sweeps.grid import FORMATS, sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, help="A TOML file of policies, settings and a grid.")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="Default: runs/ and the file's name.")
    parser.add_argument("--format", choices=FORMATS, default="csv", help="Default: csv.")
    parser.add_argument(
        "--workers",
        type=literal,
        metavar="N",
        help="Threads for each cell. Default: all cores; 1 on a cluster.",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out or Path("runs", arguments.study.stem)
    study, folder = arguments.study, out.absolute()
    try:
        # The command has its process to itself, so it can work in the study's folder and needs no other.
        with contextlib.chdir(study.parent):
            table = sweep(
                study.name,
                folder,
                format=arguments.format,
                workers=arguments.workers,
                scheduler=arguments.scheduler,
                progress=True,
            )
    except KeyboardInterrupt:
        print(f"Finished cells are kept in {out}. Run the same command to resume.", file=sys.stderr)
        raise
    print(f"Wrote {len(table):,} rows to {out / f'results.{arguments.format}'}")
