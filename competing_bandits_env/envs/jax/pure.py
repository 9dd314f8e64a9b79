"""The market as pure JAX functions, which the gymnax and JaxMARL environments share."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.experimental.buffer_callback import buffer_callback

from competing_bandits_env.checks import check_count, refusal
from competing_bandits_env.envs.base import OPTIONS, MarketEnvBase, fixed
from competing_bandits_env.envs.jax.rows import LOOK, OUTCOME, START, Inputs, Outputs, RowPlayer
from competing_bandits_env.market.config import SETTINGS
from competing_bandits_env.market.state import OVER, GameState, Report

MAX_STEPS = 2**31 - 1  # JAX counts in 32 bits


class MarketState(struct.PyTreeNode):
    """A game under way, with all of its chance to come. Copy, stack or save it, but never change its words.

    Attributes:
        record: An array of uint32, which ends with a checksum.
    """

    record: jax.Array

    def _field(self, name: str) -> jax.Array:
        dtype, offset = GameState.dtype.fields[name]  # type: ignore[index,misc]
        word = self.record[..., offset // 4] >> 8 * (offset % 4)
        return (word & np.uint32(256**dtype.itemsize - 1)).astype(jnp.int32)

    @property
    def time(self) -> jax.Array:
        """The steps taken in this game. `step` is the same, under JaxMARL's name."""
        return self._field("steps")

    step = time

    @property
    def done(self) -> jax.Array:
        """Whether a step has ended this game. Only `step_env` returns such a state."""
        return (self._field("status") == OVER) & (self.time > 0)


class Transition(NamedTuple):
    """All but the state have a leading axis of learners."""

    state: MarketState
    observations: jax.Array
    last_observations: jax.Array  # of the game that was stepped, even if another has taken its place
    reports: dict[str, jax.Array]  # by the fields of `Report`


class PureMarket:
    """Plays the games of `env`, which it takes over. A setting is an attribute, as it is there."""

    def __init__(self, env: MarketEnvBase) -> None:
        if env.render_mode is not None:
            raise refusal("render_mode", env.render_mode, "None in a JAX environment, which cannot render")
        longest = max(config.n_rounds for config in env.games.configs)
        check_count("A game's rounds in a JAX environment", longest, 1, MAX_STEPS - 1)
        self._env, self._player = env, RowPlayer(env.games)
        self._n_learners, self._n_words = env.games.n_learners, self._player.row_size // 4
        self._max_steps = min(env.max_episode_steps or MAX_STEPS, longest + 1)

    def _start(self, key: jax.Array) -> Transition:
        return self._play(START, MarketState(jnp.zeros(self._n_words, jnp.uint32)), key)

    def _look(self, state: MarketState) -> Transition:
        return self._play(LOOK, state)

    def _play(
        self, task: int, state: Any, key: Any = None, actions: Any = None, limit: Any = 0
    ) -> Transition:
        """Do one of the tasks of rows.py. `vmap` makes one call of it for all the games."""
        record = self._checked_record(state)
        if actions is None:
            actions = jnp.zeros(self._n_learners, jnp.int32)
        inputs = Inputs(_words_of(key), actions, jnp.asarray(limit, jnp.int32))
        seen = jax.ShapeDtypeStruct((self._n_learners, self._env.observation_size), jnp.float32)
        shapes = Outputs(
            jax.ShapeDtypeStruct(record.shape, jnp.uint32),
            *(seen, seen),
            jax.ShapeDtypeStruct((self._n_learners, len(Report.fields)), jnp.int32),
        )
        outputs = jax.lax.platform_dependent(
            *(record, inputs),
            cpu=functools.partial(_in_place, self._player, task, shapes),
            default=functools.partial(_through_host, self._player, task, shapes),
        )
        reports = {name: _column(outputs.outcomes, name) for name in Report.fields}
        ended = (reports["terminated"] | reports["truncated"])[:, None]
        last = jnp.where(ended, outputs.last_observations, outputs.observations)
        return Transition(MarketState(outputs.rows), outputs.observations, last, reports)

    def _checked_record(self, state: Any) -> jax.Array:
        if not isinstance(state, MarketState):
            raise refusal("state", type(state).__name__, "the MarketState that reset or step returned")
        shape, dtype = jnp.shape(state.record), jnp.result_type(state.record)
        if shape != (self._n_words,) or dtype != jnp.uint32:
            raise ValueError(
                f"This environment's state is uint32[{self._n_words}]; got {dtype}{list(shape)}. Use one "
                "that its reset or step returned, and jax.vmap for several games."
            )
        return state.record


def _setting(name: str) -> Any:
    return fixed(name, lambda market: getattr(market._env, name))


for _name in (*SETTINGS, *OPTIONS):
    setattr(PureMarket, _name, _setting(_name))


def checked_action(name: str, action: Any) -> jax.Array:
    action = jnp.asarray(action)
    if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
        raise ValueError(
            f"{name} must be one integer; got {action.dtype}{list(action.shape)}. Use jax.vmap for several "
            "games."
        )
    return action


def _words_of(key: Any) -> jax.Array:
    words = jnp.zeros(1, jnp.uint32) if key is None else jax.random.key_data(key)
    if words.ndim != 1:
        raise ValueError(f"key must be one key; got the shape {words.shape[:-1]}. Use jax.vmap for several.")
    return words


def _column(outcomes: jax.Array, name: str) -> jax.Array:
    column = outcomes[:, list(Report.fields).index(name)]
    return column != 0 if Report.dtype[name].kind == "b" else column.view(OUTCOME[name])


def _in_place(player: RowPlayer, task: int, shapes: Outputs, record: jax.Array, inputs: Inputs) -> Outputs:
    """On the CPU the engine works in JAX's own buffers. JAX copies a state first if it is needed again."""

    def play(context: Any, outputs: Outputs, record: Any, inputs: Inputs) -> None:
        player.play(task, inputs, outputs)

    call = buffer_callback(play, shapes, vmap_method="broadcast_all", input_output_aliases={0: 0})
    return call(record, inputs)


def _through_host(
    player: RowPlayer, task: int, shapes: Outputs, record: jax.Array, inputs: Inputs
) -> Outputs:
    """Elsewhere those buffers are in the device's memory, which the engine cannot reach."""

    def play(record: Any, inputs: Inputs) -> Outputs:
        games = record.shape[:-1]
        outputs = Outputs(*(np.zeros(games + each.shape, each.dtype) for each in shapes))
        outputs.rows[:] = record
        player.play(task, Inputs(*map(np.array, inputs)), outputs)
        return outputs

    return jax.pure_callback(play, shapes, record, inputs, vmap_method="broadcast_all")
