"""Options that several commands share."""

import argparse
import ast
import re
from dataclasses import fields
from typing import Any

from competing_bandits_env.experiments.equilibria import TOLERANCE
from competing_bandits_env.market.config import SETTINGS, MarketConfig

FIGURE_FORMATS = ("png", "pdf", "svg")
POLICY_HELP = (
    "a name (thompson, TS), a name with options ('greedy(ties=first)'), file.py:name or a saved firm"
)


def literal(text: str) -> Any:
    """A number, None, a comma-separated list, or else the text itself. The library then checks it."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        if "," in text and not re.search(r"\w\(", text):  # so that the error names the item at fault
            return [literal(item) for item in text.strip("[]()").split(",")]
        return None if text.lower() == "none" else text


def add_market_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for every setting of the market."""
    group = parser.add_argument_group("market settings", "Write a list with commas: --instance 0.5,0.3")
    for setting in fields(MarketConfig):
        group.add_argument(
            "--" + setting.name.replace("_", "-"),
            type=literal,
            default=argparse.SUPPRESS,
            metavar="VALUE",
            help=f"{setting.metadata['meaning']} Default: {setting.metadata['default']}.",
        )


def market_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that were given on the command line."""
    return {name: value for name, value in vars(arguments).items() if name in SETTINGS}


def add_figure_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--figures", choices=FIGURE_FORMATS, default="png", help="Default: png.")


def add_verdict_options(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser, None, "Fix the games of each line-up. Default: play until verdicts are reached.")
    parser.add_argument("--max-games", type=literal, metavar="N", help="The most games of one line-up.")
    parser.add_argument(
        "--tolerance",
        type=literal,
        default=TOLERANCE,
        metavar="SHARE",
        help=f"A gain that is a tie. Default: {TOLERANCE}.",
    )


def add_run_options(parser: argparse.ArgumentParser, n_games: int | None = 1000, meaning: str = "") -> None:
    parser.add_argument(
        "--n-games",
        "--games",
        type=literal,
        default=n_games,
        metavar="N",
        help=meaning or f"Default: {n_games}.",
    )
    parser.add_argument("--seed", type=literal, default=0, metavar="N", help="Default: 0.")
    parser.add_argument("--workers", type=literal, metavar="N", help="Default: all cores.")


def add_search_options(parser: argparse.ArgumentParser, steps: int) -> None:
    """The options of every command that trains."""
    parser.add_argument(
        "--steps",
        type=literal,
        metavar="N",
        help=f"The effort of training a firm, in default games. Default: {steps:,}.",
    )
    parser.add_argument("--observation", metavar="KIND", help="What a trained firm sees: private or public.")
    parser.add_argument(
        "--seed", type=literal, default=0, metavar="N", help="Fixes the whole run. Default: 0."
    )
    parser.add_argument("--workers", type=literal, metavar="N", help="Default: all cores.")


def search_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("steps", "observation", "seed", "workers")}
    return {name: value for name, value in given.items() if value is not None}
