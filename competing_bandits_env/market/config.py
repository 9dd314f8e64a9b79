"""The market's settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from competing_bandits_env.checks import (
    check_choice,
    check_count,
    check_names,
    check_number,
    is_list,
    refusal,
)
from competing_bandits_env.market import limits
from competing_bandits_env.usercode.functions import UserFunction
from competing_bandits_env.usercode.loading import load, split_options

INSTANCES = ("heavy_tail", "uniform", "needle_in_haystack")
CHOICES = ("hardmax", "hardmax_random", "softmax")
KEEPS = ("both", "data", "reputation")
SCOPES = ("market", "firm")
# Settings that belong to one choice rule: name -> (that rule, the default under it).
CHOICE_SETTINGS = {"choice_epsilon": ("hardmax_random", 0.1), "choice_temperature": ("softmax", 0.05)}
DEFAULT_FIRMS, DEFAULT_ARMS = 2, 10

Instance = str | Sequence[float] | Callable[[np.random.Generator, int], ArrayLike]


class InstanceFunction(UserFunction):
    kind, arguments = "instance", ("rng", "n_arms")

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **self.options) if arguments else super().__call__(**options)

    @classmethod
    def named(cls, text: str) -> Any:
        path, options = split_options(text)
        found = load(cls.kind, path)
        return found if is_list(found) and not options else cls(found)(**options)


def _setting(default: Any, meaning: str, shown: Any = None) -> Any:
    """A field with the text that the command line and the manual show for it."""
    return field(default=default, metadata={"meaning": meaning, "default": shown or default})


@dataclass(frozen=True, kw_only=True)
class MarketConfig:
    """The settings of a market, validated. Every interface takes them as keywords or as `config=`."""

    n_firms: int = _setting(DEFAULT_FIRMS, "Number of firms. Implied by a list of firms or rivals.")
    n_arms: int = _setting(None, "Number of arms, K. Implied by a list of means.", DEFAULT_ARMS)
    instance: Instance = _setting(
        "heavy_tail",
        "The arms' means, drawn anew each game. heavy_tail: Beta(0.6, 0.6). uniform: U(0.25, 0.75). "
        "needle_in_haystack: one random arm 0.7, the rest 0.5. Or a list of means, or a callable "
        "(rng, n_arms) that returns one, which may be named as file.py:name.",
    )
    horizon: int = _setting(2000, "Rounds of competition, T.")
    warm_start: int = _setting(20, "Rounds in which every firm serves a customer of its own, T0.")
    window: int = _setting(100, "Reputation is the mean reward of a firm's last M customers.")
    choice: str = _setting("hardmax", "How a customer picks a firm: hardmax, hardmax_random or softmax.")
    choice_epsilon: float | None = _setting(
        None,
        "hardmax_random only: the chance that a customer picks uniformly among all firms.",
        CHOICE_SETTINGS["choice_epsilon"][1],
    )
    choice_temperature: float | None = _setting(
        None,
        "softmax only: a firm's chance is proportional to exp(reputation / temperature).",
        CHOICE_SETTINGS["choice_temperature"][1],
    )
    head_start: int = _setting(0, "Rounds of monopoly for the incumbent, X.")
    incumbent: int = _setting(0, "Index of the firm that has the head start.")
    incumbent_keeps: str = _setting(
        "both", "What the incumbent keeps from its head start: both, data or reputation."
    )
    externality: float | None = _setting(
        None, "The exponent alpha of externality arrivals. None is off; at 0 an arm is liked with chance 1/K."
    )
    externality_bias: float | Sequence[float] = _setting(
        1.0, "The arms' initial popularity, theta: one number, or one for each arm."
    )
    externality_scope: str = _setting(
        "market", "Whose rewards make an arm popular: market (all firms') or firm (the serving firm's)."
    )

    def __new__(cls, **settings: Any) -> Self:
        check_names("setting", settings, SETTINGS)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        n_firms = check_count("n_firms", self.n_firms, 1, limits.MAX_FIRMS)
        instance, n_arms = _check_instance(self.instance, self.n_arms)
        alpha = self.externality
        if alpha is not None:
            alpha = check_number("externality", alpha, 0, limits.MAX_EXTERNALITY)
        checked = {
            "n_firms": n_firms,
            "n_arms": n_arms,
            "instance": instance,
            "horizon": check_count("horizon", self.horizon, 1, limits.MAX_ROUNDS),
            "warm_start": check_count("warm_start", self.warm_start, 0, limits.MAX_ROUNDS),
            "window": check_count("window", self.window, 1, limits.MAX_WINDOW),
            "choice": check_choice("choice", self.choice, CHOICES),
            "choice_epsilon": self._choice_setting("choice_epsilon", high=1),
            "choice_temperature": self._choice_setting("choice_temperature", strict=True),
            "head_start": check_count("head_start", self.head_start, 0, limits.MAX_ROUNDS),
            "incumbent": check_count("incumbent", self.incumbent, 0, n_firms - 1),
            "incumbent_keeps": check_choice("incumbent_keeps", self.incumbent_keeps, KEEPS),
            "externality": alpha,
            "externality_bias": _check_bias(self.externality_bias, n_arms),
            "externality_scope": check_choice("externality_scope", self.externality_scope, SCOPES),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _choice_setting(self, name: str, **bounds: Any) -> float | None:
        rule, default = CHOICE_SETTINGS[name]
        value = getattr(self, name)
        if self.choice == rule:
            return default if value is None else check_number(name, value, 0, **bounds)
        if value is not None:
            raise ValueError(
                f"{name}={value!r} applies only to choice={rule!r}, but choice is {self.choice!r}."
            )
        return None

    @property
    def n_rounds(self) -> int:
        """Rounds in a whole game: head start, warm start and competition."""
        return self.head_start + self.warm_start + self.horizon

    @property
    def has_user_code(self) -> bool:
        return any(map(callable, self.to_dict().values()))

    def to_dict(self) -> dict[str, Any]:
        """The settings as keywords that rebuild this config."""
        return {name: getattr(self, name) for name in SETTINGS}

    def changed(self) -> dict[str, Any]:
        """The settings that are not at their default."""
        defaults = MarketConfig(n_firms=self.n_firms).to_dict() | {"n_firms": DEFAULT_FIRMS}
        return {name: value for name, value in self.to_dict().items() if value != defaults[name]}

    def replace(self, **changes: Any) -> "MarketConfig":
        """A copy with some settings changed, less any that a new choice rule or list of means outdates."""
        settings = self.to_dict()
        if changes.get("choice", self.choice) != self.choice:
            settings |= dict.fromkeys(CHOICE_SETTINGS)
        if is_list(changes.get("instance")):
            settings["n_arms"] = None
        return MarketConfig(**settings | changes)


SETTINGS = tuple(setting.name for setting in fields(MarketConfig))


def resolve_config(config: Any, settings: Mapping[str, Any], n_firms: int | None = None) -> MarketConfig:
    """The config that `config=`, keyword settings and the number of firms given describe together."""
    if n_firms is not None:
        if settings.get("n_firms", n_firms) != n_firms:
            raise refusal(
                "n_firms", settings["n_firms"], f"{n_firms}, the number of firms given, or left out"
            )
        settings = {**settings, "n_firms": n_firms}
    if config is None:
        return MarketConfig(**settings)
    if isinstance(config, Mapping):
        config = MarketConfig(**config)
    if not isinstance(config, MarketConfig):
        raise refusal("config", config, "a MarketConfig, or a dictionary of settings")
    return config.replace(**settings)


def loaded(name: str, value: Any) -> Any:
    """A setting's value, with any `file.py:name` replaced by what it names."""
    is_path = isinstance(value, str) and ":" in value
    return InstanceFunction.named(value) if is_path and name == "instance" else value


