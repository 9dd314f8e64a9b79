"""One part of the report."""

from dataclasses import dataclass, field

import pandas as pd

from competing_bandits_env.experiments.plotting import Figure


@dataclass
class Section:
    """What one table or figure contributes.

    Attributes:
        title: Its heading.
        text: Its paragraphs.
        data: The numbers behind it, for the CSV file.
        figure: Its picture.
        shown: Tables of text for the page, by caption. A row with an entry under "Note" is highlighted.
        folded: Whether a long report hides it until it is clicked.
    """

    title: str
    text: list[str]
    data: pd.DataFrame
    figure: Figure | None = None
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)
    folded: bool = False
