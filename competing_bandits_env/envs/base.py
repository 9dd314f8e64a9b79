"""What all the environments share: their options, spaces, seeding and errors."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from competing_bandits_env.checks import (
    check_choice,
    check_count,
    check_names,
    check_number,
    check_seed,
    is_list,
    refusal,
    suggestion,
)
from competing_bandits_env.envs.ranges import markets_in, spelled_out
from competing_bandits_env.envs.rendering.renderer import FRAMES_PER_SECOND, Renderer
from competing_bandits_env.envs.rendering.scene import history_step
from competing_bandits_env.envs.seeding import Seeding
from competing_bandits_env.envs.specs import arguments_to_json, from_json
from competing_bandits_env.market import engine
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.observation import OBSERVATIONS, VIEWS, layout_of, observation_size
from competing_bandits_env.market.state import NEVER
from competing_bandits_env.market.steps import REWARDS
from competing_bandits_env.policy import saved_states
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.pools import Pool, make_pool
from competing_bandits_env.policy.replay import check_repeatable
from competing_bandits_env.policy.strategies import Learner
from competing_bandits_env.scenarios import find_scenario
from competing_bandits_env.usercode.pickling import Portable

RENDER_MODES = ("human", "rgb_array", "ansi")
RENDER_METADATA = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}
_LIMITS = ("max_cycles", "max_episode_steps")
OPTIONS = (
    "config",
    "scenario",
    "ranges",
    "observation",
    "view",
    "stride",
    "render_mode",
    "rivals",
    "reward",
    *_LIMITS,
)
#: Arguments of some environments only, or of `reset` itself. No wrapper would take them as reset options.
_OTHER_ARGUMENTS = ("num_envs", "autoreset_mode", "workers", "seed")


class ResetNeededError(ResetNeeded, RuntimeError):
    """The environment has no game under way."""


class UnknownKeywordError(TypeError, ValueError):
    """An environment does not take a keyword. Libraries that try keywords out look for Python's TypeError."""


