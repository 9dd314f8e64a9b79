"""`competing-bandits benchmark`."""

import argparse
import itertools
import re
from pathlib import Path

from competing_bandits_env.cli.options import POLICY_HELP, literal
from competing_bandits_env.cli.outputs import check_output, check_picture, signature
from competing_bandits_env.experiments.scores import BenchmarkResult
from competing_bandits_env.experiments.suite import benchmark
from competing_bandits_env.experiments.tasks import choose_tasks
from competing_bandits_env.scenarios import SUITE_VERSION, SUITES

_SUFFIXES = (".json", ".png")
_OPTIONS = ("suite", "scenarios", "rivals", "seeds", "label", "workers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "firms",
        nargs="+",
        metavar="FIRM",
        help=f"The firm to score: {POLICY_HELP}. {{scenario}} and {{seed}} are filled in, "
        "and SCENARIO=FIRM gives one scenario a firm of its own.",
    )
    parser.add_argument("--suite", help=f"{' or '.join(SUITES)}. Default: paper.")
    parser.add_argument("--scenarios", nargs="+", metavar="NAME", help="Any scenarios, in place of a suite.")
    parser.add_argument(
        "--rivals", nargs="+", metavar="POLICY", help="Each in turn takes the place of a scenario's rival."
    )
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


def _is_result(path: Path) -> bool:
    try:
        BenchmarkResult.load(path)
    except ValueError:
        return False
    return True


def _checked_files(name: str, against: str | None) -> tuple[Path, Path]:
    scores, picture = (Path(name + suffix) for suffix in _SUFFIXES)
    if against and scores.exists() and scores.samefile(against):
        raise ValueError(f"--out would replace {against}, which --against names. Choose another name.")
    check_output(scores, _is_result)
    check_picture(picture, "benchmark")
    return scores, picture


def run(arguments: argparse.Namespace) -> None:
    from competing_bandits_env.experiments.plotting import save_figure

    suite, _ = choose_tasks(arguments.suite, arguments.scenarios, arguments.rivals)
    other = None if arguments.against is None else BenchmarkResult.load(arguments.against)
    if other:
        other.shared_seeds(suite, arguments.seeds)
    name = arguments.out and arguments.out.removesuffix(".json")
    _checked_files(name or _unused_name(""), arguments.against)
    print(f"Market share on the {suite} suite, version {SUITE_VERSION}, with 95% intervals.")
    print("A normalised score is 0 for always pulling one arm, and 1 for the tuned classic.")
    options = {name: getattr(arguments, name) for name in _OPTIONS}
    result = benchmark(_by_scenario(arguments.firms), arguments.n_games, on_scenario=print, **options)
    print(*str(result).splitlines()[len(result.scenarios) :], sep="\n")
    scores, picture = _checked_files(name or _unused_name(result.firm), arguments.against)
    result.save(scores)
    save_figure(result.plot(), picture, metadata={"Creator": signature("benchmark")})
    print(f"Wrote {scores} and {picture}")
    if other:
        print(f"\nIts gain over {other.firm}, game by game:\n{result.minus(other)}")
