"""The JaxMARL environment: every firm is an agent, and a step is a step of `parallel_env`."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jaxmarl.environments import spaces
from jaxmarl.environments.multi_agent_env import MultiAgentEnv

from competing_bandits_env.checks import refusal
from competing_bandits_env.envs.jax.pure import MarketState, PureMarket, checked_action
from competing_bandits_env.envs.jax.rows import STEP, STEP_OR_START
from competing_bandits_env.envs.parallel import ParallelMarketEnv
from competing_bandits_env.market.state import INFO_FIELDS

ByAgent = dict[str, jax.Array]


class JaxMARLMarket(PureMarket, MultiAgentEnv):
    """`parallel_env` for JaxMARL. `jax.random.key(s)` starts the game that `reset(seed=s)` does there.

    Each info is an array with an entry for each agent. `infos["served"]` tells whose action counted, and
    `infos["truncated"]` whether a limit ended the game.

    Args:
        rivals: As for `parallel_env`, but all must be compiled.
        **settings: As for `parallel_env`, less `render_mode`. They are fixed.
    """

    def __init__(self, rivals: Any = None, **settings: Any) -> None:
        env = ParallelMarketEnv(rivals, **settings)
        PureMarket.__init__(self, env)
        MultiAgentEnv.__init__(self, len(env.possible_agents))
        self.agents = env.possible_agents
        for agent in self.agents:
            self.observation_spaces[agent] = spaces.Box(0.0, 1.0, (env.observation_size,))
            self.action_spaces[agent] = spaces.Discrete(env.games.config.n_arms)

    @functools.partial(jax.jit, static_argnums=0)
    def reset(self, key: jax.Array) -> tuple[ByAgent, MarketState]:
        started = self._start(key)
        return self._by_agent(started.observations), started.state

    @functools.partial(jax.jit, static_argnums=0)
    def step(
        self, key: jax.Array, state: MarketState, actions: Any, reset_state: MarketState | None = None
    ) -> tuple[Any, ...]:
        """Play a round. If that ends the game, `reset_state` or else the game of `key` takes its place."""
        if reset_state is not None:
            return super().step(key, state, actions, reset_state)
        # JaxMARL's own method would start a game in every step, and throw nearly all of them away.
        return self._move(STEP_OR_START, state, key, actions)

    def step_env(self, key: jax.Array, state: Any, actions: Any) -> tuple[Any, ...]:
        """A step with no autoreset. A game that has ended stays so, and pays nothing."""
        return self._move(STEP, state, None, actions)

    def _move(self, task: int, state: MarketState, key: Any, actions: Any) -> tuple[Any, ...]:
        if not isinstance(actions, Mapping) or actions.keys() != set(self.agents):
            given = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
            raise refusal("actions", given, f"a dict with an arm for each of {', '.join(self.agents)}")
        arms = jnp.stack([checked_action(f"The action of {agent}", actions[agent]) for agent in self.agents])
        state, observations, _, reports = self._play(task, state, key, arms, self._max_steps)
        ended = reports["terminated"] | reports["truncated"]
        infos = {name: reports[name] for name in (*INFO_FIELDS, "served", "truncated")}
        dones = self._by_agent(ended) | {"__all__": ended[0]}
        return self._by_agent(observations), state, self._by_agent(reports["reward"]), dones, infos

    def _by_agent(self, values: jax.Array) -> ByAgent:
        return {agent: values[index] for index, agent in enumerate(self.agents)}

    def get_obs(self, state: Any) -> ByAgent:
        return self._by_agent(self._look(state).observations)

    @functools.partial(jax.jit, static_argnums=0)
    def get_avail_actions(self, state: Any) -> ByAgent:
        return {agent: jnp.ones(space.n, bool) for agent, space in self.action_spaces.items()}

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        return {"firm": self.agents}
