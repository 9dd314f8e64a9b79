"""An environment's arguments as JSON, so that its Gymnasium spec can be saved and made again."""

import base64
import dataclasses
import enum
import os
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from competing_bandits_env.checks import is_list
from competing_bandits_env.envs.ranges import spelled_out
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy
from competing_bandits_env.policy.pools import Pool
from competing_bandits_env.usercode.origins import is_ours
from competing_bandits_env.usercode.pickling import Portable

_PICKLED, _RANGE = "pickled", "range"


def arguments_to_json(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no tuples, so each of `ranges` must say whether it is an interval."""
    if arguments.get("ranges"):
        arguments = {**arguments, "ranges": spelled_out(from_json(arguments["ranges"]))}
    return to_json(arguments)


def to_json(value: Any) -> Any:
    """Names and numbers where those describe a value. A user's own object can only be pickled."""
    if isinstance(value, range):
        return {_RANGE: [value.start, value.stop, value.step]}
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, MarketConfig):
        return to_json(value.changed())
    if isinstance(value, Pool):
        return to_json(list(zip(value, value.weights, strict=True)))
    if isinstance(value, Mapping) and not all(isinstance(key, str) for key in value):
        return to_json(list(value.items()))  # a pool's weights
    if isinstance(value, Mapping):
        return {name: to_json(item) for name, item in value.items()}
    if is_list(value):
        return [to_json(item) for item in value]
    if isinstance(value, BasePolicy) and dataclasses.is_dataclass(value) and is_ours(type(value).__module__):
        return to_json({"policy": value.names[0], "label": value.label, **value.changed_options()})
    try:
        return {_PICKLED: base64.b64encode(pickle.dumps(Portable(value))).decode()}
    except (TypeError, pickle.PicklingError):  # it still plays, and `spec.to_json` will name it
        return value


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {_PICKLED}:
            return pickle.loads(base64.b64decode(value[_PICKLED]))
        if value.keys() == {_RANGE}:
            return range(*value[_RANGE])
        return {name: from_json(item) for name, item in value.items()}
    return [from_json(item) for item in value] if isinstance(value, list) else value
