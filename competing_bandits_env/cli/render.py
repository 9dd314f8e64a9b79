"""`competing-bandits render`."""

import argparse
from pathlib import Path

from competing_bandits_env.cli.options import POLICY_HELP, add_market_options, literal, market_settings
from competing_bandits_env.cli.outputs import check_picture, signature


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("firms", nargs="+", metavar="POLICY", help=f"One for each firm: {POLICY_HELP}.")
    parser.add_argument("--out", type=Path, default="market.gif", metavar="FILE", help="Default: market.gif.")
    parser.add_argument("--seed", type=literal, default=0, metavar="N", help="Default: 0.")
    parser.add_argument(
        "--game", type=literal, default=0, metavar="N", help="Which game of the seed. Default: 0."
    )
    parser.add_argument("--frames", type=literal, default=60, metavar="N", help="Default: 60.")
    add_market_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from competing_bandits_env.envs.rendering.gif import write_gif

    check_picture(arguments.out, "render")
    options = {name: getattr(arguments, name) for name in ("seed", "game", "frames")}
    write_gif(
        arguments.firms, arguments.out, comment=signature("render"), **options, **market_settings(arguments)
    )
    print(f"Wrote {arguments.out}")
