"""What all the environments share: their options, spaces, seeding and errors."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from competing_bandits_env.checks import (
    check_choice,
    check_count,
    check_names,
    check_seed,
    is_list,
    refusal,
)
from competing_bandits_env.envs.rendering.renderer import FRAMES_PER_SECOND, Renderer
from competing_bandits_env.envs.rendering.scene import history_step
from competing_bandits_env.market import engine
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.observation import OBSERVATIONS, observation_size
from competing_bandits_env.policy import BasePolicy, make_policy
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.registry import make_policies

REWARDS = ("market_share", "satisfaction")
RENDER_MODES = ("human", "rgb_array", "ansi")
RENDER_METADATA = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}
OPTIONS = ("config", "observation", "reward", "render_mode", "max_cycles")


class ResetNeededError(ResetNeeded, RuntimeError):
    """The environment has no game under way."""


class MarketEnvBase:
    """The common part of the environments.

    Args:
        n_slots: How many games are played side by side.
        pools: For each firm that is not a learner, the policies that it draws from. None if all are learners.
        config: Settings to start from. Keyword `settings` override them.
        observation: `"private"`, or `"public"` to add the rivals' reputations.
        reward: `"market_share"` pays 1 for each competition customer served. `"satisfaction"` pays the
            customer's reward, in every phase.
        render_mode: `"human"`, `"rgb_array"`, `"ansi"` or None.
        max_cycles: Truncate a game after this many rounds.
    """

    # Views and compiled functions, which `_bind` rebuilds in a copy.
    _BOUND: tuple[str, ...] = ("_run", "_address", "_renderer")

    def __init__(
        self,
        n_slots: int,
        pools: Sequence[Sequence[BasePolicy]] | None,
        *,
        config: MarketConfig | None = None,
        observation: str = "private",
        reward: str = "market_share",
        render_mode: str | None = None,
        max_cycles: int | None = None,
        **settings: Any,
    ) -> None:
        check_names("setting", settings, (*SETTINGS, *OPTIONS, *(() if pools is None else ("rivals",))))
        self.config = resolve_config(config, settings, None if pools is None else len(pools) + 1)
        self.observation = check_choice("observation", observation, OBSERVATIONS)
        self.reward = check_choice("reward", reward, REWARDS)
        self.render_mode = (
            None if render_mode is None else check_choice("render_mode", render_mode, RENDER_MODES)
        )
        trace_every = history_step(self.config) if render_mode else 0
        self.games = Games(self.config, pools or [], n_slots, observation, trace_every)
        self.games.set_rule("pays_satisfaction", reward == "satisfaction")
        self.max_cycles = max_cycles
        #: The seed and the index of the current game, or None before the first reset.
        self.game: tuple[int, int] | None = None
        self.observation_size = observation_size(self.config, observation)
        self._live = False
        self._bind()

    def _bind(self) -> None:
        self._run, self._address = engine.run.call, self.games.address
        self._renderer = Renderer(self.render_mode, self.games) if self.render_mode else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._BOUND}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    @property
    def max_cycles(self) -> int | None:
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, rounds: int | None) -> None:
        self._max_cycles = None if rounds is None else check_count("max_cycles", rounds, 1, 2**62)
        self.games.set_rule("last_round", min(self.config.n_rounds, self._max_cycles or self.config.n_rounds))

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
        return spaces.Box(0.0, 1.0, (self.observation_size,), np.float32), spaces.Discrete(self.config.n_arms)

    def _start_next_game(self, seed: int | None) -> None:
        """Start game 0 of a new seed, or the next game of the last one."""
        # Entropy is drawn here and not at construction, so that copies of a new environment differ.
        if seed is not None or self.game is None:
            self.game = (check_seed(seed), 0)
        else:
            self.game = (self.game[0], self.game[1] + 1)
        self._live = False
        self.games.start(*self.game)
        self.games.play()
        self._live = True

    def _finish_step(self) -> None:
        """Play the part of a step that needs Python. If that fails half-way, only a reset can go on."""
        self._live = False
        self.games.finish_step()
        self._live = True

    def _reset_needed(self, call: str = "step") -> ResetNeededError:
        when = "before reset()" if self.game is None else "after the game ended"
        return ResetNeededError(f"{call}() was called {when}. Call reset() to start a game.")

    def _bad_action(self, name: str, action: Any) -> ValueError:
        return refusal(name, action, f"a whole number from 0 to {self.config.n_arms - 1}")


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


def rival_pools(rivals: Any, settings: dict[str, Any]) -> list[list[BasePolicy]]:
    """The pool of each rival. A list within `rivals` is a pool; without `rivals`, all play thompson."""
    if rivals is None:
        return [[make_policy("thompson")]] * (requested_config(settings).n_firms - 1)
    if not is_list(rivals):
        raise refusal("rivals", rivals, "a list with a policy, or a list of policies, for each rival")
    return [make_policies("A pool of rivals", rival if is_list(rival) else [rival]) for rival in rivals]
