"""The results of the BenchMARL baselines: python scripts/baselines.py [FOLDER]

It runs each baseline with three seeds, which needs BenchMARL. Each run's output is kept in the folder, and a
run that is there already is not repeated.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from pages import DOCS, fill, table

BENCHMARL = "examples/integrations/benchmarl_baselines.py"
BASELINES = {
    "BenchMARL IPPO": [BENCHMARL, "ippo"],
    "BenchMARL MAPPO": [BENCHMARL, "mappo"],
}
SEEDS = (0, 1, 2)
REPORT = re.compile(r"^(\d+) rounds.*: (\S+) \+- (\S+) against greedy$", re.MULTILINE)


def curve(name: str, seed: int, folder: Path) -> np.ndarray:
    """(3, evaluations): rounds played, the share against greedy, and its half-width."""
    log = folder / f"{name.lower().replace(' ', '-')}-{seed}.txt"
    if not log.exists():
        command = [sys.executable, *BASELINES[name], "--seed", str(seed)]
        log.write_bytes(subprocess.check_output(command, cwd=DOCS.parent))
    return np.array(REPORT.findall(log.read_text(encoding="utf-8")), float).T


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in BASELINES:
        ends = [curve(name, seed, folder)[:, -1] for seed in SEEDS]
        finals = (f"{share:.3f} ± {reach:.3f}" for _, share, reach in ends)
        rows.append((name, f"{ends[0][0] / 1e6:.1f} million", *finals))
    header = " | ".join(["Baseline", "Rounds", *(f"Seed {seed}" for seed in SEEDS)])
    fill("multi-agent.md", baselines=table(header, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/baselines"))
