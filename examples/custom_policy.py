"""A policy of your own: in plain Python, then compiled."""

import numpy as np

from competing_bandits_env import compiled, simulate


def cautious(firm):
    """Be optimistic about untried arms only while the reputation is too low to be worth protecting."""
    optimism = 2.0 if firm.reputation < 0.7 else 1.0
    return np.argmax((firm.successes + optimism) / (firm.pulls + optimism + 1))


if __name__ == "__main__":
    print(simulate([cautious, "greedy"], n_games=100, seed=0))
    # The same function through Numba plays the same games, many times faster.
    print(simulate([compiled(cautious), "greedy"], n_games=10_000, seed=0))