def fixed(name: str, read: Callable[[Any], Any]) -> Any:
    """An attribute that refuses to be set, since setting it could have no effect."""

    def refuse(env: Any, value: Any) -> None:
        if value is not getattr(env, name, None):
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
        scenario: The name of a scenario whose settings to start from.
        ranges: Settings to draw for each episode, each as an interval `(low, high)` or a list of values.
        observation: `"private"`, the firm's own history and the market's clock, or `"public"` to add the
            rivals' reputations.
        reward: `"market_share"` pays 1 for each competition customer served. `"satisfaction"` pays the
            customer's reward, in every phase. `"shaped"` pays early, and adds up to the market share.
        view: `"ranked"` lists the arms by posterior mean, and makes an action a place in that list. `"raw"`
            shows only the last arm, its result and the firm's own features.
        stride: In the competition, an action holds for up to this fraction of the customers so far, or until
            its arm's rank changes.
        render_mode: `"human"`, `"rgb_array"`, `"ansi"` or None.
        max_cycles: Truncate a game after this many rounds.
        max_episode_steps: Truncate it after this many steps.
    """

    # Views and compiled functions, which `_bind` rebuilds in a copy.
    _BOUND: tuple[str, ...] = ("_run", "_address", "_renderer")

    #: Whether a step is a round, in which all firms but the rivals act. Otherwise it is a customer of firm_0.
    _EVERY_ROUND = False

    #: The arguments, other than the market's settings, that can be set later.
    _SETTABLE: tuple[str, ...] = ("reward", *_LIMITS)

    config: MarketConfig = fixed("config", lambda env: env._only_config())
    scenario: str | None = fixed("scenario", lambda env: env._scenario)
    ranges: Any = property(lambda env: dict(env._ranges), lambda env, ranges: env.change_settings(ranges))
    observation: str = fixed("observation", lambda env: env.games.learner.observation)
    view: str | None = fixed("view", lambda env: env.games.learner.step_options.view)
    stride: float = fixed("stride", lambda env: env.games.learner.step_options.stride)
    render_mode: str | None = fixed("render_mode", lambda env: env._render_mode)
    rivals: Any = fixed("rivals", lambda env: env.games.pools)

    def __init__(self, n_slots: int, **arguments: Any) -> None:
        _check_keywords(arguments)
        arguments = from_json(arguments)
        self._scenario = arguments.pop("scenario", None)
        if self._scenario is not None:
            arguments = find_scenario(self._scenario).arguments(self._EVERY_ROUND, arguments)
        self._open(n_slots, **arguments)

    def _open(
        self,
        n_slots: int,
        *,
        rivals: Any = None,
        config: MarketConfig | None = None,
        ranges: Any = None,
        observation: str = "private",
        view: str | None = None,
        stride: float = 0.0,
        reward: str = "market_share",
        render_mode: str | None = None,
        max_cycles: int | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self._base, pools = _market_and_rivals(config, settings, rivals, self._EVERY_ROUND)
        self._ranges = _new_ranges({} if ranges is None else ranges, settings)
        learner = Learner(
            check_choice("observation", observation, OBSERVATIONS),
            None if view is None else check_choice("view", view, VIEWS[1:]),
            check_number("stride", stride, 0, 1),
            self._EVERY_ROUND,
        )
        self._render_mode = render_mode and check_choice("render_mode", render_mode, RENDER_MODES)
        markets = markets_in(self._base, self._ranges)
        self.games = Games(markets[0], pools, n_slots, learner, history_step if render_mode else 0)
        if self._ranges:
            self._play_next(markets)
        check_repeatable(self.games.policies, markets)
        self.reward, self.max_cycles, self.max_episode_steps = reward, max_cycles, max_episode_steps
        self.observation_size = observation_size(markets[0], observation, view)
        self._live, self._spec, self._n_changes, self._count_offset = False, None, 0, 0
        self._bind()

    def _bind(self) -> None:
        self._run = engine.run.call
        self._renderer = Renderer(self._render_mode, self.games) if self._render_mode else None
        self._bind_arrays()

    def _bind_arrays(self) -> None:
        """Keep views of the batch's arrays, which new settings may move."""
        self._address = self.games.runner.address

    def _only_config(self) -> MarketConfig:
        if self._ranges:
            raise AttributeError(
                f"There is no one config, because each episode draws its own {', '.join(self._ranges)}. "
                "current_configs() has those in play, and a fixed setting is an attribute, such as n_arms."
            )
        return self._base

    def _arguments(self) -> dict[str, Any]:
        """The keywords that make this environment again, with every change that it has had."""
        names = ("ranges", "rivals", "observation", "view", "stride", "render_mode", *self._SETTABLE)
        return {"config": self._base} | {name: getattr(self, name) for name in names}

    def change_settings(self, ranges: Any = None, **settings: Any) -> None:
        """Change the market from each next episode on. Episodes under way keep their settings.

        `ranges` replace those that were in force, and a setting that is given a value loses its range. A
        change that would alter a space is refused.
        """
        check_names("setting", settings, (*SETTINGS, "ranges"))
        kept = {name: values for name, values in self._ranges.items() if name not in settings}
        base, ranges = (
            self._base.replace(**settings),
            kept if ranges is None else _new_ranges(ranges, settings),
        )
        self._play_next(markets_in(base, ranges))
        self._base, self._ranges, self._n_changes = base, ranges, self._n_changes + 1
        self._bind_arrays()

    def _play_next(self, markets: list[MarketConfig]) -> None:
        now = self._what_fixes_spaces(self.games.config)
        for market in markets:
            for name, value in self._what_fixes_spaces(market).items():
                if value != now[name]:
                    raise ValueError(
                        f"{name} cannot change between episodes, because a space would change with it: it is "
                        f"{now[name]}, and would be {value}. Make a new environment."
                    )
        if max(m.n_rounds for m in markets) > max(m.n_rounds for m in self.games.configs):
            check_repeatable(self.games.policies, markets)  # state may leak only in the later rounds
        self.games.draw_settings_from(markets)

    def _what_fixes_spaces(self, config: MarketConfig) -> dict[str, Any]:
        facts = {
            "n_arms": config.n_arms,
            "n_firms": config.n_firms,
            "Whether drift is on": bool(config.drift),
        }
        tastes = "off" if config.externality is None else f"on, with the scope {config.externality_scope!r}"
        of_state = {"externality": tastes, "Whether any entry is late": bool(config.entry)}
        return facts | of_state if self._EVERY_ROUND else facts

    def current_configs(self) -> list[MarketConfig]:
        """The settings of the episode under way, in each copy."""
        if self.game is None:
            raise self._reset_needed("current_configs")
        return list(map(self.games.config_of, range(self.games.n_slots)))

    def current_rivals(self) -> list[list[str]]:
        """The labels of the rivals that were drawn for the episode under way, in each copy."""
        if self.game is None:
            raise self._reset_needed("current_rivals")
        labels = [policy and policy.label for policy in self.games.policies]
        return [[labels[each] for each in row if each] for row in self.games.firms["strategy"].tolist()]

    @property
    def games_played(self) -> int:
        """How many games have had their first step, in all the copies. No reset or `set_state` changes it."""
        # An autoreset adds 1 to a copy's index and clears its steps, so a step has nothing to count.
        games = self.games.games
        return self._count_offset + int(games["index"].sum() + np.count_nonzero(games["steps"]))

    @contextlib.contextmanager
    def _keeping_count(self) -> Iterator[None]:
        """Put other games in place within this."""
        played = self.games_played
        try:
            yield
        finally:
            self._count_offset += played - self.games_played

    def queue_games(self, seed: int, indices: Sequence[int]) -> None:
        """Have the next reset without a seed start game `indices[i]` of `seed` in copy `i`."""
        indices = [check_count("A game's index", index, 0, 10**12) for index in indices]
        if len(indices) != self.games.n_slots:
            raise refusal("indices", indices, f"a list of {self.games.n_slots}, one for each copy")
        self._new_seed(seed := check_seed(seed))
        self.game, self._live = (seed, indices[0] - 1), False
        with self._keeping_count():
            self.games.start(seed, np.array(indices) - 1)

    def _apply(self, options: Any) -> None:
        """Act on a reset's options. Others may be meant for a wrapper, unless they look like a slip."""
        options, known = dict(options or {}), (*SETTINGS, "ranges", *self._SETTABLE)
        ours = (*OPTIONS, *_OTHER_ARGUMENTS)
        slips = [name for name in options if name in ours or suggestion(name, known, closeness=0.8)]
        check_names("reset option", slips, known)
        if settings := {name: options[name] for name in options.keys() & {*SETTINGS, "ranges"}}:
            self.change_settings(**settings)
        for name in options.keys() & set(self._SETTABLE):
            setattr(self, name, options[name])

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._BOUND}
        return state | {"_base": Portable(self._base), "_ranges": Portable(self._ranges)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._note_copy()
        self._bind()

    @property
    def spec(self) -> Any:
        """Gymnasium's recipe for this environment, which follows any change of settings."""
        if self._spec and self._changeable() != self._specified:
            others = {name: v for name, v in self._spec.kwargs.items() if name not in (*SETTINGS, *OPTIONS)}
            self.spec = dataclasses.replace(self._spec, kwargs=others | self._arguments())
        return self._spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        self._spec = spec and dataclasses.replace(spec, kwargs=arguments_to_json(spec.kwargs))
        self._specified = self._changeable()

    def _changeable(self) -> list[Any]:
        return [self._n_changes, *(getattr(self, name) for name in self._SETTABLE)]

    @property
    def reward(self) -> str:
        return self._reward

    @reward.setter
    def reward(self, reward: str) -> None:
        self._reward = check_choice("reward", reward, REWARDS)
        self.games.set_reward(reward)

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

    def _make_spaces(self) -> tuple[Any, Any]:
        observations: Any = spaces.Box(0.0, 1.0, (self.observation_size,), np.float32)
        actions: Any = spaces.Discrete(self.games.config.n_arms)
        # Libraries save the spaces with a model, which then knows what it was trained on. Both have the note,
        # because a wrapper that makes a space anew loses it.
        layout = layout_of(self.games.config, self.observation, self.view)
        note = {"features": layout.names(), "every_round": self._EVERY_ROUND, "stride": self.stride}
        observations.market = actions.market = layout._asdict() | note
        return observations, actions

    def _features_size(self) -> int:
        return observation_size(self.games.config, self.observation)

    def _make_state_space(self) -> spaces.Box:
        return spaces.Box(0.0, 1.0, (self.games.state_size(self._features_size()),), np.float32)

    def _states(self) -> Any:
        if self.game is None:
            raise self._reset_needed("state")
        return self.games.states(self._features_size())

    def get_state(self) -> bytes:
        """The games under way, as bytes that `set_state` takes here or in another environment like this."""
        return self._save()

    def _save(self, notes: Any = None) -> bytes:
        if self.game is None or not (self._live or self.games.is_between_steps()):
            raise self._reset_needed("get_state")
        return saved_states.save(self.games, notes)

    def _restore(self, state: bytes) -> Any:
        """Put a state's games in place, and return its notes. The learners have yet to be told."""
        with self._keeping_count():
            notes, games = saved_states.restore(self.games, state), self.games.games
        self.game = games["seed"].item(0), games["index"].item(0)
        self._np_random_seed, self._copied_at, self._live = self.game[0], None, True
        self._bind_arrays()
        return notes

    def _start_next_game(self, seed: int | None, options: Any) -> None:
        """Start game 0 of a new seed, or the next game of the last one."""
        if options:
            self._apply(options)
        seed = self._new_seed(seed)
        self.game = (seed, 0) if seed is not None else (self.game[0], self.game[1] + 1)  # type: ignore[index]
        self._live = False
        with self._keeping_count():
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
        return refusal(name, action, f"a whole number from 0 to {self.games.config.n_arms - 1}")


def _setting(name: str) -> property:
    return property(
        lambda env: env._ranges.get(name, getattr(env.games.config, name)),
        lambda env, value: env.change_settings(**{name: value}),
    )


for _name in SETTINGS:
    setattr(MarketEnvBase, _name, _setting(_name))


def info_of(report: Sequence[Any]) -> dict[str, Any]:
    """A learner's info, from its report as a tuple. Written out, because this is the fastest way."""
    _, round_number, customers, last_arm, last_reward, market_share, _, _, _ = report
    return {
        "round": round_number,
        "customers": customers,
        "last_arm": last_arm,
        "last_reward": last_reward,
        "market_share": market_share,
    }


def requested_config(settings: dict[str, Any]) -> MarketConfig:
    """The market that an environment's keywords describe."""
    if settings.get("scenario") is not None:
        settings = find_scenario(settings["scenario"]).arguments(True, settings)
    known = {name: value for name, value in settings.items() if name in SETTINGS}
    return resolve_config(settings.get("config"), known)


def _check_keywords(arguments: dict[str, Any]) -> None:
    for name in arguments:
        try:
            check_names("setting", [name], (*SETTINGS, *OPTIONS))
        except ValueError as error:
            raise UnknownKeywordError(f"Got an unexpected keyword argument {name!r}. {error}") from None


def _new_ranges(ranges: Any, settings: dict[str, Any]) -> dict[str, Any]:
    for name in spelled_out(ranges).keys() & settings.keys():
        raise ValueError(f"{name} is given both as a setting and in ranges. Keep one.")
    return dict(ranges)


def _market_and_rivals(
    config: Any, settings: dict[str, Any], rivals: Any, many_learners: bool
) -> tuple[MarketConfig, list[Pool]]:
    """The market, and the pool of each rival. A list within `rivals` is a pool."""
    if rivals is None:
        market = resolve_config(config, settings)
        return market, [] if many_learners else [make_pool("thompson")] * (market.n_firms - 1)
    if not is_list(rivals):
        raise refusal("rivals", rivals, "a list with a policy, or a list of policies, for each rival")
    is_counted = config is not None or not rivals or settings.keys() & {"n_firms", "entry"}
    market = resolve_config(config, settings, None if many_learners and is_counted else len(rivals) + 1)
    if market.n_firms <= len(rivals):
        raise refusal("n_firms", market.n_firms, f"more than {len(rivals)}, the number of rivals")
    return market, list(map(make_pool, rivals))
