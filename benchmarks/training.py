"""Time `train` at its defaults, and the environment's part in it: python benchmarks/training.py"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from competing_bandits_agents.rl import coaching, learner, train
from competing_bandits_env import simulate
from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.experiments.suite import SUITE_SEED

seconds: Counter[str] = Counter()


def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any) -> Any:
        start = time.perf_counter()
        result = function(*args)
        seconds[name] += time.perf_counter() - start
        return result

    return wrapper


def main() -> None:
    # The environment is all that happens in a step, the coach's work included, except calls to the critic.
    coaching.Coach.step_wait = timed("step", coaching.Coach.step_wait)
    learner.Learner._value_after = timed("critic", learner.Learner._value_after)
    learner.Learner.learn_until = timed("learning", learner.Learner.learn_until)
    print("| Seed | Seconds | Environment's part of learning | Share against `greedy` |\n|---|---|---|---|")
    for seed in range(3):
        seconds.clear()
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            firm = train(folder, seed=seed, progress=False)
            total = time.perf_counter() - start
        share, interval = mean_interval(
            simulate([firm, "greedy"], 20_000, seed=SUITE_SEED).market_share[:, 0]
        )
        environment = (seconds["step"] - seconds["critic"]) / seconds["learning"]
        print(f"| {seed} | {total:.0f} | {environment:.0%} | {share:.3f} ± {interval:.3f} |", flush=True)


if __name__ == "__main__":
    main()
