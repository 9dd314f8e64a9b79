"""Describing markets to the compiled loop."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from competing_bandits_env.market import beliefs, drift, externality, observation, sharing, trace
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.instances import INSTANCES
from competing_bandits_env.market.rules import KEEPS
from competing_bandits_env.market.state import Rules
from competing_bandits_env.native.table import Table, element_of


class Markets:
    """A table of `Rules`, with a row for each config. It holds addresses, so it is never copied.

    Args:
        observed: Whether any firm looks at its observation.
        trace_every: For each config, the rounds between the points of a trajectory, or 0 for none.
    """

    def __init__(self, configs: Sequence[MarketConfig], observed: bool, trace_every: Sequence[int]) -> None:
        self.table = Table(Rules, len(configs))
        self._arrays: dict[Any, Any] = {}
        for row, config, every in zip(self.table.rows, configs, trace_every, strict=True):
            for name, value in (_numbers(config) | _addresses(config, observed, every)).items():
                row[name] = value
            row["trace_every"] = every
            for name, values in _arrays(config).items():
                row[name] = self.span(values, element_of(Rules, name))

    def span(self, values: ArrayLike, dtype: Any = np.float64) -> tuple[int, int]:
        """The address and length of a lasting copy of some numbers. Equal ones share it."""
        array = np.array(values, dtype).ravel()
        array = self._arrays.setdefault((array.dtype, array.tobytes()), array)
        return array.ctypes.data, len(array)


def _numbers(config: MarketConfig) -> dict[str, float]:
    named = INSTANCES.get(config.instance) if isinstance(config.instance, str) else None
    return {
        "n_arms": config.n_arms,
        "window": config.window,
        "horizon": config.horizon,
        "head_start": config.head_start,
        "competition_start": config.head_start + config.warm_start,
        "n_rounds": config.n_rounds,
        "private_size": observation.observation_size(config),
        "draw_mean": named.draw_mean.address if named else 0,
        "needle": named.needle if named else 0.0,
        "redraws_from_start": not named or bool(named.needle),
        "incumbent": config.incumbent,
        "incumbent_keeps": KEEPS.index(config.incumbent_keeps),
        "externality": config.externality or 0.0,
        "n_tastes": externality.count_tastes(config),
        "first_reputation": config.reputation_rule.initial,
        "loyalty": config.loyalty,
        "data_sharing": config.data_sharing,
        "log_stay": math.log1p(-config.drift) if config.drift < 1 else -math.inf,
        "choice_memory": config.choice_rule.memory_size(config),
        "review_memory": config.reputation_rule.memory_size(config),
    }


def _addresses(config: MarketConfig, observed: bool, trace_every: int) -> dict[str, int]:
    """Only the rules that a market uses are ever compiled."""
    has_tastes = config.externality is not None
    hooks = {
        "observe": observed and (observation.observe_with_drift if config.drift else observation.observe),
        "open_tastes": has_tastes and externality.open_tastes,
        "likes": has_tastes and externality.likes,
        "spread_word": has_tastes and externality.spread_word,
        "share": config.data_sharing and sharing.share,
        "redraw": config.drift and drift.redraw,
        "believe": config.drift and observed and beliefs.believe,
        "trace": trace_every and trace.trace,
    }
    addresses = {name: getattr(kernel, "address", 0) for name, kernel in hooks.items()}
    addresses["choose"] = config.choice_rule.address()
    addresses["review"] = 0 if config.reputation == "window" else config.reputation_rule.address()
    extras = (
        any(addresses[name] for name in ("likes", "share", "believe", "review")) or config.review_rate != 1
    )
    return addresses | {"has_extras": extras}


def _arrays(config: MarketConfig) -> dict[str, Any]:
    return {
        "means": config.instance if isinstance(config.instance, tuple) else (),
        "review_chances": () if config.review_rate == 1 else np.broadcast_to(config.review_rate, 2),
        "bias": () if config.externality is None else np.full(config.n_arms, config.externality_bias),
        "entry": config.entry or [0] * config.n_firms,
        "stay_chances": beliefs.stay_chances(config.drift) if config.drift else (),
        "choice_params": config.choice_rule.parameters(config),
        "review_params": config.reputation_rule.parameters(config),
    }
