"""Where a game's means come from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import float64
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.checks import check_number, is_list, refusal
from competing_bandits_env.market.draws import Stream, beta, uniform
from competing_bandits_env.market.limits import MAX_ARMS
from competing_bandits_env.native.compiler import Kernel, kernel
from competing_bandits_env.usercode.functions import UserFunction

MeansFunction = Callable[[np.random.Generator, int], ArrayLike]
_mean_kernel = kernel(Stream.numba_type, returns=float64, no_cpython_wrapper=True)


class NamedInstance(NamedTuple):
    draw_mean: Kernel
    widest_gap: float  # between two arms' means
    needle: float = 0.0  # if not 0, one random arm has this mean instead


@_mean_kernel
def _heavy_tail(stream: Stream) -> float:
    return beta(stream, 0.6, 0.6)


@_mean_kernel
def _uniform(stream: Stream) -> float:
    return 0.25 + 0.5 * uniform(stream)


@_mean_kernel
def _haystack(stream: Stream) -> float:
    return 0.5


INSTANCES = {
    "heavy_tail": NamedInstance(_heavy_tail, 1.0),
    "uniform": NamedInstance(_uniform, 0.5),
    "needle_in_haystack": NamedInstance(_haystack, 0.2, needle=0.7),
}


class InstanceFunction(UserFunction):
    """One that was named in text, perhaps with options."""

    kind, arguments = "instance", ("rng", "n_arms")

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **self.options) if arguments else super().__call__(**options)


def check_means(name: str, means: Any) -> tuple[float, ...]:
    if not is_list(means) or not 1 <= len(means) <= MAX_ARMS:
        raise refusal(name, means, f"a list of 1 to {MAX_ARMS:,} means")
    return tuple(check_number(f"{name}[{arm}]", mean, 0, 1) for arm, mean in enumerate(means))


def call_instance(instance: MeansFunction, key: int, n_arms: int) -> NDArray[np.float64]:
    means: Any = instance(np.random.default_rng(key), n_arms)
    is_array = isinstance(means, np.ndarray) and means.dtype.kind == "f" and means.shape == (n_arms,)
    if not (is_array and means.min() >= 0 and means.max() <= 1):  # which spares checking each mean
        means = check_means("instance(rng, n_arms)", means)
    if len(means) != n_arms:
        raise refusal("instance(rng, n_arms)", means, f"a list of n_arms = {n_arms} means")
    return np.array(means, np.float64)


def check_instance_repeats(instance: MeansFunction, n_arms: int) -> None:
    if not np.array_equal(call_instance(instance, 0, n_arms), call_instance(instance, 0, n_arms)):
        raise ValueError(
            "instance(rng, n_arms) gave different means for the same rng, so a seed would not fix the games. "
            "It must draw from rng, not from np.random, and keep no state."
        )


def widest_gap(config: Any) -> float:
    """The most by which two arms' means can differ."""
    if isinstance(config.instance, tuple):
        return max(config.instance) - min(config.instance)
    return (1.0 if callable(config.instance) else INSTANCES[config.instance].widest_gap) * (config.n_arms > 1)
