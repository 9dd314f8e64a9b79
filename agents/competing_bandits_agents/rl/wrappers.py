"""What may stand between the market and a network in training."""

from typing import Any

import gymnasium
from gymnasium import vector, wrappers

ADVICE = "Train without it, or wrap the model in a @batched policy that does the same to firms.observation."
CHANGING = (
    *(gymnasium.ObservationWrapper, gymnasium.ActionWrapper, wrappers.FrameStackObservation),
    *(vector.VectorObservationWrapper, vector.VectorActionWrapper),
)
_HARMLESS = (wrappers.FlattenObservation, wrappers.vector.FlattenObservation)
_INNER = ("markets", "envs", "venv", "env", "base_env", "_env", "_envs")


def layers(env: Any) -> list[Any]:
    """An environment and all that it wraps, outermost first. Of many copies, the first is followed."""
    found = []
    while env is not None:
        found.append(env)
        own = vars(env) | vars(env).get("_modules", {})
        inner = next((own[name] for name in _INNER if own.get(name) is not None), None)
        env = inner[0] if isinstance(inner, list) else inner
    return found


def lacking(name: str, advice: str = ADVICE) -> ValueError:
    return ValueError(f"This model's environment has {name}, which a firm would lack. {advice}")


def check_wrappers(env: Any, *changing: type) -> None:
    for layer in layers(env):
        if isinstance(layer, (*CHANGING, *changing)) and not isinstance(layer, _HARMLESS):
            raise lacking(type(layer).__name__)
