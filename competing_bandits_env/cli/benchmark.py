"""`competing-bandits benchmark`."""

import argparse
import importlib
import itertools
import re
from pathlib import Path

from competing_bandits_env.cli.options import POLICY_HELP, literal
from competing_bandits_env.experiments.suite import benchmark
from competing_bandits_env.policy import make_policy
from competing_bandits_env.scenarios import SUITE_VERSION

_SUFFIXES = (".json", ".png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("firm", metavar="FIRM", help=f"The firm to score: {POLICY_HELP}.")
    parser.add_argument(
        "--n-games", "--games", type=literal, default=2000, metavar="N", help="Default: 2000."
    )
    parser.add_argument("--workers", type=literal, metavar="N", help="Default: all cores.")
    parser.add_argument(
        "--out", metavar="NAME", help="Write NAME.json and NAME.png. Default: an unused name, benchmark-FIRM."
    )


def _unused_name(label: str) -> str:
    stem = "benchmark-" + re.sub(r"\W+", "_", label)[:80].strip("_")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not any(Path(name + suffix).exists() for suffix in _SUFFIXES))


def run(arguments: argparse.Namespace) -> None:
    importlib.import_module("competing_bandits_env.experiments.plotting")  # fail now if its extra is missing
    firm = make_policy(arguments.firm)
    print(f"Market share of {firm.label} on suite {SUITE_VERSION}, with 95% intervals:")
    result = benchmark(firm, arguments.n_games, workers=arguments.workers, on_scenario=print)
    print(result.score)
    name = arguments.out.removesuffix(".json") if arguments.out else _unused_name(firm.label)
    result.save(f"{name}.json")
    result.plot(f"{name}.png")
    print(f"Wrote {name}.json and {name}.png")
