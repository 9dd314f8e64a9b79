"""`competing-bandits psro`."""

import argparse

from competing_bandits_agents.rl.recipe import REPLY_STEPS
from competing_bandits_env.cli.options import (
    POLICY_HELP,
    add_market_options,
    add_search_options,
    literal,
    market_settings,
    search_options,
)
from competing_bandits_env.scenarios import PAPER_RIVALS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "policies",
        nargs="*",
        default=PAPER_RIVALS,
        metavar="POLICY",
        help=f"The first population: {POLICY_HELP}. Default: {' '.join(PAPER_RIVALS)}.",
    )
    parser.add_argument(
        "--out",
        default="runs/psro",
        metavar="FOLDER",
        help="Where to write. The same command resumes a run. Default: runs/psro.",
    )
    parser.add_argument(
        "--iterations", type=literal, default=5, metavar="N", help="More extend a run. Default: 5."
    )
    parser.add_argument(
        "--n-games",
        "--games",
        type=literal,
        metavar="N",
        help="Fresh games for each reply. Default: up to 50,000.",
    )
    add_search_options(parser, REPLY_STEPS)
    add_market_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from competing_bandits_agents.rl.population import psro

    options = search_options(arguments) | market_settings(arguments)
    try:
        psro(
            arguments.out,
            arguments.policies,
            iterations=arguments.iterations,
            n_games=arguments.n_games,
            **options,
        )
    except KeyboardInterrupt:
        print("Run the same command to resume from the last checkpoint.")
        raise
    print(f"Each reply's firm, iterations.csv and exploitability.png are in {arguments.out}")
