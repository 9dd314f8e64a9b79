"""Reading the folders of earlier formats. A run in a new folder calls nothing here.

Formats 1 and 2 knew code by hashes that can no longer be worked out. So all else in their manifests is
compared, and a replay decides whether each policy, rule and instance is still the same.
"""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from competing_bandits_env.experiments.storage.replay import OUTCOMES, agree, covering
from competing_bandits_env.market.config import MarketConfig

Run = dict[str, Any]
#: A sweep's cells, each as its market and its firms' labels.
Cells = Sequence[tuple[MarketConfig, list[str]]]

_SETTINGS_1 = (
    *("n_firms", "n_arms", "instance", "horizon", "warm_start", "window", "choice", "choice_epsilon"),
    *("choice_temperature", "head_start", "incumbent", "incumbent_keeps", "externality", "externality_bias"),
    "externality_scope",
)
_CODE = "code"  # stands for any hash


def keep_files(folder: Path, version: int) -> None:
    """Copy what the run may write again. A sweep's cells are never written again."""
    files = [file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")]
    (folder / f"version-{version}").mkdir(exist_ok=True)
    for file in files:
        shutil.copy2(file, folder / f"version-{version}")


def comparable(ours: Run, theirs: Run, version: int, subject: Any) -> tuple[Run, Run]:
    """What can be compared of this run and a stored one.

    `subject` is the cells of a sweep, or else the run's market. Any other run has none.
    """
    # PPO had other hyperparameters then. Its actor goes on under today's.
    ours, theirs = ({key: value for key, value in run.items() if key != "ppo"} for run in (ours, theirs))
    if version == 1:
        _align_format_1(ours, theirs, subject)
    elif "cells" in ours:
        ours["cells"] = _hash_of_cells_2(subject, theirs["settings"])
    elif "rows" in ours and ours["max_games"] is None:  # it held the default of its day
        theirs["max_games"] = None
    return _without_hashes(ours), _without_hashes(theirs)


def _without_hashes(run: Run) -> Run:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            values = list(map(plain, value))
            return [v for at, v in enumerate(values) if v != _CODE or _CODE not in values[:at]]
        return _CODE if isinstance(value, dict) or (isinstance(value, str) and len(value) == 64) else value

    tables = {key: run[key] for key in ("policies", "rivals", "settings") if isinstance(run.get(key), dict)}
    run = run | {key: {name: plain(v) for name, v in table.items()} for key, table in tables.items()}
    return run | ({"start": plain(run["start"])} if "start" in run else {})


def _align_format_1(ours: Run, theirs: Run, subject: Any) -> None:
    if "cells" in ours:
        described = [_settings_1(config) for config in dict.fromkeys(config for config, _ in subject)]
        ours["settings"] = {name: list(dict.fromkeys(d[name] for d in described)) for name in _SETTINGS_1}
        ours["cells"] = _hash_of_cells_1(subject)
        theirs["policies"] = dict.fromkeys(theirs["policies"], _CODE)
    elif "rows" in ours:  # a tournament, whose verdicts were reached in another way
        ours["settings"] = _settings_1(subject)
        for key in ("policies", "max_games", "tolerance", "complexity", "simplest_first"):
            ours[key] = theirs[key] = None
    elif "rivals" in ours:  # a training run, which only its checkpoint described
        labels = [key.partition(":")[2] for key in ours["rivals"]]
        ours |= {"settings": _settings_1(subject), "rivals": labels}
        theirs |= {"method": "ppo", "weights": [1.0] * len(theirs["rivals"])}


def _settings_1(config: MarketConfig) -> dict[str, Any]:
    """The settings that format 1 had, and any later one that is not at its default."""
    values = {name: getattr(config, name) for name in _SETTINGS_1} | config.changed()
    return {name: getattr(v, "__qualname__", "callable") if callable(v) else v for name, v in values.items()}


def _hash_of_cells_1(cells: Cells) -> str:
    texts = {
        config: ", ".join(f"{name}={value!r}" for name, value in _settings_1(config).items())
        for config in dict.fromkeys(config for config, _ in cells)
    }
    written = "".join(f"(MarketConfig({texts[config]}), {labels!r})" for config, labels in cells)
    return hashlib.sha256(written.encode()).hexdigest()


def _hash_of_cells_2(cells: Cells, stored_settings: Mapping[str, list[Any]]) -> str:
    """It took in the hashes of the user's rules and instances, which the manifest lists in order of use."""
    unused = {name: (v for v in values if isinstance(v, dict)) for name, values in stored_settings.items()}
    hashes: dict[Any, Any] = {}

    def stored_form(name: str, value: Any) -> Any:
        if not callable(value):
            return value
        if (key := (name, _code_key(value))) not in hashes:
            hashes[key] = next(unused.get(name, iter(())), None)
        return hashes[key]

    texts = {
        config: json.dumps(
            {name: stored_form(name, v) for name, v in config.changed().items()}, sort_keys=True
        )
        for config in dict.fromkeys(config for config, _ in cells)
    }
    written = "".join(json.dumps([texts[config], labels]) for config, labels in cells)
    return hashlib.sha256(written.encode()).hexdigest()


def _code_key(code: Any) -> tuple[int, str]:
    """Each market wraps an undecorated rule anew."""
    return id(getattr(code, "function", code)), repr(code)


def cells_to_replay(cells: Cells, indices: Sequence[int]) -> list[int]:
    """These cells may hold only means, so are replayed whole: one for each policy, rule and instance."""

    def parts(index: int) -> list[Any]:
        config, labels = cells[index]
        return [*labels, *(_code_key(value) for value in config.to_dict().values() if callable(value))]

    return list(covering(sorted(indices, key=lambda index: -cells[index][0].n_rounds), parts))


def cells_agree(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    return all(agree(ours[name], theirs[name]) for name in OUTCOMES)


def with_variances(cell: dict[str, Any], n_games: int) -> dict[str, Any]:
    """Format 1 held the half-width of a normal interval."""
    widths = {name.removesuffix("_ci95"): v for name, v in cell.items() if name.endswith("_ci95")}
    z = NormalDist().inv_cdf(0.975)
    return cell | {f"{name}_variance": np.nan_to_num(v / z) ** 2 * n_games for name, v in widths.items()}


def payoffs_agree(seatings: Sequence[Sequence[float]], stored: Sequence[float]) -> bool:
    """A tournament in format 1 played each line-up in just one of its seatings."""
    return any(agree(means, stored) for means in seatings)
