"""Filling the parts of the manual that scripts make."""

import re
from collections.abc import Iterable
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
IMAGES = DOCS / "images"


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    lines = [" | ".join(map(str, row)) for row in rows]
    return "".join(f"| {line} |\n" for line in [header, " | ".join(["---"] * len(header.split("|"))), *lines])


def keywords(settings: dict[str, object]) -> str:
    return ", ".join(f"`{name}={value!r}`" for name, value in settings.items())


def filled(page: str, **parts: str) -> str:
    """A page's text, with each of `parts` between the marks that bear its name."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for name, part in parts.items():
        before, after = re.split(f"<!-- generated: {name} -->.*?<!-- end -->", text, flags=re.DOTALL)
        text = f"{before}<!-- generated: {name} -->\n\n{part}\n<!-- end -->{after}"
    return text


def fill(page: str, **parts: str) -> None:
    print(*parts.values(), sep="\n")
    (DOCS / page).write_text(filled(page, **parts), encoding="utf-8")
