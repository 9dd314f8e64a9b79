"""Rules that only some markets have. They are called by address, so each compiles only when needed."""

from collections.abc import Callable
from typing import Any

from numba import int64

from competing_bandits_env.market.state import Game, Rules
from competing_bandits_env.native.compiler import Kernel, kernel


def hook(function: Callable[..., Any]) -> Kernel:
    """Compile a function (game, rules, and any whole numbers) that returns a whole number."""
    numbers = [int64] * (function.__code__.co_argcount - 2)
    return kernel(Game.numba_type, Rules.numba_type, *numbers, no_cpython_wrapper=True)(function)