def check_means(name: str, means: Any) -> tuple[float, ...]:
    if not is_list(means) or not 1 <= len(means) <= limits.MAX_ARMS:
        raise refusal(name, means, f"a list of 1 to {limits.MAX_ARMS:,} means")
    return tuple(check_number(f"{name}[{arm}]", mean, 0, 1) for arm, mean in enumerate(means))


def _check_instance(instance: Any, n_arms: Any) -> tuple[Instance, int]:
    if n_arms is not None:
        n_arms = check_count("n_arms", n_arms, 1, limits.MAX_ARMS)
    instance = loaded("instance", instance)
    if isinstance(instance, str):
        return check_choice("instance", instance, INSTANCES), n_arms or DEFAULT_ARMS
    if callable(instance):
        return instance, n_arms or DEFAULT_ARMS
    if not is_list(instance):
        raise refusal(
            "instance", instance, f"one of {INSTANCES}, a list of means or a callable (rng, n_arms)"
        )
    means = check_means("instance", instance)
    if n_arms not in (None, len(means)):
        raise refusal("n_arms", n_arms, f"{len(means)}, the number of means in instance, or left out")
    return means, len(means)


def _check_bias(bias: Any, n_arms: int) -> float | tuple[float, ...]:
    name = "externality_bias"
    if not is_list(bias):
        return check_number(name, bias, 0, strict=True)
    if len(bias) != n_arms:
        raise refusal(name, bias, f"one number, or one for each of the {n_arms} arms")
    return tuple(check_number(f"{name}[{arm}]", theta, 0, strict=True) for arm, theta in enumerate(bias))
