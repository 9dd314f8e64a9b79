"""Reading a study from a file or a dictionary. All of it is checked before any game is played."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from competing_bandits_env.checks import (
    MAX_SEED,
    blaming,
    check_count,
    check_names,
    is_list,
    odd_characters,
    refusal,
)
from competing_bandits_env.experiments.labels import distinct_labels
from competing_bandits_env.experiments.sweeps.roster import Roster, Variant
from competing_bandits_env.experiments.sweeps.study import Cell, Sizes, Study
from competing_bandits_env.files import read_text
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import (
    CHOICE_SETTINGS,
    SETTINGS,
    MarketConfig,
    loaded,
    resolve_config,
)
from competing_bandits_env.policy import CompiledPolicy
from competing_bandits_env.policy.base import check_policy
from competing_bandits_env.usercode.functions import UserFunction

FORMAT_VERSION = 1  # of study files
MAX_CELLS = 100_000
_KEYS = (
    "policies",
    "lineups",
    "n_games",
    "seed",
    "per_game",
    "details",
    "settings",
    "grid",
    "format_version",
)
_ROW_BYTES, _ARM_BYTES = 400, 120  # of the finished table

StudyLike = str | os.PathLike[str] | Mapping[str, Any]


def load_study(study: StudyLike) -> Study:
    """Read a TOML file, or a dictionary with the same keys. Paths in it count from the working folder."""
    if isinstance(study, Mapping):
        return _build(study)
    if not isinstance(study, str | os.PathLike):
        raise refusal("study", study, "the path of a TOML file, or a dictionary")
    with blaming(str(study)):
        return _build(_parse(read_text(study)))


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.strip().rpartition("\n")[2]
        raise ValueError(f"{error}:\n    {line.strip()}{odd_characters(line)}") from None


def _build(keys: Mapping[str, Any]) -> Study:
    for name in keys.keys() & set(SETTINGS):
        raise ValueError(f"{name} is a market setting, so it belongs under [settings] or [grid].")
    check_names("key", keys, _KEYS)
    if keys.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise refusal("format_version", keys["format_version"], f"{FORMAT_VERSION} for this release")
    sizes, (grid, option_axes) = _sizes(keys), _split_grid(_table(keys, "grid"))
    points = _grid_points(
        _market_settings("settings", _table(keys, "settings")), _market_settings("grid", grid), option_axes
    )
    if ("policies" in keys) == ("lineups" in keys):
        raise ValueError('Give either policies or lineups, such as policies = ["thompson", "greedy"].')
    roster = Roster(option_axes)

    def entries(key: str, listed: Any) -> list[list[Variant]]:
        return [roster.variants(f"{key}[{i}]", entry) for i, entry in enumerate(_filled_list(key, listed))]

    if "policies" in keys:
        cells = _all_seatings(list(itertools.chain(*entries("policies", keys["policies"]))), points)
    else:
        lineups = enumerate(_filled_list("lineups", keys["lineups"]))
        cells = _listed_seatings([entries(f"lineups[{i}]", firms) for i, firms in lineups], points)
    roster.check_axes()
    distinct_labels(roster.policies)
    if sizes.per_game:
        n_rows = sizes.n_games * sum(len(cell.firms) for cell in cells)
        each = _ROW_BYTES + sizes.details * _ARM_BYTES * max(cell.config.n_arms for cell in cells)
        limits.check_size(
            f"With per_game, {n_rows:,} rows", n_rows * each, "Lower n_games, or split the study."
        )
    study = Study(cells, sizes)
    for rule in {
        rule for cell in cells for rule in (cell.config.choice, cell.config.reputation) if callable(rule)
    }:
        rule.address()
    for label, (policy, markets) in study.appearances().items():
        with blaming(f"policy {label!r}"):
            for config in markets:
                check_policy(policy, config)
            if isinstance(policy, CompiledPolicy):
                policy.address()
    return study


def _sizes(keys: Mapping[str, Any]) -> Sizes:
    details = keys.get("details", False)
    switches = {"details": details, "per_game": keys.get("per_game", details)}
    for name, value in switches.items():
        if not isinstance(value, bool):
            raise refusal(name, value, "true or false")
    if details and not switches["per_game"]:
        raise ValueError("details belong to single games, so they need per_game = true.")
    n_games = check_count("n_games", keys.get("n_games", 1000), 1, limits.MAX_GAMES)
    return Sizes(n_games, check_count("seed", keys.get("seed", 0), 0, MAX_SEED), **switches)


def _filled_list(key: str, value: Any) -> list[Any]:
    if not is_list(value) or not 1 <= len(value) <= MAX_CELLS:
        raise refusal(key, value, f"a list of 1 to {MAX_CELLS:,} items")
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _check_cell_count(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"The grid and policies make more than {MAX_CELLS:,} cells. Split the study.")


def _table(keys: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    table = keys.get(name, {})
    if isinstance(table, MarketConfig) and name == "settings":
        return table.changed()
    if not isinstance(table, Mapping):
        raise refusal(name, table, f"a table, headed [{name}]")
    return table


def _split_grid(grid: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, list[Any]]]]:
    """The market's axes, and those of options, which are written as `label.option`."""
    market, options = {}, dict[str, dict[str, list[Any]]]()
    for key, values in grid.items():
        if "." in key:
            key, _, option = key.rpartition(".")
            values = {option: values}
        if isinstance(values, Mapping) and key not in SETTINGS:
            options.setdefault(key, {}).update(
                {o: _filled_list(f"grid.{key}.{o}", v) for o, v in values.items()}
            )
            _check_cell_count(math.prod(map(len, options[key].values())))
        else:
            market[key] = values
    return market, options


