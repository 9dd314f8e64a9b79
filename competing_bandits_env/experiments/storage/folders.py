"""Output folders that belong to one run, so that no run mixes with or overwrites another."""

import importlib.metadata
import json
import os
import reprlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from competing_bandits_env.experiments.storage.fingerprint import FILES
from competing_bandits_env.experiments.storage.tables import FORMAT_VERSION
from competing_bandits_env.files import write_text

MANIFEST = "manifest.json"
#: From the manifest of a folder in format 1, what its run differs in. See version_1.py.
OldCheck = Callable[[dict[str, Any]], list[str]]
_ABOUT = ("format_version", "package_version", "command")


def package_version() -> str:
    return importlib.metadata.version("competing-bandits-env")


@contextmanager
def claim_folder(
    path: str | os.PathLike[str],
    command: str,
    identity: Mapping[str, Any],
    check_old: OldCheck | None = None,
    old_sign: str = MANIFEST,
) -> Iterator[Path]:
    """Hold a folder that is new, empty or this very run's. No other process can have it meanwhile.

    A run that fails before it has written anything gives the folder up, so that its corrected form can have
    it.

    Args:
        identity: Everything that decides the results, as values that JSON can store.
        check_old: For a command that had folders in format 1. Such a folder's files are kept in `version-1`.
        old_sign: The file that shows a folder in that format to be this command's.
    """
    folder, manifest = Path(path), Path(path, MANIFEST)
    about = dict(zip(_ABOUT, (FORMAT_VERSION, package_version(), command), strict=True))
    _stored_run(folder, command, old_sign)  # before the lock, which must not be left in a user's own folder
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        theirs = _stored_run(folder, command, old_sign)
        is_old = theirs is not None and theirs["format_version"] == 1
        if theirs is not None:
            run = {key: value for key, value in theirs.items() if key not in _ABOUT}
            if changed := check_old(run) if is_old and check_old else differences(identity, run):
                other = "run" if command == "train" else "study"
                raise _taken(
                    folder, f"holds the results of another {other}, which differs in: {', '.join(changed)}"
                )
        if is_old and manifest.exists():
            (folder / "version-1").mkdir(exist_ok=True)
            for file in filter(Path.is_file, _visible(folder)):
                shutil.copy2(file, folder / "version-1")
        if theirs is None or is_old:
            write_text(json.dumps(about | dict(identity), indent=1), manifest)
        try:
            yield folder
        except BaseException:
            if _visible(folder) == [manifest]:
                manifest.unlink()
            raise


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


def _stored_run(folder: Path, command: str, old_sign: str) -> dict[str, Any] | None:
    """The folder's manifest, or None if it is free."""
    if folder.exists() and not folder.is_dir():
        raise _taken(folder, "is a file, but the results need a folder")
    if not (folder / MANIFEST).exists():
        if (folder / old_sign).exists():
            return {"format_version": 1}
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


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """The names of what differs between a run and a stored one."""
    ours, changed = json.loads(json.dumps(ours)), []
    for key in {**ours, **theirs}:
        mine, other = ours.get(key), theirs.get(key)
        if isinstance(mine, dict) and isinstance(other, dict):
            if key == FILES:  # one that has appeared since was no input then, and may be a policy's own log
                mine = {name: mine.get(name) for name in other}
            changed += [f"{key}.{inner}" for inner in differences(mine, other)]
        elif mine != other:
            is_hash = any(isinstance(v, dict) or (isinstance(v, str) and len(v) == 64) for v in (mine, other))
            then, now = ("the default" if v is None else reprlib.repr(v) for v in (other, mine))
            changed.append(key if is_hash else f"{key} (was {then}, now {now})")
    return changed


def _taken(folder: Path, reason: str) -> ValueError:
    return ValueError(f"{folder} {reason}. Nothing was changed. Choose another folder with --out.")
