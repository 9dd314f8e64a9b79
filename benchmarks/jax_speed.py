"""Steps a second in `scan`, beside gymnax's bandit: taskset -c 0 python benchmarks/jax_speed.py [ENVS ...]

Each step splits a key for every environment, as training loops do, takes actions that were drawn beforehand,
and resets finished games. It keeps the rewards and the latest observations.
"""

import sys
from typing import Any

import gymnax
import jax
from timing import Job, rates, show

from competing_bandits_env.envs.jax import GymnaxMarket, JaxMARLMarket

STEPS_IN_ALL = 2**21
#: A learner that acts at random would lose every customer, and its rival's whole game would be one step.
EVEN_MARKET = {"choice": "hardmax_random", "choice_epsilon": 1.0}


def scanned(env: Any, actions: Any, n_envs: int) -> Job:
    """`actions` has an axis of steps and one of environments."""

    def step(carry: Any, action: Any) -> Any:
        key, own = jax.random.split(carry[0])
        seen, state, reward, *_ = jax.vmap(env.step)(jax.random.split(own, n_envs), carry[2], action)
        return (key, seen, state), reward

    key, own = jax.random.split(jax.random.key(0))
    latest = [(key, *jax.vmap(env.reset)(jax.random.split(own, n_envs)))]
    rollout = jax.jit(lambda carry, actions: jax.lax.scan(step, carry, actions))

    def job() -> int:
        latest[0], _ = jax.block_until_ready(rollout(latest[0], actions))
        return jax.tree.leaves(actions)[0].size

    job()  # the first call changes weak types in the bandit's state, and so the second compiles again
    return job


def main(sizes: list[int]) -> None:
    for n_envs in sizes:
        shape = (2, max(STEPS_IN_ALL // n_envs, 1), n_envs)
        arms = jax.random.randint(jax.random.key(1), shape, 0, 10)
        jobs = {
            "gymnax BernoulliBandit-misc": scanned(
                gymnax.make("BernoulliBandit-misc")[0], arms[0] % 2, n_envs
            ),
            "GymnaxMarket": scanned(GymnaxMarket(["greedy"], **EVEN_MARKET), arms[0], n_envs),
            "JaxMARLMarket": scanned(JaxMARLMarket(), {"firm_0": arms[0], "firm_1": arms[1]}, n_envs),
        }
        measured = rates(jobs)
        peer = next(iter(measured.values()))
        for name, rate in measured.items():
            print(f"{n_envs:,} envs, {name}: {show(rate)}, {rate / peer:.2f}x")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1024])
