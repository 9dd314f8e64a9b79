"""Memory, growth with size, and the delay after Ctrl-C: python benchmarks/scaling.py (Linux)."""

import signal
import subprocess
import sys
import tempfile
import time

MEASURE = """
import resource, time
from competing_bandits_env import simulate
simulate(["thompson", "greedy"], 100)
before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
simulate(["thompson", "greedy"], {}, horizon={})
print(time.perf_counter() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024)
"""
LONG_COMMANDS = (
    "play thompson thompson --n-games 1e6",
    "play ppo_heavy_tail thompson --n-games 2 --horizon 1e9 --n-arms 1000",
    "tournament thompson greedy --n-games 1e6",
    "benchmark ppo_uniform --n-games 1e5",
    "reproduce",
    "train",
)


def seconds_to_stop(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "competing_bandits_env.cli", *command.split()]
        process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(10)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        if process.wait() != 130:
            raise RuntimeError(f"{command!r} ended with status {process.returncode}")
        return time.perf_counter() - start


def main() -> None:
    print("| Games | Horizon | Seconds | MB beyond the import |\n|---|---|---|---|")
    for n_games, horizon in [(10**5, 2000), (10**6, 2000), (10**4, 20_000), (10**4, 200_000)]:
        output = subprocess.check_output([sys.executable, "-c", MEASURE.format(n_games, horizon)])
        print("| {:,} | {:,} | {:.1f} | {:.0f} |".format(n_games, horizon, *map(float, output.split())))
    print("\n| Command | Seconds from Ctrl-C to exit |\n|---|---|")
    for command in LONG_COMMANDS:
        print(f"| `{command}` | {seconds_to_stop(command):.2f} |")


if __name__ == "__main__":
    main()
