"""Describing a market to the compiled loop."""

import math
from typing import Any

import numpy as np

from competing_bandits_env.market import beliefs, drift, externality, observation, sharing, trace
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.instances import INSTANCES
from competing_bandits_env.market.layout import Lengths, RecordLayout
from competing_bandits_env.market.rules import KEEPS
from competing_bandits_env.market.state import GameState


def describe_rules(
    config: MarketConfig, layout: RecordLayout, lengths: Lengths, trace_every: int
) -> dict[str, Any]:
    """The fields of a market's `Rules`, less its strategies.

    Args:
        layout: That of the batch.
        lengths: How much of each array this market uses.
        trace_every: The rounds between the points of a trajectory, or 0 for none.
    """
    return {
        **_numbers(config),
        **_addresses(config, bool(lengths["observation"]), trace_every),
        **_arrays(config),
        **layout.spans(GameState, lengths | {"firms": config.n_firms * layout.firm_size}),
        "firm_size": layout.firm_size,
        "trace_every": trace_every,
    }


def _numbers(config: MarketConfig) -> dict[str, float]:
    named = INSTANCES.get(config.instance) if isinstance(config.instance, str) else None
    return {
        "n_arms": config.n_arms,
        "n_firms": config.n_firms,
        "window": config.window,
        "window_length": min(config.window, config.n_rounds),
        "horizon": config.horizon,
        "head_start": config.head_start,
        "competition_start": config.head_start + config.warm_start,
        "n_rounds": config.n_rounds,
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
    }


def _addresses(config: MarketConfig, observed: bool, trace_every: int) -> dict[str, int]:
    """Only the rules that a market uses are ever compiled."""
    has_tastes = config.externality is not None
    hooks = {
        "observe_drift": config.drift and observed and observation.observe_drift,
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
        "listed_means": config.instance if isinstance(config.instance, tuple) else (),
        "review_chances": () if config.review_rate == 1 else np.broadcast_to(config.review_rate, 2),
        "bias": () if config.externality is None else np.full(config.n_arms, config.externality_bias),
        "entry": config.entry or [0] * config.n_firms,
        "stay_chances": beliefs.stay_chances(config.drift) if config.drift else (),
        "choice_params": config.choice_rule.parameters(config),
        "review_params": config.reputation_rule.parameters(config),
    }
