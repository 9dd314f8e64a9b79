"""Naming the install command when a feature's optional dependencies are missing."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_install(command: str) -> Iterator[None]:
    """Wrap the imports of packages that `command` installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"This feature needs {error.name}. Install it with: {command}"
        raise MissingExtraError(message, name=error.name) from error


def needs_extra(extra: str) -> AbstractContextManager[None]:
    """Wrap the imports of packages that come with `extra`."""
    return needs_install(
        f'pip install "competing-bandits-env[{extra}]" (in a clone: pip install ".[{extra}]")'
    )
