"""Versioned safetensors files: arrays, and a JSON record of what they are. Nothing is pickled."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from competing_bandits_env.files import atomic_path

# Version 2 added the learned index, and version 3 a firm's options. Earlier versions read as they are.
FORMAT_VERSION = 3
OPTIONS = "plays_with"  # their key in the record
_KEY = "competing_bandits"

Arrays = dict[str, NDArray[Any]]


def write(
    path: str | os.PathLike[str],
    kind: str,
    arrays: Arrays,
    record: Mapping[str, Any],
    options: Mapping[str, Any] | None = None,
) -> None:
    """`options` are those of the firm that the arrays hold. Only they need a release that reads version 3."""
    needs = {"format_version": FORMAT_VERSION, OPTIONS: options} if options else {"format_version": 2}
    text = json.dumps({**record, "kind": kind, **needs})
    contents = safetensors.numpy.save(
        {name: np.array(a, order="C") for name, a in arrays.items()}, {_KEY: text}
    )
    with atomic_path(path) as partial:
        partial.write_bytes(contents)


def read(path: str | os.PathLike[str], kind: str) -> tuple[Arrays, dict[str, Any]]:
    if not Path(path).is_file():
        raise ValueError(f"There is no saved {kind} at {path}.")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as file:
            record = json.loads((file.metadata() or {})[_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        found, version = record.pop("kind"), record.pop("format_version")
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged, or is not a {kind} saved by this package: {error}") from None
    if found != kind:
        raise ValueError(f"{path} holds a {found}, not a {kind}.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format version {version}; this release reads up to version {FORMAT_VERSION}. "
            "Upgrade competing-bandits-env."
        )
    return arrays, record
