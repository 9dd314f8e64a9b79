"""`normalize=`: how the market's observations became a network's inputs in training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.adapters.copying import copy_with_variables
from competing_bandits_agents.rl.wrappers import action_wrappers, layers, unknown_wrappers
from competing_bandits_env.checks import refusal

HOW_TO_SAY = (
    "Say what the network saw: normalize=False for the market's own observations, "
    "normalize=VecNormalize.load(path, env) for SB3's scaling, or normalize=function, from an array of "
    "shape (firms, features) to the network's inputs."
)


def is_scaler(value: Any) -> bool:
    """Whether it is a `VecNormalize`, without importing SB3."""
    return any(kind.__name__ == "VecNormalize" for kind in type(value).__mro__)


def scalers_in(env: Any) -> list[Any]:
    return [layer for layer in layers(env) if is_scaler(layer) and layer.norm_obs]


def preprocessing(env: Any, normalize: Any) -> Any:
    """A function, a `VecNormalize` that scales observations, or False, for a network that learns in `env`.

    A function or False is the user's word for all of the wrappers. A `VecNormalize` speaks only for itself.
    """
    if not (normalize is None or normalize is False or is_scaler(normalize) or callable(normalize)):
        raise refusal("normalize", normalize, "False, a VecNormalize or a function of the observations")
    stacks = [env, normalize.venv] if is_scaler(normalize) else [env]
    if changing := [name for each in stacks for name in action_wrappers(each)]:
        raise ValueError(
            f"This network's environment has {changing[0]}, which changes actions, but a firm pulls the arm "
            "that its network names. Train without it, or write a @batched policy that does the same."
        )
    if normalize is False or callable(normalize):
        return normalize
    unknown = dict.fromkeys(name for each in stacks for name in unknown_wrappers(each))
    if unknown or any(len(scalers_in(each)) > 1 for each in stacks):
        raise ValueError(
            f"This network's environment has {', '.join(unknown) or 'two VecNormalize wrappers'}, which may "
            "change what it saw or did. If actions passed unchanged, say what it saw: normalize=False for "
            "the market's own observations, or normalize=function, from an array of shape (firms, features) "
            "to its inputs."
        )
    if normalize is not None:
        return normalize.norm_obs and normalize
    if env is None:
        raise ValueError(f"This model has no environment to show what it was trained behind. {HOW_TO_SAY}")
    return next(iter(scalers_in(env)), False)


def check_scaling(env: Any, normalize: Any) -> None:
    """For a network that has been trained in `env`, refuse a `normalize` that cannot be the true one."""
    if normalize is False and scalers_in(env):
        raise ValueError("This network's environment scales its observations, so leave normalize out.")
    if is_scaler(normalize) and normalize.obs_rms.count < 1:
        raise ValueError(
            "This VecNormalize is a new one, with no statistics. Pass the one from training: "
            "normalize=VecNormalize.load(path, env)."
        )


def preprocess(normalize: Any, observations: NDArray[np.float32]) -> NDArray[Any]:
    if normalize is False:
        return observations
    function = normalize.normalize_obs if is_scaler(normalize) else normalize
    return np.ascontiguousarray(function(observations.copy()))


def checked_copy(normalize: Any, size: int) -> Any:
    """A copy, with all that it refers to. Only this is tried out, so that no running statistics move."""
    try:
        copy = copy_with_variables(normalize)
    except Exception as error:
        raise ValueError(
            f"normalize cannot be copied: {error}. Let it refer to the statistics, not the environment."
        ) from error
    seen = _sample(size)
    try:
        inputs = preprocess(copy, seen)
        repeats = np.array_equal(inputs, preprocess(copy, seen), equal_nan=True)
        alone = np.concatenate([preprocess(copy, row[None]) for row in seen])
    except Exception as error:
        raise ValueError(f"normalize must take a NumPy array of shape (firms, {size}): {error!r}") from error
    if not repeats:
        raise ValueError(
            "normalize gives other inputs each time for the same observations. If it updates running "
            "statistics, freeze them first."
        )
    if inputs.shape != alone.shape or not np.allclose(inputs, alone, atol=1e-5, equal_nan=True):
        raise ValueError("normalize gets a row for each firm, and must treat each row by itself.")
    return copy


def made_of(normalize: Any, size: int) -> Any:
    """A function counts by what it gives, which shows the statistics that it refers to."""
    if is_scaler(normalize):
        return [normalize.obs_rms.mean, normalize.obs_rms.var, normalize.clip_obs, normalize.epsilon]
    return None if normalize is False else preprocess(normalize, _sample(size))


def _sample(size: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).random((11, size), np.float32)
