"""The progress bar of a long study."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from competing_bandits_env.extras import needs_extra


@contextmanager
def progress_bar(title: str, total: int, shown: bool, done: int = 0) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` steps. The bar goes to standard error."""
    if not shown:
        yield lambda: None
        return
    with needs_extra("studies"):
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, completed=done)
        yield lambda: bar.advance(task)
