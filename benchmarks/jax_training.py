"""The single-file examples' speed of training: taskset -c 0 python benchmarks/jax_training.py

All have networks of one shape, and the two IPPOs have the same hyperparameters. Only their updates are
timed, playing included: not compiling, and not the tests against the rival. A sample is one firm's step.
"""

import contextlib
import io
import runpy
import sys
from pathlib import Path
from typing import Any

import jax
from timing import Job, rates, show

EXAMPLES = Path(__file__).parents[1] / "examples"
N_UPDATES = 3


def variables_of(example: str, *arguments: str) -> dict[str, Any]:
    sys.argv[1:] = arguments
    with contextlib.redirect_stdout(io.StringIO()):
        return runpy.run_path(str(EXAMPLES / example))


def in_torch() -> Job:
    own = variables_of("ippo.py", "--steps", "1")

    def job() -> int:
        for _ in range(N_UPDATES):
            own["learn"](*own["collect"]())
        return N_UPDATES * own["MARKETS"] * own["STEPS"] * own["config"].n_firms

    return job


def in_jax(example: str) -> Job:
    own = variables_of(example, "--steps", "1")
    latest = [own[name] for name in ("learning", "playing", "key")]

    def job() -> int:
        for _ in range(N_UPDATES):
            latest[:] = jax.block_until_ready(own["update"](*latest))
        return N_UPDATES * own["n_batches"] * own["BATCH"]

    return job


if __name__ == "__main__":
    jobs = {"ippo.py": in_torch()} | {name: in_jax(name) for name in ("jax_ippo.py", "jax_ppo.py")}
    for name, rate in rates(jobs).items():
        print(f"{name}: {show(rate)} samples")
