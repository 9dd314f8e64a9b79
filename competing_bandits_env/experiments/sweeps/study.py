"""A study: a list of cells, each a market and the policies that play in it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from competing_bandits_env.experiments.storage.replay import sample_size, users_code
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy
from competing_bandits_env.policy.fingerprint import describe_market, describe_policies


@dataclass(frozen=True)
class Cell:
    """`options` has the value of each policy option that the grid varies, under `label.option`."""

    config: MarketConfig
    firms: tuple[BasePolicy, ...]
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return [firm.label for firm in self.firms]

    @property
    def users_code(self) -> list[str]:
        return users_code(self.firms, self.config)


class Sizes(NamedTuple):
    n_games: int
    seed: int
    per_game: bool
    details: bool

    def described(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "details" or value}

    def sample(self, config: MarketConfig) -> "Sizes":
        """For playing only a cell's first games."""
        return Sizes(min(self.n_games, sample_size(config)), self.seed, per_game=True, details=False)


@dataclass(frozen=True)
class Study:
    """Its cells, in order. No two of its policies have one label."""

    cells: list[Cell]
    sizes: Sizes

    def seatings(self) -> list[tuple[MarketConfig, list[str]]]:
        return [(cell.config, cell.labels) for cell in self.cells]

    def appearances(self) -> dict[str, tuple[BasePolicy, dict[MarketConfig, None]]]:
        """Each label's policy, and the markets that it plays."""
        found: dict[str, tuple[BasePolicy, dict[MarketConfig, None]]] = {}
        for cell in self.cells:
            for firm in cell.firms:
                found.setdefault(firm.label, (firm, {}))[1][cell.config] = None
        return found

    def identity(self) -> dict[str, Any]:
        """All that can be stated of it. Each setting's values are listed, so that a refusal can name it."""
        markets = {config: describe_market(config) for config in {cell.config: 0 for cell in self.cells}}
        texts = {config: json.dumps(described, sort_keys=True) for config, described in markets.items()}
        digest = hashlib.sha256()
        for cell in self.cells:
            digest.update(json.dumps([texts[cell.config], cell.labels]).encode())
        settings: dict[str, dict[str, Any]] = {}
        for name, value in (item for described in markets.values() for item in described.items()):
            settings.setdefault(name, {})[repr(value)] = value
        return self.sizes.described() | {
            "policies": describe_policies(policy for policy, _ in self.appearances().values()),
            "settings": {name: list(values.values()) for name, values in settings.items()},
            "cells": digest.hexdigest(),
        }
