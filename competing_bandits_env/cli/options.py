"""Options that several commands share."""

import argparse
import ast
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from competing_bandits_env.market.config import SETTINGS, MarketConfig

POLICY_HELP = (
    "a name (thompson, TS), a name with options ('greedy(ties=first)'), file.py:name or a saved firm"
)


def literal(text: str) -> Any:
    """A number, None, a comma-separated list, or else the text itself. The library then checks it."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        if "," in text:  # so that the error names the item at fault
            return [literal(item) for item in text.strip("[]()").split(",")]
        return None if text.lower() == "none" else text


def add_market_options(parser: argparse.ArgumentParser, skip: Collection[str] = ()) -> None:
    """Add an option for every setting of the market."""
    group = parser.add_argument_group("market settings", "Write a list with commas: --instance 0.5,0.3")
    for setting in fields(MarketConfig):
        if setting.name not in skip:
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


def add_run_options(parser: argparse.ArgumentParser, n_games: int = 1000) -> None:
    parser.add_argument(
        "--n-games", "--games", type=literal, default=n_games, metavar="N", help=f"Default: {n_games}."
    )
    parser.add_argument("--seed", type=literal, default=0, metavar="N", help="Default: 0.")
    parser.add_argument("--workers", type=literal, metavar="N", help="Default: all cores.")
