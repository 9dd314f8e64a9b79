"""The gymnax environment: one learner against rivals, and one step for each customer that it serves."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment, EnvParams

from competing_bandits_env.envs.jax.pure import MAX_STEPS, MarketState, PureMarket, Transition, checked_action
from competing_bandits_env.envs.jax.rows import STEP, STEP_OR_START
from competing_bandits_env.envs.single import MarketEnv
from competing_bandits_env.market.state import INFO_FIELDS
from competing_bandits_env.policy import PolicyLike


class GymnaxMarket(PureMarket, Environment):
    """`CompetingBandits-v0` for gymnax. `jax.random.key(s)` starts the game that `reset(seed=s)` does there.

    Args:
        rivals: As for `MarketEnv`, but all must be compiled.
        **settings: As for `MarketEnv`, less `render_mode`. They are fixed, and not in `params`.
    """

    def __init__(self, rivals: Sequence[PolicyLike] | None = None, **settings: Any) -> None:
        super().__init__(MarketEnv(rivals, **settings))

    @property
    def default_params(self) -> EnvParams:
        """Its `max_steps_in_episode` is `max_episode_steps`, or else more than any game can take."""
        return EnvParams(max_steps_in_episode=self._max_steps)

    @functools.partial(jax.jit, static_argnames="self")
    def step(
        self, key: jax.Array, state: MarketState, action: Any, params: EnvParams | None = None
    ) -> tuple[Any, ...]:
        """Serve a customer. If that ends the game, the game of `key` takes its place."""
        # gymnax's own method would start a game in every step, and throw nearly all of them away.
        limit = (params or self.default_params).max_steps_in_episode
        moved = self._move(STEP_OR_START, state, key, action, jnp.clip(limit, 1, MAX_STEPS))
        ends = {name: moved.reports[name][0] for name in ("terminated", "truncated")}
        info = _info(moved) | ends | {"final_observation": moved.last_observations[0]}
        return moved.observations[0], moved.state, moved.reports["reward"][0], *ends.values(), info

    def step_env(
        self, key: jax.Array, state: MarketState, action: Any, params: EnvParams | None = None
    ) -> tuple[Any, ...]:
        """A step with no autoreset and no limit on steps. An ended game stays so, and pays nothing."""
        moved = self._move(STEP, state, None, action, 0)
        reward, terminated = moved.reports["reward"][0], moved.reports["terminated"][0]
        return moved.observations[0], moved.state, reward, terminated, _info(moved)

    def _move(self, task: int, state: MarketState, key: Any, action: Any, limit: Any) -> Transition:
        return self._play(task, state, key, checked_action("The action", action)[None], limit)

    def reset_env(self, key: jax.Array, params: EnvParams | None = None) -> tuple[jax.Array, MarketState]:
        started = self._start(key)
        return started.observations[0], started.state

    def get_obs(self, state: MarketState, params: EnvParams | None = None, key: Any = None) -> jax.Array:
        return self._look(state).observations[0]

    def is_terminated(self, state: MarketState, params: EnvParams | None = None) -> jax.Array:
        return self._look(state).reports["terminated"][0]

    def is_truncated(self, state: MarketState, params: EnvParams) -> jax.Array:
        return super().is_truncated(state, params) | self._look(state).reports["truncated"][0]

    @property
    def num_actions(self) -> int:
        return self._env.games.config.n_arms

    def action_space(self, params: EnvParams | None = None) -> spaces.Discrete:
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: EnvParams | None = None) -> spaces.Box:
        return spaces.Box(0.0, 1.0, (self._env.observation_size,), jnp.float32)

    def state_space(self, params: EnvParams | None = None) -> spaces.Dict:
        return spaces.Dict({"record": spaces.Box(0, np.uint32(2**32 - 1), (self._n_words,), jnp.uint32)})


def _info(moved: Transition) -> dict[str, jax.Array]:
    discount = 1 - moved.reports["terminated"][0].astype(jnp.float32)
    return {name: moved.reports[name][0] for name in INFO_FIELDS} | {"discount": discount}
