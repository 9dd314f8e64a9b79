"""Naming the install command when a feature's optional dependencies are missing."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of packages that come with `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This feature needs {error.name}, which comes with the {extra!r} extra. Install it with: "
            f'pip install "competing-bandits-env[{extra}]" (in a clone: pip install ".[{extra}]")',
            name=error.name,
        ) from error
