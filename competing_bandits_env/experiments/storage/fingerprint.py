"""Hashing all that a policy named in text is made of, so that a changed policy counts as another study."""

import contextlib
import hashlib
import modulefinder
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, CompiledPolicy

_OUR_PACKAGES = ["competing_bandits_env", "competing_bandits_agents"]  # covered by the package's version


def fingerprint(
    policy: BasePolicy, name: str, options: Mapping[str, Any], markets: Iterable[MarketConfig]
) -> str:
    """A hash of the policy that `make_policy(name, **options)` gave.

    It covers the options, a compiled policy's parameters (a trained firm's weights), the file that defines
    it, the user's own modules that this file imports, and any file that the name or an option points to.
    """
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
    if source.partition(".")[0] in _OUR_PACKAGES:
        return []
    finder = modulefinder.ModuleFinder(_user_folders(), excludes=_OUR_PACKAGES)
    if source.endswith(".py"):
        finder.run_script(source)
        files = [source]
    else:
        with contextlib.suppress(ImportError):  # an installed module, whose own file must do
            finder.import_hook(source)
        files = [getattr(sys.modules.get(source), "__file__", None) or ""]
    files += [getattr(module, "__file__", None) or "" for _, module in sorted(finder.modules.items())]
    return [Path(file) for file in files if Path(file).is_file()]


def _user_folders() -> list[str]:
    """Where imports are looked for, less Python's own library and installed packages."""
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    folders = (Path(entry).absolute() for entry in sys.path)
    return [str(folder) for folder in folders if not any(map(folder.is_relative_to, installed))]
