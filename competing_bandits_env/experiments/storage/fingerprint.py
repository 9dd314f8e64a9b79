"""Hashing all that a policy, a rule or an instance is made of, so that a changed one makes another run."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy
from competing_bandits_env.usercode.reach import Reach

FILES = "files"


def fingerprint(subject: Any, out: Path) -> dict[str, Any]:
    """A hash of the code and data that will play, and one of each file or folder that they name.

    It is taken from the objects and not from their source, so it cannot describe other code than plays.
    """
    reach, files = Reach(subject), {}
    for text, may_be_folder in reach.texts.items():
        # Path's own tests would raise on text that is too long to be a path.
        if os.path.isfile(text) or (may_be_folder and os.path.isdir(text)):  # noqa: PTH112, PTH113
            path = Path(text).resolve()
            holds_the_run = Path.cwd().is_relative_to(path) or out.resolve().is_relative_to(path)
            if not (holds_the_run or path.is_relative_to(out.resolve())):
                name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
                files[name.as_posix()] = hash_path(path)
    return {"code": reach.digest, FILES: files}


def hash_path(path: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        parts = file.relative_to(path).parts
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
            with file.open("rb") as stream:
                digest.update(repr(parts).encode() + hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def describe_policies(policies: Iterable[BasePolicy], out: Path) -> dict[str, Any]:
    return {policy.label: fingerprint(policy, out) for policy in policies}


def describe_market(config: MarketConfig, out: Path) -> dict[str, Any]:
    """The settings that are not at their default, so that one which a later release adds changes nothing."""
    return {
        name: fingerprint(value, out) if callable(value) else value
        for name, value in config.changed().items()
    }
