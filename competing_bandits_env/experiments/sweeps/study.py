"""A study: a grid of markets and the policies that play in each. All of it is checked as it is read."""

import contextlib
import hashlib
import itertools
import json
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from competing_bandits_env.checks import MAX_SEED, check_count, check_names, is_list, odd_characters, refusal
from competing_bandits_env.experiments.arguments import distinct_labels
from competing_bandits_env.experiments.storage import version_1
from competing_bandits_env.experiments.storage.fingerprint import describe_market, describe_policies
from competing_bandits_env.files import read_text
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import CHOICE_SETTINGS, SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.policy import BasePolicy, CompiledPolicy, make_policy
from competing_bandits_env.policy.base import check_policy

FORMAT_VERSION = 1  # of study files
MAX_CELLS = 100_000
_KEYS = ("policies", "lineups", "n_games", "seed", "per_game", "settings", "grid", "format_version")
_ROW_BYTES = 400  # of the finished table

StudyLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Cell:
    """One market, and a policy for each of its firms."""

    config: MarketConfig
    firms: tuple[BasePolicy, ...]


@dataclass(frozen=True)
class Study:
    """A study's cells, in order.

    Attributes:
        folder: Where its paths count from.
        entries: Each policy once, with the name and options that it was written with.
    """

    cells: list[Cell]
    n_games: int
    seed: int
    per_game: bool
    folder: Path
    entries: list[tuple[BasePolicy, Any, dict[str, Any]]]

    def identity(self, out: Path) -> dict[str, Any]:
        """All that decides the results. Each setting's values are listed, so that a refusal can name it."""
        markets = {
            config: describe_market(config, out) for config in {cell.config: None for cell in self.cells}
        }
        texts = {config: json.dumps(described, sort_keys=True) for config, described in markets.items()}
        digest = hashlib.sha256()
        for cell in self.cells:
            digest.update(json.dumps([texts[cell.config], [firm.label for firm in cell.firms]]).encode())
        settings: dict[str, dict[str, Any]] = {}
        for name, value in (item for described in markets.values() for item in described.items()):
            settings.setdefault(name, {})[repr(value)] = value
        return self._sizes() | {
            "policies": describe_policies((policy for policy, _, _ in self.entries), out),
            "settings": {name: list(values.values()) for name, values in settings.items()},
            "cells": digest.hexdigest(),
        }

    def old_identity(self) -> dict[str, Any]:
        """The same, as a folder in format 1 holds it."""
        markets = _markets_played(self.cells)
        policies = {
            p.label: version_1.fingerprint(p, name, options, markets[p.label])
            for p, name, options in self.entries
        }
        labels = [[firm.label for firm in cell.firms] for cell in self.cells]
        return (
            self._sizes()
            | {"policies": policies}
            | version_1.cells([cell.config for cell in self.cells], labels)
        )

    def _sizes(self) -> dict[str, Any]:
        return {"n_games": self.n_games, "seed": self.seed, "per_game": self.per_game}


def load_study(study: StudyLike) -> Study:
    """Read a TOML file, whose paths count from its own folder, or a dictionary with the same keys."""
    if isinstance(study, Mapping):
        return _build(study)
    if not isinstance(study, str | os.PathLike):
        raise refusal("study", study, "the path of a TOML file, or a dictionary")
    with _blaming(str(study)):
        keys = _parse(read_text(study))
        with contextlib.chdir(Path(study).parent):
            return _build(keys)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.strip().rpartition("\n")[2]
        raise ValueError(f"{error}:\n    {line.strip()}{odd_characters(line)}") from None


@contextlib.contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _build(keys: Mapping[str, Any]) -> Study:
    for name in keys.keys() & set(SETTINGS):
        raise ValueError(f"{name} is a market setting, so it belongs under [settings] or [grid].")
    check_names("key", keys, _KEYS)
    if keys.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise refusal("format_version", keys["format_version"], f"{FORMAT_VERSION} for this release")
    n_games = check_count("n_games", keys.get("n_games", 1000), 1, limits.MAX_GAMES)
    seed = check_count("seed", keys.get("seed", 0), 0, MAX_SEED)
    per_game = keys.get("per_game", False)
    if not isinstance(per_game, bool):
        raise refusal("per_game", per_game, "true or false")
    points = _grid_points(_settings_table(keys, "settings"), _settings_table(keys, "grid"))
    if ("policies" in keys) == ("lineups" in keys):
        raise ValueError('Give either policies or lineups, such as policies = ["thompson", "greedy"].')
    roster = _Roster()
    if "policies" in keys:
        cells = _all_seatings(roster.add_all("policies", keys["policies"]), points)
    else:
        lineups = _filled_list("lineups", keys["lineups"])
        cells = _listed_seatings(
            [roster.add_all(f"lineups[{i}]", firms) for i, firms in enumerate(lineups)], points
        )
    if per_game:
        n_rows = n_games * sum(len(cell.firms) for cell in cells)
        limits.check_size(
            f"With per_game, {n_rows:,} rows", n_rows * _ROW_BYTES, "Lower n_games, or split the study."
        )
    entries = list(roster.entries.values())
    _check_policies([policy for policy, _, _ in entries], cells)
    return Study(cells, n_games, seed, per_game, Path.cwd(), entries)


