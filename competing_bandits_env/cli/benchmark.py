"""`competing-bandits benchmark`."""

import argparse
import importlib
import itertools
import re
from pathlib import Path

from competing_bandits_env.cli.options import POLICY_HELP, literal
from competing_bandits_env.experiments.scores import BenchmarkResult
from competing_bandits_env.experiments.suite import benchmark
from competing_bandits_env.scenarios import SUITE_VERSION, SUITES

_SUFFIXES = (".json", ".png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "firms",
        nargs="+",
        metavar="FIRM",
        help=f"The firm to score: {POLICY_HELP}. {{scenario}} and {{seed}} are filled in, "
        "and SCENARIO=FIRM gives one scenario a firm of its own.",
    )
    parser.add_argument("--suite", default="paper", help=f"{' or '.join(SUITES)}. Default: paper.")
    parser.add_argument(
        "--n-games", "--games", type=literal, default=2000, metavar="N", help="Default: 2000."
    )
    parser.add_argument("--seeds", nargs="+", type=literal, default=[0], metavar="SEED", help="Default: 0.")
    parser.add_argument("--against", metavar="FILE", help="A saved result to compare with, game by game.")
    parser.add_argument("--label", metavar="NAME", help="The entry's name. Default: the firm's.")
    parser.add_argument("--workers", type=literal, metavar="N", help="Default: all cores.")
    parser.add_argument(
        "--out", metavar="NAME", help="Write NAME.json and NAME.png. Default: an unused name, benchmark-FIRM."
    )


def _unused_name(label: str) -> str:
    stem = "benchmark-" + re.sub(r"\W+", "_", label)[:80].strip("_")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not any(Path(name + suffix).exists() for suffix in _SUFFIXES))


def _by_scenario(words: list[str]) -> dict[str, str]:
    firms: dict[str, str] = {}
    for word in words:
        name, firm = word.split("=", 1) if re.match(r"[A-Z][\w-]*=", word) else ("default", word)
        if firms.setdefault(name, firm) != firm:
            raise ValueError(
                f"Both {firms[name]} and {firm} were given for one scenario. Write SCENARIO=FIRM."
            )
    return firms


def run(arguments: argparse.Namespace) -> None:
    importlib.import_module("competing_bandits_env.experiments.plotting")  # fail now if its extra is missing
    other = arguments.against and BenchmarkResult.load(arguments.against)
    print(f"Market share on the {arguments.suite} suite, version {SUITE_VERSION}, with 95% intervals:")
    options = {name: getattr(arguments, name) for name in ("suite", "seeds", "label", "workers")}
    result = benchmark(_by_scenario(arguments.firms), arguments.n_games, on_scenario=print, **options)
    print(*str(result).splitlines()[len(result.scenarios) :], sep="\n")
    name = arguments.out.removesuffix(".json") if arguments.out else _unused_name(result.firm)
    result.save(f"{name}.json")
    result.plot(f"{name}.png")
    print(f"Wrote {name}.json and {name}.png")
    if other:
        print(f"\nIts gain over {other.firm}, game by game:\n{result.minus(other)}")
