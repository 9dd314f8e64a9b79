"""The single files that commands write. A command replaces only a file that it wrote itself."""

import mmap
import os
from collections.abc import Callable
from pathlib import Path


def signature(command: str) -> str:
    """What a command puts in a picture's metadata, to know the picture again."""
    return f"Written by the {command} command of competing-bandits-env"


def check_picture(path: Path, command: str) -> None:
    def is_signed(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            return contents.find(signature(command).encode()) >= 0

    check_output(path, is_signed)


def check_output(path: Path, is_own: Callable[[Path], bool]) -> None:
    """Refuse a path that cannot be written, or that holds something which would be lost."""
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_own(path))):
        raise ValueError(
            f"{path} exists, and is not marked as this command's own. Nothing was changed. Remove it, or "
            "choose another name with --out."
        )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise ValueError(f"Cannot write {path}, because {folder} is not a folder that can be written to.")
