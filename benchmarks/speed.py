"""Time each interface beside its peer, in one run: nox -s peers -- speed

With EnvPool installed, `python benchmarks/speed.py WORD ...` times only the rows with those words.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time

import envpool
import gymnasium
import numpy as np
from pettingzoo.classic.rps import rps
from timing import (
    Job,
    own_batched,
    own_policy,
    parallel_steps,
    rates,
    show,
    simulated_rounds,
    single_steps,
    vector_rounds,
    vector_steps,
)

from competing_bandits_env import competing_bandits_v0

ID = "CompetingBandits-v0"
EVEN_MARKET = {"rivals": ["greedy"], "choice": "hardmax_random", "choice_epsilon": 1.0}
PAPER = ("thompson", "epsilon_greedy", "greedy")
CLASSIC = (*PAPER, "bayes_index", "oracle", "random")


def numpy_baseline(n_games: int = 1000, n_arms: int = 10, n_rounds: int = 500) -> int:
    """Thompson sampling without a market, over all games at once, with one `Generator.beta` call a round."""
    rng = np.random.default_rng(0)
    means, games = rng.beta(0.6, 0.6, (n_games, n_arms)), np.arange(n_games)
    a, b = np.ones((2, n_games, n_arms))
    for _ in range(n_rounds):
        arms = rng.beta(a, b).argmax(axis=1)
        rewards = rng.random(n_games) < means[games, arms]
        a[games, arms] += rewards
        b[games, arms] += ~rewards
    return n_games * n_rounds


def envpool_steps(n_envs: int, steps: int) -> Job:
    envs = envpool.make_gymnasium("CartPole-v1", num_envs=n_envs, num_threads=1, seed=0)
    envs.reset()
    actions = np.random.default_rng(0).integers(2, size=(steps, n_envs), dtype=np.int32)
    return lambda: sum(len(envs.step(each)[1]) for each in actions)


def paper_experiment() -> int:
    cells = itertools.product(PAPER, PAPER, (20, 250, 500))
    return sum(simulated_rounds([a, b], 1000, workers=2, warm_start=rounds)() for a, b, rounds in cells)


def comparisons() -> list[tuple[str, Job, str, Job]]:
    """Ours, its job, the peer and its job."""
    baseline = ("the NumPy baseline", numpy_baseline)
    samplers = ["thompson", "thompson"]
    return [
        (
            "`parallel_env().step`",
            parallel_steps(competing_bandits_v0.parallel_env(), 50_000),
            "`rps_v2.parallel_env`",
            parallel_steps(rps.parallel_env(), 3000),
        ),
        (
            "`gymnasium.make(...).step`",
            single_steps(gymnasium.make(ID, **EVEN_MARKET), 100_000),
            "`CartPole-v1`",
            single_steps(gymnasium.make("CartPole-v1"), 20_000),
        ),
        (
            "`make_vec`, 1024 envs",
            vector_steps(gymnasium.make_vec(ID, 1024, **EVEN_MARKET), 2100),
            "CartPole's native vector env",
            vector_steps(gymnasium.make_vec("CartPole-v1", 1024), 2100),
        ),
        (
            "`make_vec`, 16,384 envs, `workers=2`",
            vector_steps(gymnasium.make_vec(ID, 16_384, workers=2, **EVEN_MARKET), 100),
            "`workers=1`",
            vector_steps(gymnasium.make_vec(ID, 16_384, **EVEN_MARKET), 100),
        ),
        (
            "`make_vec`, 1024 envs",
            vector_steps(gymnasium.make_vec(ID, 1024, **EVEN_MARKET), 2100),
            "EnvPool's CartPole, one thread",
            envpool_steps(1024, 200),
        ),
        *(
            (
                f"`make_vec`, {count:,} envs",
                vector_steps(gymnasium.make_vec(ID, count, **EVEN_MARKET), 100),
                "1024 envs, over the same steps",
                vector_steps(gymnasium.make_vec(ID, 1024, **EVEN_MARKET), 100),
            )
            for count in (16_384, 100_000)
        ),
        (
            "`make_vec` with a batched rival, in rounds",
            vector_rounds(gymnasium.make_vec(ID, 1024, rivals=[own_batched]), 2100),
            "the same at `choice_epsilon=1`",
            vector_rounds(gymnasium.make_vec(ID, 1024, **EVEN_MARKET | {"rivals": [own_batched]}), 2100),
        ),
        ("`simulate`, thompson against thompson, one core", simulated_rounds(samplers, 2000), *baseline),
        (
            "`simulate`, greedy against greedy, one core",
            simulated_rounds(["greedy"] * 2, 10_000),
            *baseline,
        ),
        ("`simulate`, `ppo_heavy_tail`, one core", simulated_rounds(["ppo_heavy_tail"] * 2, 1000), *baseline),
        ("`simulate`, `generalist`, one core", simulated_rounds(["generalist"] * 2, 5000), *baseline),
        ("The paper's experiment, two cores", paper_experiment, *baseline),
        (
            "`workers=2`",
            simulated_rounds(samplers, 8000, 2),
            "`workers=1`",
            simulated_rounds(samplers, 8000),
        ),
        (
            "A plain Python policy, `workers=2`",
            simulated_rounds([own_policy] * 2, 256, 2),
            "`workers=1`",
            simulated_rounds([own_policy] * 2, 256),
        ),
    ]


def start_up_seconds() -> tuple[float, float]:
    """A new process's time to import and take one step: with an empty cache, then with the cache it left."""
    program = f"import gymnasium as g; e = g.make('competing_bandits_env:{ID}'); e.reset(); e.step(0)"
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(4):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", program], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            seconds.append(time.perf_counter() - start)
    return seconds[0], float(np.median(seconds[1:]))


def main() -> None:
    print("| Ours | Speed | Peer | Its speed | Ratio |\n|---|---|---|---|---|")
    for ours, our_job, peer, peer_job in comparisons():
        if sys.argv[1:] and not any(word in ours for word in sys.argv[1:]):
            continue
        rate = rates({"ours": our_job, "peer": peer_job})
        ratio = rate["ours"] / rate["peer"]
        print(f"| {ours} | {show(rate['ours'])} | {peer} | {show(rate['peer'])} | {ratio:.2f}x |")
    if sys.argv[1:]:
        return

    pairs = {f"{a} against {b}": [a, b] for a, b in itertools.combinations_with_replacement(CLASSIC, 2)}
    rate = rates(
        {name: simulated_rounds(firms, 500) for name, firms in pairs.items()} | {"": numpy_baseline}, 3
    )
    slowest = min(pairs, key=rate.__getitem__)
    ratio = rate[slowest] / rate[""]
    print(f"\nSlowest of {len(pairs)} pairs on one core: {slowest}, {ratio:.1f}x the baseline.")
    print(
        "Import and first step: {:.1f} s with compilation, {:.2f} s once compiled.".format(
            *start_up_seconds()
        )
    )


if __name__ == "__main__":
    main()