def _market_settings(name: str, table: Mapping[str, Any]) -> Mapping[str, Any]:
    for key in table.keys() & set(_KEYS):
        raise ValueError(f"{key} is not a market setting, so it belongs at the top, above [{name}].")
    try:
        check_names("setting", table, SETTINGS)
    except ValueError as error:
        hint = " A policy's option is written like epsilon_greedy.epsilon." * (name == "grid")
        raise ValueError(f"[{name}]: {error}{hint}") from None
    return table


def _grid_points(
    settings: Mapping[str, Any], grid: Mapping[str, Any], option_axes: dict[str, Any]
) -> list[dict[str, Any]]:
    """The settings at each point of the grid. It takes from `option_axes` those of the user's own rules."""
    for name in settings.keys() & grid.keys():
        raise ValueError(f"{name} is under both [settings] and [grid]. Keep one.")
    axes = {name: [value] for name, value in settings.items()}
    axes |= {name: _filled_list(f"grid.{name}", values) for name, values in grid.items()}
    # TOML has no null.
    values = [
        [None if str(v).lower() == "none" else loaded(name, v) for v in own] for name, own in axes.items()
    ]
    names = {value.name for own in values for value in own if isinstance(value, UserFunction)}
    varied = {name: option_axes.pop(name) for name in names & option_axes.keys()}
    values = [[each for value in own for each in _with_each_option(value, varied)] for own in values]
    _check_cell_count(math.prod(map(len, values)))
    points = [dict(zip(axes, point, strict=True)) for point in itertools.product(*values)]
    for name, (rule, _, _) in CHOICE_SETTINGS.items():
        # If no cell has that choice rule the setting stays, and MarketConfig reports the mistake.
        if any(point.get("choice") == rule for point in points):
            points = [point if point.get("choice") == rule else point | {name: None} for point in points]
    return points


def _with_each_option(value: Any, varied: Mapping[str, Mapping[str, list[Any]]]) -> list[Any]:
    if not (isinstance(value, UserFunction) and (axes := varied.get(value.name))):
        return [value]
    return [value(**dict(zip(axes, point, strict=True))) for point in itertools.product(*axes.values())]


def _markets(points: list[dict[str, Any]], n_firms: int | None) -> list[MarketConfig]:
    return list(dict.fromkeys(resolve_config(None, point, n_firms) for point in points))


def _cell(config: MarketConfig, variants: Iterable[Variant]) -> Cell:
    """An option's column has a value only where all the firms with that policy agree on it."""
    firms, options = zip(*variants, strict=True)
    values = {name: value for own in options for name, value in own.items()}
    return Cell(
        config,
        firms,
        {name: v for name, v in values.items() if all(own.get(name, v) == v for own in options)},
    )


def _all_seatings(variants: list[Variant], points: list[dict[str, Any]]) -> list[Cell]:
    distinct_labels(policy for policy, _ in variants)
    _check_cell_count(len(variants) * len(points))
    markets = _markets(points, None)
    _check_cell_count(sum(len(variants) ** config.n_firms for config in markets))
    return [
        _cell(config, firms)
        for config in markets
        for firms in itertools.product(variants, repeat=config.n_firms)
    ]


def _listed_seatings(lineups: list[list[list[Variant]]], points: list[dict[str, Any]]) -> list[Cell]:
    _check_cell_count(sum(math.prod(map(len, lineup)) for lineup in lineups) * len(points))
    markets = {n_firms: _markets(points, n_firms) for n_firms in set(map(len, lineups))}
    seatings = (firms for lineup in lineups for firms in itertools.product(*lineup))
    return [_cell(config, firms) for firms in seatings for config in markets[len(firms)]]
