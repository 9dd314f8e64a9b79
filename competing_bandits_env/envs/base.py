"""What all the environments share: their options, spaces, seeding and errors."""

import dataclasses
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from competing_bandits_env.checks import (
    check_choice,
    check_count,
    check_names,
    is_list,
    refusal,
)
from competing_bandits_env.envs.rendering.renderer import FRAMES_PER_SECOND, Renderer
from competing_bandits_env.envs.rendering.scene import history_step
from competing_bandits_env.envs.seeding import Seeding
from competing_bandits_env.envs.specs import from_json, to_json
from competing_bandits_env.market import engine
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.observation import OBSERVATIONS, layout_of, observation_size
from competing_bandits_env.market.state import NEVER
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.pools import Pool, make_pool

REWARDS = ("market_share", "satisfaction")
RENDER_MODES = ("human", "rgb_array", "ansi")
RENDER_METADATA = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}
OPTIONS = ("config", "observation", "reward", "render_mode", "max_cycles", "max_episode_steps", "rivals")


class ResetNeededError(ResetNeeded, RuntimeError):
    """The environment has no game under way."""


def _fixed(name: str, read: Callable[[Any], Any]) -> Any:
    """An attribute that refuses to be set, since setting it could have no effect."""

    def refuse(env: Any, value: Any) -> None:
        raise ValueError(
            f"{name} is fixed when the environment is made. Make a new one with {name}={value!r}."
        )

    return property(read, refuse)


