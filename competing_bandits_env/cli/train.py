"""`competing-bandits train`."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from competing_bandits_agents.rl.judging import describe_comparison
from competing_bandits_agents.rl.recipe import DEFAULT_PPO, DEFAULT_STEPS, FIRM_FILE
from competing_bandits_env.cli.options import (
    POLICY_HELP,
    add_market_options,
    add_search_options,
    literal,
    market_settings,
    search_options,
)
from competing_bandits_env.scenarios import PAPER_RIVALS

_OPTIONS = {
    "seat": ("N", "Which firm learns. Default: 0."),
    "eval_every": ("N", "Steps between evaluations and checkpoints. Default: a sixth of the run."),
    "eval_games": ("N", "Games against each rival in an evaluation. Default: up to 5,000."),
    "method": ("NAME", "search, the default, or ppo, which trains a network."),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        default="runs/firm",
        metavar="FOLDER",
        help="Where to write. The same command resumes a run, and more steps extend it. Default: runs/firm.",
    )
    parser.add_argument(
        "--rivals",
        nargs="+",
        default=PAPER_RIVALS,
        metavar="POLICY",
        help=f"The pool from which each rival is drawn for each game: {POLICY_HELP}. "
        f"Default: {' '.join(PAPER_RIVALS)}.",
    )
    parser.add_argument("--start", metavar="FIRM", help="A trained firm to go on from.")
    parser.add_argument(
        "--self-play",
        action="store_true",
        help="Learn against itself. The rivals then serve only to evaluate.",
    )
    add_search_options(parser, DEFAULT_STEPS["search"])
    for name, (metavar, meaning) in _OPTIONS.items():
        parser.add_argument(
            "--" + name.replace("_", "-"),
            type=literal,
            default=argparse.SUPPRESS,
            metavar=metavar,
            help=meaning,
        )
    parser.add_argument(
        "--ppo",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="Use PPO, and override these: "
        + " ".join(f"{name}={value}" for name, value in DEFAULT_PPO.items()),
    )
    add_market_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from competing_bandits_agents.rl.training import train

    ppo = {name: literal(value) for name, _, value in (option.partition("=") for option in arguments.ppo)}
    options = {
        name: value for name, value in vars(arguments).items() if name in (*_OPTIONS, "start", "self_play")
    }
    try:
        firm = train(
            arguments.out,
            arguments.rivals,
            ppo=ppo,
            **options,
            **search_options(arguments),
            **market_settings(arguments),
        )
    except KeyboardInterrupt:
        print("Run the same command to resume from the last checkpoint.")
        raise
    kept = firm.record["evaluation"]
    shares = zip(firm.record["rivals"], kept["shares"], strict=True)
    print(
        f"The firm from step {kept['steps']:,} won "
        f"{', '.join(f'{s:.3f} against {rival}' for rival, s in shares)}."
    )
    print(describe_comparison(firm.record["comparison"]))
    print(f"Play it with: {_play_command(arguments, firm.record)}")


def _play_command(arguments: argparse.Namespace, record: dict[str, Any]) -> str:
    """For the market and the seat that the firm was trained in."""
    firms = [arguments.rivals[0]] * record["settings"]["n_firms"]
    firms[record.get("seat", 0)] = str(Path(arguments.out) / FIRM_FILE)
    settings = (f"--{name.replace('_', '-')}={value}" for name, value in market_settings(arguments).items())
    return shlex.join(["competing-bandits", "play", *firms, *settings])
