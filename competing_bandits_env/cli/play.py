"""`competing-bandits play`."""

import argparse

from competing_bandits_env.cli.options import (
    POLICY_HELP,
    add_market_options,
    add_run_options,
    market_settings,
)
from competing_bandits_env.experiments.simulation import Interrupted, simulate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("firms", nargs="+", metavar="POLICY", help=f"One for each firm: {POLICY_HELP}.")
    add_run_options(parser)
    add_market_options(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = market_settings(arguments)
    try:
        print(
            simulate(
                arguments.firms, arguments.n_games, seed=arguments.seed, workers=arguments.workers, **settings
            )
        )
    except Interrupted as interrupted:
        print(interrupted.result.summary(with_oracle=False))
        raise
