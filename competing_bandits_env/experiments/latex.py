"""Tables for papers. They need LaTeX's booktabs package."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.extras import needs_extra

if TYPE_CHECKING:
    import pandas as pd


def latex_table(rows: Mapping[str, Mapping[str, tuple[Interval, str]]], **options: Any) -> str:
    """A table from each row's and column's interval, with the style of its numbers."""
    with needs_extra("studies"):
        import pandas as pd

    cells = {
        row: {name: value.text(style, "±") for name, (value, style) in own.items()}
        for row, own in rows.items()
    }
    return text_as_latex(pd.DataFrame.from_dict(cells, "index"), **options)


def text_as_latex(table: "pd.DataFrame", *, index: bool = True, **options: Any) -> str:
    """The cells and labels are escaped. `options`, such as `caption`, are LaTeX already, and go to pandas."""
    styled = table.style.format(_symbols, escape="latex").format_index(_symbols, escape="latex")
    styled = styled.format_index(_symbols, escape="latex", axis=1)
    return (styled if index else styled.hide()).to_latex(**{"hrules": True} | options)


def _symbols(cell: Any) -> str:
    # At the start of a row, [ or * would be taken for an argument of the line break before it.
    return re.sub(r"^[\[*]", r"{\g<0>}", str(cell)).translate(_SYMBOLS)


_SYMBOLS = str.maketrans(
    {"±": r"$\pm$", "₀": "$_0$", "√": r"$\surd$", "²": "$^2$", "<": "$<$", ">": "$>$", "|": "$|$"}
)
