"""The tidy tables that studies store."""

import csv
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.files import atomic_path
from competing_bandits_env.market.config import CHOICE_SETTINGS, SETTINGS, MarketConfig
from competing_bandits_env.usercode.functions import UserFunction

if TYPE_CHECKING:
    import pandas as pd

#: Raise this whenever the layout or meaning of a table changes.
FORMAT_VERSION = 2
# A spreadsheet reads such text as a formula, number or date. An apostrophe in front keeps it text.
_NOT_READ_AS_TEXT = re.compile(r"^([=+\-@\s\d.'])")


def mean_columns(estimates: Mapping[str, Interval]) -> dict[str, Any]:
    """For each measure, its mean and the half-width of its 95% interval."""
    columns = {}
    for name, estimate in estimates.items():
        columns[name], columns[f"{name}_ci95"] = estimate.mean, estimate.half_width
    return columns


def setting_columns(configs: Sequence[MarketConfig]) -> dict[str, list[Any]]:
    """A column for each setting, of one type throughout: a list is JSON text, and an unset number NaN."""
    columns = {name: [getattr(config, name) for config in configs] for name in SETTINGS}
    for name in ("externality", *CHOICE_SETTINGS):
        columns[name] = [np.nan if value is None else value for value in columns[name]]
    for name in ("instance", "choice", "reputation"):
        columns[name] = [setting_text(value) for value in columns[name]]
    columns["entry"] = [json.dumps(config.entry or [0] * config.n_firms) for config in configs]
    if any(isinstance(rate, tuple) for rate in columns["review_rate"]):
        columns["review_rate"] = [
            json.dumps(np.broadcast_to(rate, 2).tolist()) for rate in columns["review_rate"]
        ]
    if any(isinstance(bias, tuple) for bias in columns["externality_bias"]):
        biases = (np.full(config.n_arms, config.externality_bias) for config in configs)
        columns["externality_bias"] = [json.dumps(bias.tolist()) for bias in biases]
    return columns


def setting_text(value: Any) -> str:
    if callable(value) and not isinstance(value, UserFunction):
        return getattr(value, "__name__", type(value).__name__)
    return json.dumps(value) if isinstance(value, tuple) else str(value)


def write_table(table: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Write a table and the format version atomically: Parquet if the suffix says so, and otherwise CSV."""
    table = table.assign(format_version=FORMAT_VERSION)
    with atomic_path(path) as partial:
        if Path(path).suffix == ".parquet":
            table.to_parquet(partial, index=False)
        else:
            header = [_NOT_READ_AS_TEXT.sub(r"'\1", str(name)) for name in table.columns]
            table.replace(_NOT_READ_AS_TEXT, r"'\1", regex=True).to_csv(partial, header=header, index=False)


def read_table(path: Path, columns: Mapping[str, type]) -> list[dict[str, Any]]:
    """The rows of a CSV file from `write_table`, with these columns as these types."""

    def value(text: str, kind: type) -> Any:
        return text.removeprefix("'") if kind is str else kind(text or "nan")

    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [{n: value(row[n], kind) for n, kind in columns.items()} for row in csv.DictReader(file)]
    except (KeyError, ValueError, AttributeError, csv.Error):
        raise ValueError(f"{path} is not as it was written. Move it away, and run again.") from None
