"""The `competing-bandits` command.

Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`, imported only when it is used.
"""

import argparse
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from competing_bandits_env.checks import check_names, suggestion
from competing_bandits_env.experiments.storage.folders import package_version
from competing_bandits_env.extras import MissingExtraError
from competing_bandits_env.native.compiler import logger

COMMANDS = {
    "play": "Play games between policies and print the market shares.",
    "tournament": "Play every line-up of policies and find the equilibria.",
    "best-replies": "Find the best value of a policy's option against each value of the rivals'.",
    "sweep": "Run a study file: a grid of settings and policies.",
    "reproduce": "Reproduce both papers as an HTML report.",
    "train": "Train a firm to win market share.",
    "exploitability": "Find how much the best reply to a policy gains.",
    "psro": "Search for an equilibrium by training a population of firms.",
    "benchmark": "Score a firm on a fixed suite of markets.",
    "render": "Write a game as an animated GIF.",
}


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="competing-bandits", description="Firms that learn while competing for customers."
    )
    parser.add_argument("--version", action="version", version=package_version())
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    if words and not words[0].startswith("-"):
        check_names("command", words[:1], COMMANDS)
    options: list[str] = []
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            options = list(command._option_string_actions)
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        word = unknown[0].partition("=")[0]
        raise ValueError(
            f"Unknown argument {word!r}.{suggestion(word, options)} See --help for what is allowed."
        )
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            print(end="", flush=True)
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # as for a program that SIGPIPE ends


def _run(words: list[str]) -> int:
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # As `python -m` does, so that a policy's import path can name a module in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        arguments = _parse(words)
        arguments.run(arguments)
    except (ValueError, OSError, MissingExtraError) as error:
        if isinstance(error, BrokenPipeError):
            print(flush=True)  # raises again if the pipe is our output, and not one of a policy's
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        gc.freeze()  # spares the exit a sweep through all of torch's objects
        return 130
    finally:
        logger.removeHandler(handler)
    return 0
