"""Describing a run as folders in format 1 did, to tell whether such a folder holds it.

The hashes take in the `parameters` of the policies that release 0.1.0 had, so those must keep their order.
"""

import contextlib
import hashlib
import modulefinder
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, CompiledPolicy
from competing_bandits_env.usercode.origins import OUR_PACKAGES, is_ours, user_folders

_SETTINGS = (
    *("n_firms", "n_arms", "instance", "horizon", "warm_start", "window", "choice", "choice_epsilon"),
    *("choice_temperature", "head_start", "incumbent", "incumbent_keeps", "externality", "externality_bias"),
    "externality_scope",
)


def settings(config: MarketConfig) -> dict[str, Any]:
    """The settings that the format had, and any later one that is not at its default."""
    values = {name: getattr(config, name) for name in _SETTINGS} | config.changed()
    return {name: getattr(v, "__qualname__", "callable") if callable(v) else v for name, v in values.items()}


def cells(markets: Sequence[MarketConfig], labels: Sequence[list[str]]) -> dict[str, Any]:
    """A sweep's settings, and the hash of its cells."""
    digest, described = hashlib.sha256(), {config: settings(config) for config in markets}
    for config, lineup in zip(markets, labels, strict=True):
        written = ", ".join(f"{name}={value!r}" for name, value in described[config].items())
        digest.update(f"(MarketConfig({written}), {lineup!r})".encode())
    values = {name: list(dict.fromkeys(each[name] for each in described.values())) for name in _SETTINGS}
    return {"settings": values, "cells": digest.hexdigest()}


def fingerprint(
    policy: BasePolicy, name: Any, options: Mapping[str, Any], markets: Iterable[MarketConfig]
) -> str:
    """The hash of the policy that `make_policy(name, **options)` gave."""
    if not isinstance(name, str):
        return ""
    digest = hashlib.sha256(repr((name, sorted(options.items()))).encode())
    if isinstance(policy, CompiledPolicy):
        for config in markets:
            digest.update(np.array(policy.parameters(config), np.float64).tobytes())
    for path in [*_named_files(name, options), *_source_files(policy, name)]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _named_files(name: str, options: Mapping[str, Any]) -> list[Path]:
    quoted = [text for _, text in re.findall(r"""(["'])(.+?)\1""", f"{name} {list(options.values())}")]
    saved_firm = [name] if name.endswith(".safetensors") else []
    # Path.is_file would raise on text that is too long to be a path.
    return [Path(text) for text in saved_firm + quoted if os.path.isfile(text)]  # noqa: PTH113


def _source_files(policy: BasePolicy, name: str) -> list[Path]:
    import_path = re.fullmatch(r"(.+?):\w+(\(.*\))?", name, re.DOTALL)
    source = import_path[1] if import_path else type(policy).__module__
    if is_ours(source):
        return []
    folders = [Path(source).resolve().parent, *user_folders()]
    finder = modulefinder.ModuleFinder(list(map(str, folders)), excludes=OUR_PACKAGES)
    if source.endswith(".py"):
        with contextlib.suppress(AttributeError):  # a folder with no __init__.py, which the format never held
            finder.run_script(source)
        files = [source]
    else:
        with contextlib.suppress(ImportError, AttributeError):  # an installed module, whose own file must do
            finder.import_hook(source)
        files = [getattr(finder.modules.get(source) or sys.modules.get(source), "__file__", None) or ""]
    files += [getattr(module, "__file__", None) or "" for _, module in sorted(finder.modules.items())]
    return [Path(file) for file in files if Path(file).is_file()]
