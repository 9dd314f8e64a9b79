"""`competing-bandits train`."""

import argparse
from pathlib import Path

from competing_bandits_agents.rl.recipe import DEFAULT_PPO, FIRM_FILE, Recipe
from competing_bandits_env.cli.options import POLICY_HELP, add_market_options, literal, market_settings
from competing_bandits_env.scenarios import PAPER_RIVALS

_NUMBERS = {
    "steps": "Customers to learn from.",
    "seed": "Fixes the whole run.",
    "eval_every": "Steps between evaluations and checkpoints.",
    "eval_games": "Games against each rival in an evaluation.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        default="runs/firm",
        metavar="FOLDER",
        help="Where to write. The same command resumes a run that was stopped. Default: runs/firm.",
    )
    parser.add_argument(
        "--rivals",
        nargs="+",
        metavar="POLICY",
        help=f"The pool from which each rival is drawn for each game: {POLICY_HELP}. "
        f"Default: {' '.join(PAPER_RIVALS)}.",
    )
    parser.add_argument(
        "--self-play",
        action="store_true",
        help="Learn against itself. The rivals then serve only to evaluate.",
    )
    parser.add_argument("--observation", default="private", help="private or public. Default: private.")
    for name, meaning in _NUMBERS.items():
        default = getattr(Recipe, name)
        option = "--" + name.replace("_", "-")
        parser.add_argument(
            option, type=literal, default=default, metavar="N", help=f"{meaning} Default: {default:,}."
        )
    parser.add_argument(
        "--ppo",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help=f"Override these: {' '.join(f'{name}={value}' for name, value in DEFAULT_PPO.items())}.",
    )
    add_market_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from competing_bandits_agents.rl.training import train

    ppo = {name: literal(value) for name, _, value in (option.partition("=") for option in arguments.ppo)}
    options = {name: getattr(arguments, name) for name in (*_NUMBERS, "self_play", "observation")}
    try:
        firm = train(arguments.out, arguments.rivals, ppo=ppo, **options, **market_settings(arguments))
    except KeyboardInterrupt:
        print("Run the same command to resume from the last checkpoint.")
        raise
    best = firm.record["evaluation"]
    shares = ", ".join(
        f"{share:.3f} against {rival}"
        for rival, share in zip(firm.record["rivals"], best["shares"], strict=True)
    )
    print(f"The best firm, after {best['steps']:,} steps, won {shares}.")
    print(f"Play it with: competing-bandits play {Path(arguments.out) / FIRM_FILE} greedy")
