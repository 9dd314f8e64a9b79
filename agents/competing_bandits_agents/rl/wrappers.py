"""What stands between the market and a network in training, and which of it is known to change nothing.

No wrapper is ever run here, so looking at one cannot disturb it.
"""

import re
from typing import Any

from gymnasium import ActionWrapper
from gymnasium.vector import VectorActionWrapper

from competing_bandits_env.envs.base import MarketEnvBase

#: The classes that pass observations and actions on as they are, by package.
_HARMLESS = {
    "gymnasium": {
        *("Wrapper", "RewardWrapper", "VectorWrapper", "VectorRewardWrapper", "SyncVectorEnv", "Autoreset"),
        *("TimeLimit", "PassiveEnvChecker", "OrderEnforcing", "RecordEpisodeStatistics", "DictInfoToList"),
        *("RenderCollection", "RecordVideo", "HumanRendering", "ArrayConversion", "FlattenObservation"),
        *("NormalizeReward", "TransformReward", "ClipReward"),
    },
    "pettingzoo": {
        *("BaseWrapper", "BaseParallelWrapper", "aec_to_parallel_wrapper", "parallel_to_aec_wrapper"),
        *("OrderEnforcingWrapper", "AssertOutOfBoundsWrapper", "CaptureStdoutWrapper"),
        *("RecordVideo", "RecordVideoParallel", "ClipRewardV1", "ClipRewardParallelV1"),
    },
    "stable_baselines3": {
        *("DummyVecEnv", "SubprocVecEnv", "Monitor", "VecMonitor", "VecCheckNan", "VecVideoRecorder"),
        "VecNormalize",  # a firm applies its scaling
    },
    "gymnax": {"LogWrapper", "FlattenObservationWrapper", "LegacyStepAPIWrapper"},
    "jaxmarl": {"LogWrapper"},
    "supersuit": {"SB3VecEnvWrapper", "ConcatVecEnv", "MarkovVectorEnv", "aec_reward_lambda"},
    "torchrl": {"TransformedEnv", "SerialEnv", "GymWrapper", "PettingZooWrapper", "GymEnv", "PettingZooEnv"},
}
_HARMLESS_TRANSFORMS = {"InitTracker", "TensorDictPrimer", "StepCounter", "TrajCounter", "DoubleToFloat"}
_OURS = ("competing_bandits_env", "competing_bandits_agents")
_FREE_TO_OVERRIDE = {"reward", "rewards", "render", "close"}
_INNER = ("markets", "envs", "venv", "env", "base_env", "_env", "_envs", "vec_envs", "par_env", "aec_env")


def layers(env: Any) -> list[Any]:
    """An environment and all that it wraps in this process, outermost first."""
    return [] if env is None else [env, *(layer for inner in _inside(env) for layer in layers(inner))]


def market_in(env: Any) -> MarketEnvBase | None:
    return next((layer for layer in layers(env) if isinstance(layer, MarketEnvBase)), None)


def unknown_wrappers(env: Any) -> list[str]:
    """The names of those that may change observations or actions."""
    names = []
    for layer in layers(env):
        if not _is_harmless(layer):
            names.append(type(layer).__name__)
        elif not (_inside(layer) or isinstance(layer, MarketEnvBase)):
            names += _unknown_beyond(layer)
        names += [type(each).__name__ for each in _transforms(layer) if not _is_harmless_transform(each)]
    return list(dict.fromkeys(names))


def action_wrappers(env: Any) -> list[str]:
    """The names of those that say that they change actions."""
    found = [layer for layer in layers(env) if isinstance(layer, ActionWrapper | VectorActionWrapper)]
    transforms = (each for layer in layers(env) for each in _transforms(layer))
    found += [each for each in transforms if "action" in _keys(each, "in_keys_inv", "out_keys_inv")]
    return [type(each).__name__ for each in found]


def _parts(layer: Any) -> dict[str, Any]:
    """Its own attributes. `getattr` would ask the environment within, too."""
    own = getattr(layer, "__dict__", {})
    return {**own, **own.get("_modules", {})}


def _inside(layer: Any) -> list[Any]:
    parts = _parts(layer)
    inner: Any = next((parts[name] for name in _INNER if parts.get(name) is not None), [])
    return inner if isinstance(inner, list) else [inner]


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_harmless(layer: Any) -> bool:
    """Whether it is of a listed class, or of a subclass that replaces none of the methods that matter."""
    kinds = type(layer).__mro__
    listed = list(filter(_is_listed, kinds))
    added = [kind for kind in kinds if not any(kind in each.__mro__ for each in listed)]
    names = [name for kind in added for name in vars(kind) if not name.startswith("__")]
    names += [name for name in _parts(layer) if not name.startswith("_")]  # as after `env.step = ...`
    replaced = {name for name in names if any(callable(getattr(each, name, None)) for each in listed)}
    return bool(listed) and replaced <= _FREE_TO_OVERRIDE and _parts(layer).get("frame_skip", 1) == 1


def _is_listed(kind: type) -> bool:
    return _package(kind) in _OURS or kind.__name__ in _HARMLESS.get(_package(kind), ())


def _unknown_beyond(layer: Any) -> list[str]:
    """For a wrapper whose environment is not here. SB3's other processes can still name their wrappers."""
    if type(layer).__name__ != "SubprocVecEnv" or layer.closed or layer.waiting:
        return [f"whatever {type(layer).__name__} held"]
    names = re.findall(r"<(\w+)(?=<| instance>)", " ".join(layer.env_method("__str__")))
    harmless = {"MarketEnv", *_HARMLESS["gymnasium"], *_HARMLESS["stable_baselines3"]}
    return [name for name in names if name not in harmless] if names else [type(layer).__name__]


def _transforms(layer: Any) -> list[Any]:
    """Those of a TorchRL environment."""
    transform = _parts(layer).get("_transform")
    return [] if transform is None else _members(transform)


def _members(transform: Any) -> list[Any]:
    is_group = type(transform).__name__ == "Compose"
    return [member for each in transform for member in _members(each)] if is_group else [transform]


def _keys(transform: Any, *kinds: str) -> set[str]:
    keys = (key for kind in kinds for key in getattr(transform, kind, None) or ())
    return {key if isinstance(key, str) else key[-1] for key in keys}


def _is_harmless_transform(transform: Any) -> bool:
    """Whether it is TorchRL's own, and is listed or says that it works on other keys, such as the reward."""
    keys = _keys(transform, "in_keys", "out_keys", "in_keys_inv", "out_keys_inv")
    elsewhere = bool(_keys(transform, "in_keys")) and not keys & {"observation", "action"}
    return _package(type(transform)) == "torchrl" and (
        elsewhere or type(transform).__name__ in _HARMLESS_TRANSFORMS
    )
