"""The progress bar of a long run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from competing_bandits_env.extras import needs_extra


class Bar:
    """Without a display it does nothing."""

    def __init__(self, display: Any = None) -> None:
        self._display = display

    def advance(self, steps: int = 1) -> None:
        if self._display:
            self._display.advance(self._display.task_ids[0], steps)

    def extend(self, steps: int) -> None:
        if self._display:
            self._display.update(self._display.task_ids[0], total=self._display.tasks[0].total + steps)

    def say(self, line: str) -> None:
        if self._display:
            self._display.console.out(line, highlight=False)


@contextmanager
def progress_bar(title: str, total: int, shown: bool, done: int = 0) -> Iterator[Bar]:
    """The bar goes to standard error."""
    if not shown:
        yield Bar()
        return
    with needs_extra("studies"):
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        display.add_task(title, total=total, completed=done)
        yield Bar(display)