class MarketEnvBase(Seeding):
    """The common part of the environments.

    Args:
        n_slots: How many games are played side by side.
        rivals: A policy, or a pool, for each firm that is not a learner. None for the default.
        config: Settings to start from. Keyword `settings` override them.
        observation: `"private"`, or `"public"` to add the rivals' reputations.
        reward: `"market_share"` pays 1 for each competition customer served. `"satisfaction"` pays the
            customer's reward, in every phase.
        render_mode: `"human"`, `"rgb_array"`, `"ansi"` or None.
        max_cycles: Truncate a game after this many rounds.
        max_episode_steps: Truncate it after this many steps.
    """

    # Views and compiled functions, which `_bind` rebuilds in a copy.
    _BOUND: tuple[str, ...] = ("_run", "_address", "_renderer")

    #: Whether a step is one round, with every firm an agent unless it is a rival. Otherwise it is one
    #: customer.
    _EVERY_ROUND = False

    config: MarketConfig = _fixed("config", lambda env: env.games.config)
    observation: str = _fixed("observation", lambda env: env._observation_kind)
    render_mode: str | None = _fixed("render_mode", lambda env: env._render_mode)
    rivals: Any = _fixed("rivals", lambda env: env.games.pools)

    def __init__(self, n_slots: int, **arguments: Any) -> None:
        check_names("setting", arguments, (*SETTINGS, *OPTIONS))
        self._open(n_slots, **from_json(arguments))

    def _open(
        self,
        n_slots: int,
        *,
        rivals: Any = None,
        config: MarketConfig | None = None,
        observation: str = "private",
        reward: str = "market_share",
        render_mode: str | None = None,
        max_cycles: int | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        pools = _rival_pools(rivals)
        config = resolve_config(config, settings, None if pools is None else len(pools) + 1)
        if pools is None:
            pools = [] if self._EVERY_ROUND else [make_pool("thompson")] * (config.n_firms - 1)
        self._observation_kind = check_choice("observation", observation, OBSERVATIONS)
        self._render_mode = render_mode and check_choice("render_mode", render_mode, RENDER_MODES)
        self.games = Games(
            config, pools, n_slots, observation, history_step if render_mode else 0, self._EVERY_ROUND
        )
        self.reward, self.max_cycles, self.max_episode_steps = reward, max_cycles, max_episode_steps
        self.observation_size = observation_size(config, observation)
        self._live, self._spec = False, None
        self._bind()

    def _bind(self) -> None:
        self._run, self._address = engine.run.call, self.games.address
        self._renderer = Renderer(self._render_mode, self.games) if self._render_mode else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._BOUND}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._note_copy()
        self._bind()

    @property
    def spec(self) -> Any:
        return self._spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        self._spec = spec and dataclasses.replace(spec, kwargs=to_json(spec.kwargs))

    @property
    def reward(self) -> str:
        return self._reward

    @reward.setter
    def reward(self, reward: str) -> None:
        self._reward = check_choice("reward", reward, REWARDS)
        self.games.pay_for_satisfaction(reward == "satisfaction")

    @property
    def max_episode_steps(self) -> int | None:
        return self._max_steps

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        self._max_steps = None if steps is None else check_count("max_episode_steps", steps, 1, 2**62)
        self.games.set_limit("max_steps", self._max_steps or 0)

    @property
    def max_cycles(self) -> int | None:
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, rounds: int | None) -> None:
        self._max_cycles = None if rounds is None else check_count("max_cycles", rounds, 1, 2**62)
        self.games.set_limit("last_round", self._max_cycles or NEVER)

    def render(self) -> Any:
        """An RGB array, a string, or None after updating the window, as `render_mode` says."""
        return self._render(0)

    def _render(self, slot: int) -> Any:
        if self._renderer is None:
            return warnings.warn("render() does nothing, because no render_mode was given.", stacklevel=3)
        if self.game is None:
            raise self._reset_needed("render")
        return self._renderer.render(slot)

    def close(self, **options: Any) -> None:
        if renderer := getattr(self, "_renderer", None):
            renderer.close()
        self.closed = True

    def _make_spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        observations: Any = spaces.Box(0.0, 1.0, (self.observation_size,), np.float32)
        # Libraries save the space with a model, which then knows what it was trained on.
        layout = layout_of(self.config, self.observation)
        observations.market = layout._asdict() | {"every_round": self._EVERY_ROUND}
        return observations, spaces.Discrete(self.config.n_arms)

    def _start_next_game(self, seed: int | None) -> None:
        """Start game 0 of a new seed, or the next game of the last one."""
        seed = self._new_seed(seed)
        self.game = (seed, 0) if seed is not None else (self.game[0], self.game[1] + 1)  # type: ignore[index]
        self._live = False
        self.games.start(*self.game)
        self.games.play()
        self._live = True

    def _finish_step(self) -> None:
        """Play the part of a step that needs Python. If that fails half-way, only a reset can go on."""
        self._live = False
        self.games.finish_step()
        self._live = True

    def _failure(self, error: Exception) -> Exception:
        self._live = False
        return self.games.failure(error)

    def _reset_needed(self, call: str = "step") -> ResetNeededError:
        when = "before reset()" if self.game is None else "after the game ended"
        return ResetNeededError(f"{call}() was called {when}. Call reset() to start a game.")

    def _bad_action(self, name: str, action: Any) -> ValueError:
        return refusal(name, action, f"a whole number from 0 to {self.config.n_arms - 1}")


for _name in SETTINGS:
    setattr(MarketEnvBase, _name, _fixed(_name, operator.attrgetter(f"config.{_name}")))


def info_of(report: Sequence[Any]) -> dict[str, Any]:
    """A learner's info, from its report as a tuple. Written out, because this is the fastest way."""
    _, _, round_number, customers, last_arm, last_reward, market_share = report
    return {
        "round": round_number,
        "customers": customers,
        "last_arm": last_arm,
        "last_reward": last_reward,
        "market_share": market_share,
    }


def requested_config(settings: dict[str, Any]) -> MarketConfig:
    """The market that an environment's keywords describe."""
    known = {name: value for name, value in settings.items() if name in SETTINGS}
    return resolve_config(settings.get("config"), known)


def _rival_pools(rivals: Any) -> list[Pool] | None:
    """The pool of each rival. A list within `rivals` is a pool."""
    if rivals is None:
        return None
    if not is_list(rivals):
        raise refusal("rivals", rivals, "a list with a policy, or a list of policies, for each rival")
    return list(map(make_pool, rivals))
