"""Output folders that belong to one study, so that no study mixes with or overwrites another."""

import importlib.metadata
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from competing_bandits_env.experiments.storage.tables import FORMAT_VERSION

MANIFEST = "manifest.json"


def package_version() -> str:
    return importlib.metadata.version("competing-bandits-env")


@contextmanager
def claim_folder(path: str | os.PathLike[str], command: str, identity: Mapping[str, Any]) -> Iterator[Path]:
    """Mark a new or empty folder as this study's, or check that it already is.

    `identity` must hold everything that changes the results, as values that JSON can store. A study that
    fails before it has written anything gives the folder up, so that its corrected form can have it.
    """
    folder = Path(path)
    manifest = folder / MANIFEST
    ours = {"format_version": FORMAT_VERSION, "package_version": package_version(), "command": command}
    text = json.dumps(ours | dict(identity), indent=1)
    if folder.exists() and not folder.is_dir():
        raise _taken(folder, "is a file, but the results need a folder")
    is_new = not manifest.exists()
    if is_new:
        folder.mkdir(parents=True, exist_ok=True)
        if _visible_names(folder):
            raise _taken(folder, "holds files that this command did not write")
        _create(manifest, text)
    try:
        theirs = dict(json.loads(manifest.read_bytes()))
    except (ValueError, TypeError):
        raise _taken(folder, f"has a {MANIFEST} that cannot be read") from None
    if theirs.get("command") != command:
        raise _taken(folder, "holds the results of another command")
    if changed := _differences(json.loads(text), theirs):
        raise _taken(folder, f"holds the results of another study, which differs in: {', '.join(changed)}")
    try:
        yield folder
    except BaseException:
        if is_new and _visible_names(folder) == [MANIFEST]:
            manifest.unlink()
        raise


def _visible_names(folder: Path) -> list[str]:
    return [entry.name for entry in folder.iterdir() if not entry.name.startswith(".")]


def _create(manifest: Path, text: str) -> None:
    # Exclusive, so that of two studies that start together only one gets the folder.
    file = manifest.open("x", encoding="utf-8")
    try:
        with file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        manifest.unlink()
        raise


def _differences(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    changed = []
    for key in ours | theirs:
        mine, other = ours.get(key), theirs.get(key)
        if isinstance(mine, dict) and isinstance(other, dict):
            changed += [f"{key}.{inner}" for inner in _differences(mine, other)]
        elif mine != other:
            changed.append(key)
    return changed


def _taken(folder: Path, reason: str) -> ValueError:
    return ValueError(f"{folder} {reason}. Nothing was changed. Choose another folder with --out.")
