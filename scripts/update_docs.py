"""Rewrite the manual's generated parts from the code. With --check, only report whether they are stale."""

import sys
from dataclasses import fields

from api_reference import reference
from pages import DOCS, filled, keywords, table

from competing_bandits_env import MarketConfig
from competing_bandits_env.market import limits
from competing_bandits_env.market.observation import ARM_FEATURES, DRIFT_FEATURES, OWN_FEATURES
from competing_bandits_env.scenarios import ALL_SCENARIOS


def shown(default: object) -> str:
    """A default as code, unless it is a description such as "all 0"."""
    return str(default) if " " in str(default) else f"`{default!r}`"


TABLES = {
    "settings": table(
        "Setting | Default | Meaning",
        ((f"`{f.name}`", shown(f.metadata["default"]), f.metadata["meaning"]) for f in fields(MarketConfig)),
    ),
    "observation": table(
        "Index | Feature | Meaning",
        [
            *((f"3a + {i}", f"`{name}`", text) for i, (name, text) in enumerate(ARM_FEATURES.items())),
            *((f"3K + {i}", f"`{name}`", text) for i, (name, text) in enumerate(OWN_FEATURES.items())),
            *(
                (f"3K + 8 + 3a + {i}", f"`{name}`", text)
                for i, (name, text) in enumerate(DRIFT_FEATURES.items())
            ),
        ],
    ),
    "scenarios": table(
        "Scenario | Gymnasium id | Rival | Settings",
        (
            (
                f"`{s.name}`",
                f"`{s.id}`",
                f"`{s.rival}`",
                keywords(
                    {**s.settings, **({} if s.observation == "private" else {"observation": s.observation})}
                ),
            )
            for s in ALL_SCENARIOS.values()
        ),
    ),
    "limits": table(
        "What | At most",
        [
            ("Arms", f"{limits.MAX_ARMS:,}"),
            ("Firms", f"{limits.MAX_FIRMS:,}"),
            ("Window", f"{limits.MAX_WINDOW:,}"),
            ("Rounds in each phase", f"{limits.MAX_ROUNDS:,}"),
            ("`externality`", f"{limits.MAX_EXTERNALITY:,}"),
            ("Games in one `simulate`", f"{limits.MAX_GAMES:,}"),
            ("Copies in a vector environment", f"{limits.MAX_ENVS:,}"),
            ("Frames in a GIF", f"{limits.MAX_FRAMES:,}"),
            (
                "A result, at 8 bytes a game for each firm and 40 more",
                f"{limits.MAX_RESULT_BYTES / 1e9:g} GB",
            ),
            ("A batch's state, or a result's trajectories", f"{limits.MAX_BYTES / 1e9:g} GB"),
        ],
    ),
}

PAGES = {"environment.md": TABLES, "api.md": {"api": reference()}}

if __name__ == "__main__":
    for page, parts in PAGES.items():
        if (text := filled(page, **parts)) == (DOCS / page).read_text(encoding="utf-8"):
            continue
        if "--check" in sys.argv:
            sys.exit(f"{page} is out of date. Run: python scripts/update_docs.py")
        (DOCS / page).write_text(text, encoding="utf-8")
        print(f"Rewrote {page}")
