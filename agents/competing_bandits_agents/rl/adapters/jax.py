"""Making a firm of a JAX function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.adapters import preprocessing
from competing_bandits_agents.rl.adapters.base import NetworkFirm
from competing_bandits_agents.rl.notes import Note, observed_size, required_note
from competing_bandits_env.checks import refusal
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, FirmsView

with needs_extra("jax"):
    import jax
    import jax.numpy as jnp

#: JAX compiles for each number of firms, so that is padded to one of these. More are asked in parts.
_SIZES = (16, 128, 1024)
Arrays = list[NDArray[Any]]


def from_jax(
    function: Callable[..., Any],
    env: Any,
    *,
    normalize: Any = None,
    deterministic: bool = True,
    first_state: Any = None,
) -> BasePolicy:
    """A firm that plays a JAX function on the CPU, with its present weights, as it played in `env`.

    Args:
        function: From one firm's observation to a logit or value for each arm, or to a distribution with
            `logits`, perhaps first in a tuple. For Flax: `lambda seen: network.apply(params, seen)`.
        env: The environment that it was trained in. The firm takes its observation, view and stride.
        normalize: What the function saw, as for `from_sb3`. It is needed if `env` has a wrapper that is not
            known to be harmless, or if your own loop changed the observations.
        deterministic: False samples from the logits, with the market's seed.
        first_state: One firm's state at the start of a game, as a tree of arrays, for a recurrent function
            `(observation, state) -> (logits, ..., state)`. It is stepped in the rounds in which `env` was.
    """
    if not callable(function):
        raise refusal("function", function, "a function from one firm's observation to its logits")
    market = required_note(env)
    normalize = preprocessing.checked_copy(preprocessing.preprocessing(env, normalize), observed_size(market))
    sample = preprocessing.preprocess(normalize, _sample(market))
    try:
        network = _Network(function, sample[0], first_state, market["n_arms"])
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise ValueError(
            f"This function cannot play one firm's observation, of shape {sample[0].shape}: {error}\nSee "
            "from_jax for the forms that it takes."
        ) from error
    firm = JaxFirm(network, market, normalize, deterministic)
    firm.label = getattr(function, "__name__", type(function).__name__).replace("<lambda>", "jax")
    return firm


def _sample(market: Note) -> NDArray[np.float32]:
    return np.random.default_rng(0).random((_SIZES[0], observed_size(market)), np.float32)


def _as_in_jax(value: Any) -> NDArray[Any]:
    """A copy with the type that JAX would give it, which usually has 32 bits."""
    return np.array(jnp.asarray(value))


class _Network:
    """A function for many firms, exported with its weights, so that it never changes and can be pickled."""

    def __init__(self, function: Any, seen: NDArray[Any], first_state: Any, n_arms: int) -> None:
        leaves, tree = jax.tree.flatten(first_state)
        self.first_state = list(map(_as_in_jax, leaves))

        def step(seen: jax.Array, *state: jax.Array) -> list[jax.Array]:
            outputs = function(seen, jax.tree.unflatten(tree, state)) if state else function(seen)
            scores = outputs[0] if isinstance(outputs, tuple) else outputs
            scores = jnp.asarray(getattr(scores, "logits", scores), float)
            if scores.shape != (n_arms,):
                raise ValueError(f"it gives the shape {scores.shape}, not a score for each of {n_arms} arms")
            new = jax.tree.leaves(outputs[-1]) if state and isinstance(outputs, tuple) else []
            if [(each.shape, each.dtype) for each in new] != [(each.shape, each.dtype) for each in state]:
                raise ValueError("it must return its logits first, and last a state like first_state")
            return [scores, *new]

        (n_firms,), inputs = jax.export.symbolic_shape("firms"), [_as_in_jax(seen), *self.first_state]
        shapes = [jax.ShapeDtypeStruct((n_firms, *each.shape), each.dtype) for each in inputs]
        self._exported = jax.export.export(jax.jit(jax.vmap(step)), platforms=["cpu"])(*shapes).serialize()

    def __getstate__(self) -> dict[str, Any]:
        return {"first_state": self.first_state, "_exported": self._exported}

    @functools.cached_property
    def _call(self) -> Any:
        return jax.jit(jax.export.deserialize(self._exported).call)

    def __call__(self, *inputs: NDArray[Any]) -> Arrays:
        """From the firms' observations and each array of their states, to their scores and new states."""
        starts = range(0, len(inputs[0]), _SIZES[-1])
        with jax.default_device(jax.devices("cpu")[0]):
            parts = [self._padded([each[start : start + _SIZES[-1]] for each in inputs]) for start in starts]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def _padded(self, inputs: Arrays) -> Arrays:
        count = len(inputs[0])
        rows = np.arange(next(size for size in _SIZES if size >= count))
        outputs = self._call(*(each.take(rows, axis=0, mode="clip") for each in inputs))
        return [np.asarray(each)[:count] for each in outputs]


class JaxFirm(NetworkFirm):
    """If it is recurrent, its memory is a flag that the game has begun, and then the state's arrays."""

    def __init__(self, network: _Network, market: Note, normalize: Any, deterministic: bool) -> None:
        super().__init__(network, market, normalize, deterministic)
        self._first_memory = _flat([each[None] for each in network.first_state], 1)[0]
        self.every_round |= bool(network.first_state) and market["every_round"]

    def made_of(self) -> list[Any]:
        """The function counts by what it gives, in two steps so that its use of the state counts too."""
        seen = preprocessing.preprocess(self._normalize, _sample(self._market))
        memory = np.zeros((len(seen), len(self._first_memory)))
        scores = [self._scores(seen, memory) for _ in range(2)]
        return [JaxFirm, scores, self._deterministic, self.every_round, *self._options()]

    def memory_size(self, config: MarketConfig) -> int:
        return len(self._first_memory)

    def act(self, firms: FirmsView) -> NDArray[np.int64]:
        scores = self._scores(self._inputs(firms), firms.memory)
        if np.isnan(scores).any():
            raise ValueError(f"The network of firm {self.label!r} gave NaN.")
        if not self._deterministic:
            scores = np.exp(scores - scores.max(axis=1, keepdims=True))
            scores /= scores.sum(axis=1, keepdims=True)
        return self._pick(firms, scores)

    def _scores(self, seen: NDArray[Any], memory: NDArray[np.float64]) -> NDArray[Any]:
        """It also moves `memory` on."""
        first = self._network.first_state
        if not first:
            return self._network(seen)[0]
        memory[memory[:, 0] == 0] = self._first_memory
        parts = np.split(memory, np.cumsum([1, *(each.size for each in first[:-1])]), axis=1)[1:]
        state = [
            part.astype(like.dtype).reshape(-1, *like.shape) for part, like in zip(parts, first, strict=True)
        ]
        scores, *state = self._network(seen, *state)
        memory[:] = _flat(state, len(seen))
        return scores


def _flat(state: Arrays, n_firms: int) -> NDArray[np.float64]:
    parts = [each.reshape(n_firms, -1).astype(np.float64) for each in state]
    return np.concatenate([np.ones((n_firms, int(bool(state)))), *parts], axis=1)
