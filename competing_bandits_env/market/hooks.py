"""Rules that only some markets have. They are called by address, so each compiles only when needed."""

import inspect
from collections.abc import Callable
from typing import Any

from numba import int64

from competing_bandits_env.native.compiler import Kernel, kernel


def hook(function: Callable[..., Any]) -> Kernel:
    """Compile a function of a `Game` or a `Firm`, and any whole numbers, that returns a whole number."""
    subject, *numbers = inspect.signature(function).parameters.values()
    return kernel(subject.annotation.numba_type, *[int64] * len(numbers), no_cpython_wrapper=True)(function)
