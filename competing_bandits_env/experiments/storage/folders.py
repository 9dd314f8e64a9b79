"""Output folders that belong to one run, so that no run mixes with or overwrites another."""

import importlib.metadata
import json
import os
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from competing_bandits_env.experiments.storage import migrations
from competing_bandits_env.files import write_text

MANIFEST = "manifest.json"
#: Raise this whenever the layout or meaning of a manifest or a sweep's cells changes.
FORMAT_VERSION = 3
_ABOUT = ("format_version", "package_version", "command")


class OtherRunError(ValueError):
    """The folder holds a run that differs from this one."""


def package_version() -> str:
    return importlib.metadata.version("competing-bandits-env")


@contextmanager
def claim_folder(
    path: str | os.PathLike[str],
    command: str,
    identity: Mapping[str, Any],
    replay: Callable[[], list[str]] = list,
    subject: Any = None,
    described: Mapping[str, Any] | None = None,
) -> Iterator[Path]:
    """Hold a folder that is new, empty or this very run's. No other process can have it meanwhile.

    A run that fails before it has written anything gives the folder up, so that its corrected form can have
    it.

    Args:
        identity: All that can be stated of what decides the results, as values that JSON can store.
        replay: Plays again a little of what the folder holds, and names what differs.
        subject: What `migrations.comparable` needs for a folder in an earlier format.
        described: The run that the folder's own files describe, if it has no manifest.
    """
    folder, manifest = Path(path), Path(path, MANIFEST)
    about = dict(zip(_ABOUT, (FORMAT_VERSION, package_version(), command), strict=True))
    _stored_run(folder, command, described)  # before the lock, which must not be left in a user's own folder
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        theirs = _stored_run(folder, command, described)
        if theirs is not None:
            _check_same_run(folder, command, dict(identity), theirs, replay, subject)
        is_old = theirs is not None and theirs["format_version"] < FORMAT_VERSION
        if theirs is not None and is_old:
            migrations.keep_files(folder, theirs["format_version"])
        if theirs is None or is_old:
            write_text(json.dumps(about | dict(identity), indent=1), manifest)
        try:
            yield folder
        except BaseException as error:
            if _visible(folder) == [manifest]:
                manifest.unlink()
            elif is_old and isinstance(error, OtherRunError):  # from a run inside it, so it is not ours
                write_text(json.dumps(theirs, indent=1), manifest)
            raise


def _check_same_run(
    folder: Path,
    command: str,
    ours: dict[str, Any],
    stored: dict[str, Any],
    replay: Callable[[], list[str]],
    subject: Any,
) -> None:
    theirs = {key: value for key, value in stored.items() if key not in _ABOUT}
    if stored["format_version"] < FORMAT_VERSION:
        ours, theirs = migrations.comparable(ours, theirs, stored["format_version"], subject)
    if changed := _differences(ours, theirs) or replay():
        other = "run" if command == "train" else "study"
        reason = f"holds the results of another {other}, which differs in: {', '.join(changed)}"
        raise _taken(folder, reason, OtherRunError)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system lets go of this lock if the process is killed."""
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise _taken(folder, "is in use by a run that has not finished") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file
                (folder / ".lock").unlink()


def _stored_run(folder: Path, command: str, described: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The folder's manifest, or None if it is free."""
    if folder.exists() and not folder.is_dir():
        raise _taken(folder, "is a file, but the results need a folder")
    if not (folder / MANIFEST).exists():
        if described is not None:
            return {"format_version": 1, **described}
        if folder.exists() and _visible(folder):
            raise _taken(folder, "holds files that this command did not write")
        return None
    try:
        theirs = dict(json.loads((folder / MANIFEST).read_bytes()))
        is_later = theirs["format_version"] > FORMAT_VERSION
    except (ValueError, TypeError, KeyError):
        raise _taken(folder, f"has a {MANIFEST} that cannot be read") from None
    if is_later:
        raise _taken(folder, f"is in the format of a later release, {theirs.get('package_version')}")
    if theirs.get("command") != command:
        raise _taken(folder, "holds the results of another command")
    return theirs


def _visible(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.name.startswith(".")]


def _differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """The names of what differs between a run and a stored one."""
    ours, changed = json.loads(json.dumps(ours)), []
    for key in {**ours, **theirs}:
        mine, other = ours.get(key), theirs.get(key)
        if isinstance(mine, dict) and isinstance(other, dict):
            changed += [f"{key}.{inner}" for inner in _differences(mine, other)]
        elif mine != other:
            is_hash = any(isinstance(v, dict) or (isinstance(v, str) and len(v) == 64) for v in (mine, other))
            then, now = ("the default" if v is None else reprlib.repr(v) for v in (other, mine))
            changed.append(key if is_hash else f"{key} (was {then}, now {now})")
    return changed


def _taken(folder: Path, reason: str, kind: type[ValueError] = ValueError) -> ValueError:
    return kind(f"{folder} {reason}. Nothing was changed. Choose another folder with --out.")
