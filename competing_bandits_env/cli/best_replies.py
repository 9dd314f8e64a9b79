"""`competing-bandits best-replies`."""

import argparse
from pathlib import Path

from competing_bandits_env.checks import check_choice
from competing_bandits_env.cli.options import (
    FIGURE_FORMATS,
    add_market_options,
    add_verdict_options,
    literal,
    market_settings,
)
from competing_bandits_env.cli.outputs import check_picture, signature
from competing_bandits_env.experiments.payoffs.game import roles_in
from competing_bandits_env.experiments.payoffs.round_robin import family_equilibria
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy.families import FAMILY_POINTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("family", help="A policy with a range, such as 'epsilon_greedy(epsilon=0..0.3)'.")
    parser.add_argument(
        "--points",
        type=literal,
        default=FAMILY_POINTS,
        metavar="N",
        help=f"Values to try. Default: {FAMILY_POINTS}.",
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="Also draw the curve, as .png, .pdf or .svg."
    )
    add_verdict_options(parser)
    add_market_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from competing_bandits_env.experiments.plotting import save_figure

    if arguments.out:
        check_choice("The suffix of --out", arguments.out.suffix[1:], FIGURE_FORMATS)
        check_picture(arguments.out, "best-replies")
        if len(roles_in(MarketConfig(**market_settings(arguments)), ("any",), None)) > 1:
            raise ValueError(
                "--out draws the best replies of equal firms, but these enter at different times."
            )
    names = ("n_games", "points", "max_games", "tolerance", "seed", "workers")
    options = {name: getattr(arguments, name) for name in names}
    table = family_equilibria(arguments.family, progress=True, **options, **market_settings(arguments))
    print(table)
    if arguments.out:
        save_figure(table.plot_best_replies(), arguments.out, metadata={"Creator": signature("best-replies")})
        print(f"\nWrote {arguments.out}")
