"""The multi-agent baselines' learning curves: python scripts/baselines.py [FOLDER]

It runs each baseline with three seeds, which needs BenchMARL. Each run's output is kept in the folder, and a
run that is there already is not repeated.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from pages import DOCS, IMAGES, fill, table

from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.experiments.plotting import COLOURS, draw_curve, draw_level, new_figure

BENCHMARL = "examples/integrations/benchmarl_baselines.py"
BASELINES = {
    "Single-file IPPO": ["examples/ippo.py"],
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
    figure, panels = new_figure(1, len(BASELINES), size=(9.5, 3.2), sharex=True, sharey=True)
    rows = []
    for name, axes in zip(BASELINES, panels, strict=True):
        finals = []
        for seed, colour in zip(SEEDS, COLOURS, strict=False):
            rounds, share, reach = curve(name, seed, folder)
            band = Interval(share, share - reach, share + reach)
            draw_curve(axes, rounds / 1e6, band, color=colour, label=f"Seed {seed}")
            finals.append(f"{share[-1]:.3f} ± {reach[-1]:.3f}")
        draw_level(axes)
        axes.set(title=name, xlabel="Millions of rounds")
        rows.append((name, f"{rounds[-1] / 1e6:.1f} million", *finals))
    panels[0].set(ylabel="Share against greedy", ylim=(0, 0.6))
    panels[0].legend(frameon=False, loc="lower right")
    figure.savefig(IMAGES / "baselines.png", dpi=110)
    header = " | ".join(["Baseline", "Rounds", *(f"Seed {seed}" for seed in SEEDS)])
    fill("multi-agent.md", baselines=table(header, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/baselines"))
