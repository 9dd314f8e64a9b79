"""The market's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from competing_bandits_env.checks import (
    check_choice,
    check_count,
    check_names,
    check_number,
    is_list,
    refusal,
)
from competing_bandits_env.market import limits
from competing_bandits_env.market.choice import CHOICE_RULES
from competing_bandits_env.market.custom_rules import ChoiceRule, ReputationRule
from competing_bandits_env.market.externality import SCOPES
from competing_bandits_env.market.instances import INSTANCES, InstanceFunction, MeansFunction, check_means
from competing_bandits_env.market.reputation import REPUTATION_RULES
from competing_bandits_env.market.rules import KEEPS
from competing_bandits_env.usercode.functions import UserFunction
from competing_bandits_env.usercode.loading import load, split_options

#: Settings that belong to one choice rule: name -> (that rule, the option's name, the option).
CHOICE_SETTINGS = {
    option.setting: (rule.name, name, option)
    for rule in CHOICE_RULES.values()
    for name, option in rule.options.items()
    if option.setting
}
_USERS: dict[str, Any] = {"instance": InstanceFunction, "choice": ChoiceRule, "reputation": ReputationRule}
DEFAULT_FIRMS, DEFAULT_ARMS = 2, 10

Instance = str | Sequence[float] | MeansFunction


def _setting(default: Any, meaning: str, shown: Any = None) -> Any:
    """A field with the text that the command line and the manual show for it."""
    return field(default=default, metadata={"meaning": meaning, "default": shown or default})


@dataclass(frozen=True, kw_only=True)
class MarketConfig:
    """The settings of a market, validated. Every interface takes them as keywords or as `config=`."""

    n_firms: int = _setting(
        None, "Number of firms. Implied by a list of firms, rivals or entries.", DEFAULT_FIRMS
    )
    n_arms: int = _setting(None, "Number of arms, K. Implied by a list of means.", DEFAULT_ARMS)
    instance: Instance = _setting(
        "heavy_tail",
        "The arms' means, drawn anew each game. heavy_tail: Beta(0.6, 0.6). uniform: U(0.25, 0.75). "
        "needle_in_haystack: one random arm 0.7, the rest 0.5. Or a list of means, or a callable "
        "(rng, n_arms) that returns one, which may be named as file.py:name.",
    )
    horizon: int = _setting(2000, "Rounds of competition, T.")
    warm_start: int = _setting(20, "Rounds in which every firm serves a customer of its own, T0.")
    window: int = _setting(100, "How many of a firm's last reviews make its reputation, M.")
    choice: Any = _setting(
        "hardmax", f"How a customer picks a firm: {', '.join(CHOICE_RULES)}, or your own rule."
    )
    choice_epsilon: float | None = _setting(
        None,
        "hardmax_random only: the chance that a customer picks uniformly among all firms.",
        CHOICE_SETTINGS["choice_epsilon"][2].default,
    )
    choice_temperature: float | None = _setting(
        None,
        "softmax only: a firm's chance is proportional to exp(reputation / temperature).",
        CHOICE_SETTINGS["choice_temperature"][2].default,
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
    reputation: Any = _setting(
        "window", f"How reviews make a reputation: {', '.join(REPUTATION_RULES)}, or your own rule."
    )
    review_rate: float | Sequence[float] = _setting(
        1.0,
        "The chance that a customer leaves a review: one number, or one for reward 0 and one for reward 1.",
    )
    loyalty: float = _setting(0.0, "A switching cost, added to the reputation of the last customer's firm.")
    entry: Sequence[int] | None = _setting(
        None, "For each firm, the first competition round, from 0, in which it can be chosen.", "all 0"
    )
    data_sharing: float = _setting(
        0.0, "The chance that a result of the head start or the competition also enters all rivals' counts."
    )
    drift: float = _setting(0.0, "The chance that an arm's mean is drawn again after a round.")

    def __new__(cls, **settings: Any) -> Self:
        check_names("setting", settings, SETTINGS)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        implied = len(self.entry) if self.entry is not None and is_list(self.entry) else DEFAULT_FIRMS
        n_firms = check_count(
            "n_firms", implied if self.n_firms is None else self.n_firms, 1, limits.MAX_FIRMS
        )
        choice, reputation = (
            _check_rule(CHOICE_RULES, self.choice),
            _check_rule(REPUTATION_RULES, self.reputation),
        )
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
            "choice": choice if callable(choice) else str(choice),
            **{name: self._choice_setting(name, choice) for name in CHOICE_SETTINGS},
            "head_start": check_count("head_start", self.head_start, 0, limits.MAX_ROUNDS),
            "incumbent": check_count("incumbent", self.incumbent, 0, n_firms - 1),
            "incumbent_keeps": check_choice("incumbent_keeps", self.incumbent_keeps, KEEPS),
            "externality": alpha,
            "externality_bias": _check_bias(self.externality_bias, n_arms),
            "externality_scope": check_choice("externality_scope", self.externality_scope, SCOPES),
            "reputation": reputation if callable(reputation) else str(reputation),
            "review_rate": _check_review_rate(self.review_rate),
            "loyalty": check_number("loyalty", self.loyalty, 0, 1),
            "entry": _check_entry(self.entry, n_firms),
            "data_sharing": check_number("data_sharing", self.data_sharing, 0, 1),
            "drift": check_number("drift", self.drift, 0, 1),
        }
        if checked["loyalty"] and callable(choice) and "loyalty" not in choice.uses().fields:
            raise ValueError(
                f"loyalty would have no effect: the choice rule {str(choice)!r} never reads market.loyalty."
            )
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _choice_setting(self, name: str, choice: Any) -> float | None:
        (rule, key, option), value = CHOICE_SETTINGS[name], getattr(self, name)
        if not callable(choice) and choice.name == rule:
            if None not in (value, choice.values.get(key)):
                raise ValueError(
                    f"{name} is given both as a setting and in choice={self.choice!r}. Keep one."
                )
            return option.check(name, choice.values.get(key, value))
        if value is not None:
            raise ValueError(
                f"{name}={value!r} applies only to choice={rule!r}, but choice is {str(choice)!r}."
            )
        return None

    @property
    def choice_rule(self) -> Any:
        return self.choice if callable(self.choice) else CHOICE_RULES.find(self.choice)

    @property
    def reputation_rule(self) -> Any:
        return self.reputation if callable(self.reputation) else REPUTATION_RULES.find(self.reputation)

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
        if "instance" in changes:
            changes["instance"] = loaded("instance", changes["instance"])
        for listing, count in {"instance": "n_arms", "entry": "n_firms"}.items():
            if is_list(changes.get(listing)):
                settings[count] = None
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
    if not (name in _USERS and isinstance(value, str) and ":" in value):
        return value
    path, options = split_options(value)
    found = load(name, path)
    return found if is_list(found) and not options else _as_users(name, found)(**options)


def _as_users(name: str, function: Any) -> Any:
    """A function that lacks its decorator gets it here."""
    kind = _USERS[name]
    if isinstance(function, UserFunction) and not isinstance(function, kind):
        raise ValueError(f"{name} must be a {kind.kind}, but {str(function)!r} is a {function.kind}.")
    return function if isinstance(function, kind) else kind(function)


def _check_rule(catalogue: Any, value: Any) -> Any:
    value = loaded(catalogue.setting, value)
    return _as_users(catalogue.setting, value) if callable(value) else catalogue.find(value)


def _check_review_rate(rate: Any) -> float | tuple[float, ...]:
    if not is_list(rate):
        return check_number("review_rate", rate, 0, 1)
    if len(rate) != 2:
        raise refusal("review_rate", rate, "one chance, or two: for reward 0 and for reward 1")
    rates = tuple(check_number(f"review_rate[{reward}]", each, 0, 1) for reward, each in enumerate(rate))
    return rates if rates[0] != rates[1] else rates[0]


def _check_entry(entry: Any, n_firms: int) -> tuple[int, ...] | None:
    if entry is None:
        return None
    if not is_list(entry) or len(entry) != n_firms:
        raise refusal("entry", entry, f"a list with a round for each of the {n_firms} firms")
    rounds = tuple(
        check_count(f"entry[{firm}]", each, 0, limits.MAX_ROUNDS) for firm, each in enumerate(entry)
    )
    if min(rounds) > 0:
        raise refusal(
            "entry", entry, "0 for at least one firm, so that the first customer has a firm to go to"
        )
    return rounds if any(rounds) else None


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
            "instance", instance, f"one of {tuple(INSTANCES)}, a list of means or a callable (rng, n_arms)"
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