def _filled_list(key: str, value: Any) -> list[Any]:
    if not is_list(value) or not 1 <= len(value) <= MAX_CELLS:
        raise refusal(key, value, f"a list of 1 to {MAX_CELLS:,} items")
    return list(value)


def _check_cell_count(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"The grid and policies make more than {MAX_CELLS:,} cells. Split the study.")


def _settings_table(keys: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    table = keys.get(name, {})
    if not isinstance(table, Mapping):
        raise refusal(name, table, f"a table, headed [{name}]")
    for key in table.keys() & set(_KEYS):
        raise ValueError(f"{key} is not a market setting, so it belongs at the top, above [{name}].")
    with _blaming(f"[{name}]"):
        check_names("setting", table, SETTINGS)
    return table


def _grid_points(settings: Mapping[str, Any], grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The settings at each point of the grid."""
    for name in settings.keys() & grid.keys():
        raise ValueError(f"{name} is under both [settings] and [grid]. Keep one.")
    axes = [_filled_list(f"grid.{name}", values) for name, values in grid.items()]
    _check_cell_count(math.prod(map(len, axes)))
    points = [{**settings, **dict(zip(grid, values, strict=True))} for values in itertools.product(*axes)]
    for name, (rule, _) in CHOICE_SETTINGS.items():
        # If no cell has that choice rule the setting stays, and MarketConfig reports the mistake.
        if any(point.get("choice") == rule for point in points):
            points = [point if point.get("choice") == rule else point | {name: None} for point in points]
    for point in points:
        if callable(point.get("instance")):
            raise refusal(
                "instance", point["instance"], "a name or a list of means, which a study can record"
            )
        if isinstance(point.get("externality"), str) and point["externality"].lower() == "none":
            point["externality"] = None  # TOML has no null
    return points


def _markets(points: list[dict[str, Any]], n_firms: int | None) -> list[MarketConfig]:
    return list(dict.fromkeys(resolve_config(None, point, n_firms) for point in points))


def _all_seatings(policies: tuple[BasePolicy, ...], points: list[dict[str, Any]]) -> list[Cell]:
    distinct_labels(policies)
    _check_cell_count(len(policies) * len(points))
    markets = _markets(points, None)
    _check_cell_count(sum(len(policies) ** config.n_firms for config in markets))
    return [
        Cell(config, firms)
        for config in markets
        for firms in itertools.product(policies, repeat=config.n_firms)
    ]


def _listed_seatings(lineups: list[tuple[BasePolicy, ...]], points: list[dict[str, Any]]) -> list[Cell]:
    _check_cell_count(len(lineups) * len(points))
    markets = {n_firms: _markets(points, n_firms) for n_firms in set(map(len, lineups))}
    return [Cell(config, firms) for firms in lineups for config in markets[len(firms)]]


def _markets_played(cells: list[Cell]) -> dict[str, dict[MarketConfig, None]]:
    markets: dict[str, dict[MarketConfig, None]] = {}
    for cell in cells:
        for firm in cell.firms:
            markets.setdefault(firm.label, {})[cell.config] = None
    return markets


def _check_policies(policies: list[BasePolicy], cells: list[Cell]) -> None:
    markets = _markets_played(cells)
    for label, policy in zip(distinct_labels(policies), policies, strict=True):
        with _blaming(f"policy {label!r}"):
            for config in markets[label]:
                check_policy(policy, config)
            if isinstance(policy, CompiledPolicy):
                policy.machine_code()


class _Roster:
    """The study's policies. Each is built once, however often it is named."""

    def __init__(self) -> None:
        self.entries: dict[str, tuple[BasePolicy, str, dict[str, Any]]] = {}

    def add_all(self, key: str, entries: Any) -> tuple[BasePolicy, ...]:
        return tuple(self._add(f"{key}[{i}]", entry) for i, entry in enumerate(_filled_list(key, entries)))

    def _add(self, key: str, entry: Any) -> BasePolicy:
        options = dict(entry) if isinstance(entry, Mapping) else {"policy": entry}
        name = options.pop("policy", None)
        if not isinstance(name, str | os.PathLike):
            allowed = 'a name, an import path such as "file.py:name", or {policy = "greedy", ties = "first"}'
            raise refusal(key, entry, allowed)
        name = os.fspath(name).strip()
        known_as = repr((name, options))
        if known_as not in self.entries:
            with _blaming(key):
                self.entries[known_as] = make_policy(name, **options), name, options
        return self.entries[known_as][0]
