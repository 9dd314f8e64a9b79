"""The note on an environment's spaces, which says what a network saw there and how long its actions held."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.forward import check_known
from competing_bandits_agents.rl.wrappers import market_in
from competing_bandits_env.checks import refusal
from competing_bandits_env.market.observation import Layout

Note = dict[str, Any]


def note_of(env: Any) -> Note | None:
    """That of the market within a wrapped environment."""
    markets = market_in(env)
    return None if markets is None else markets._make_spaces()[0].market


def required_note(env: Any) -> Note:
    if (note := note_of(env)) is None:
        raise refusal("env", env, "the environment that the network was trained in, within this process")
    return note


def saved_note(model: Any) -> Note | None:
    """That on a model's own spaces. Release 0.2.0 had no options and named no features, so they are added."""
    note = getattr(model.observation_space, "market", None) or getattr(model.action_space, "market", None)
    if note is None or "features" in note:
        return note
    phases = ["head_start", "warm_start", "competition"]
    features = [
        ["mean", "spread", "novelty"],
        ["reputation", "window_fill", *phases, "phase_left", "time_left", "served"],
        *[["recent_mean", "recent_spread", "staleness"]] * note["drift"],
        ["rival_reputations"],
    ]
    return {"features": features, "view": None, "stride": 0.0} | note


def options_in(note: Note) -> dict[str, Any]:
    """With a stride, a firm of a multi-agent environment chose its arm whoever had the customer."""
    every_round = bool(note["stride"]) and note["every_round"]
    return {"view": note["view"], "stride": note["stride"], "every_round": every_round}


def layout_in(note: Note) -> Layout:
    return Layout(note["n_arms"], note["n_rivals"], note["drift"], note["view"])


def input_columns(note: Note, layout: Layout) -> NDArray[np.int64]:
    """Where each of the network's inputs is in an observation of this layout."""
    positions = layout.positions()
    check_known("This network", [name for group in note["features"] for name in group], positions)
    groups = [np.column_stack([positions[name] for name in group]) for group in note["features"]]
    return np.concatenate([group.ravel() for group in groups])


def observed_size(note: Note) -> int:
    return len(input_columns(note, layout_in(note)))
