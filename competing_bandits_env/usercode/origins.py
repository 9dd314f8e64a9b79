"""Telling a user's own code from installed libraries."""

import functools
import site
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

OUR_PACKAGES = ("competing_bandits_env", "competing_bandits_agents")
_SITES = [Path(folder).resolve() for folder in (site.getusersitepackages(), *site.getsitepackages())]
_INSTALLED = [Path(sysconfig.get_path("stdlib")).resolve(), *_SITES]


@functools.cache
def is_installed(path: str) -> bool:
    return any(map(Path(path).resolve().is_relative_to, _INSTALLED))


def is_ours(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in OUR_PACKAGES


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Whether a module, given by its variables, is the user's own."""
    name = namespace.get("__name__") or ""
    if is_ours(name):
        return False
    if place := namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None):
        return name == "__main__" or not is_installed(place)
    # It has no file: it is built in, part of a library's extension, or typed at a prompt.
    package = name.partition(".")[0]
    if package != name and package in sys.modules:
        return is_users(vars(sys.modules[package]))
    return package not in sys.stdlib_module_names


def is_defined_by_user(kind: Any) -> bool:
    module = sys.modules.get(kind.__module__)
    return not is_ours(kind.__module__) and (module is None or is_users(vars(module)))


@functools.cache
def _editable_folders() -> set[Path]:
    lines = (
        line for folder in _SITES for file in folder.glob("*.pth") for line in file.read_bytes().splitlines()
    )
    return {Path(line.decode(errors="replace")) for line in lines}


def user_folders() -> list[Path]:
    """Where imports are looked for, less Python's own library and installed packages, editable or not."""
    folders = (Path(entry).resolve() for entry in sys.path)
    return [
        f for f in folders if not is_installed(str(f)) and (f == Path.cwd() or f not in _editable_folders())
    ]
