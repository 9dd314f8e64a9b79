"""Timing helpers that the benchmarks share."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

import numpy as np

from competing_bandits_env import batched, simulate
from competing_bandits_env.market.observation import layout_of

#: A piece of work. It returns how many units (steps or rounds) it did.
Job = Callable[[], int]


def rates(jobs: Mapping[str, Job], repeats: int = 5) -> dict[str, float]:
    """Median units a second. The jobs take turns after a warm-up, so that noise falls on all alike."""
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            samples[name].append(job() / (time.perf_counter() - start))
    return {name: median(values[1:]) for name, values in samples.items()}


def show(rate: float) -> str:
    for size, unit in ((1e6, "M"), (1e3, "k")):
        if rate >= size:
            return f"{rate / size:.3g} {unit}/s"
    return f"{rate:.3g}/s"


def parallel_steps(env: Any, steps: int) -> Job:
    env.reset(seed=0)
    actions = [{agent: int(env.action_space(agent).sample()) for agent in env.agents} for _ in range(100)]

    def job() -> int:
        for step in range(steps):
            env.step(actions[step % 100])
            if not env.agents:
                env.reset()
        return steps

    return job


def single_steps(env: Any, steps: int) -> Job:
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()

    def job() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return job


def vector_steps(envs: Any, steps: int) -> Job:
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(min(steps, 64))]

    def job() -> int:
        for step in range(steps):
            envs.step(actions[step % 64])
        return steps * envs.num_envs

    return job


def vector_rounds(envs: Any, steps: int) -> Job:
    """All firms' rounds, with a greedy learner. A step lasts until that learner next has a customer."""
    means = layout_of(envs.unwrapped.config).positions()["mean"]
    latest = list(envs.reset(seed=0))

    def job() -> int:
        (observations, infos), rounds = latest, 0
        for _ in range(steps):
            before = infos["round"]
            observations, *_, infos = envs.step(observations[:, means].argmax(axis=1))
            rounds += (infos["round"] - before).clip(0).sum()
        latest[:] = observations, infos
        return int(rounds)

    return job


def own_policy(firm: Any) -> Any:
    return ((firm.successes + 1) / (firm.pulls + 2)).argmax()


@batched
def own_batched(firms: Any) -> Any:
    return ((firms.successes + 1) / (firms.pulls + 2)).argmax(axis=1)


def simulated_rounds(firms: list[Any], n_games: int, workers: int = 1, **settings: Any) -> Job:
    """A warm-start round counts once, although every firm serves a customer in it."""
    return lambda: n_games * simulate(firms, n_games, workers=workers, **settings).config.n_rounds
