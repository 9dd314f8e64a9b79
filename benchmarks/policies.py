"""Each standard policy in a duopoly, beside the same rule with no market: nox -s peers -- policies

The peers are NumPy over 1,000 games at once, and SMPyBandits, which plays one game at a time.
"""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from timing import Job, rates, show, simulated_rounds

from competing_bandits_env import MarketConfig, make_policy

N_ARMS, N_ROUNDS = 10, 2020
rng = np.random.default_rng(0)
#: (successes, failures, the round from 1) -> each arm's index, for all games
Index = Callable[[Any, Any, int], Any]


def numpy_games(index: Index, decay: float = 1.0, n_games: int = 1000) -> Job:
    def job() -> int:
        means, games = rng.beta(0.6, 0.6, (n_games, N_ARMS)), np.arange(n_games)
        counts = np.zeros((2, n_games, N_ARMS))
        for t in range(1, N_ROUNDS + 1):
            arms = index(*counts, t).argmax(axis=1)
            counts[(rng.random(n_games) >= means[games, arms]).astype(int), games, arms] += 1
            if decay != 1:
                counts *= decay
        return n_games * N_ROUNDS

    return job


def first_past_a_draw(weights: Any) -> Any:
    totals = weights.cumsum(axis=1)
    return totals > rng.random((len(weights), 1)) * totals[:, -1:]


def gittins() -> Index:
    """Only the look-up is timed. It uses our table, and the bare mean beyond it."""
    _, _, _, last_row, *bonuses = make_policy("gittins").parameters(MarketConfig())
    table = np.array([*bonuses, 0.0])

    def index(wins: Any, losses: Any, t: int) -> Any:
        pulls = wins + losses
        cells = np.where(pulls <= last_row, pulls * (pulls + 1) / 2 + wins, -1).astype(int)
        return (wins + 1) / (pulls + 2) + table[cells]

    return index


def kl_ucb(wins: Any, losses: Any, t: int) -> Any:
    """Bisection to 0.001."""
    pulls = np.maximum(wins + losses, 1e-9)
    mean, room = wins / pulls, np.log(t) / pulls
    low, entropy = mean, scipy.special.entr(mean) + scipy.special.entr(1 - mean)
    for halving in range(1, 11):
        q = np.clip(low + (1 - mean) / 2**halving, 1e-12, 1 - 1e-12)
        low = np.where(-mean * np.log(q) - (1 - mean) * np.log1p(-q) - entropy <= room, q, low)
    return low


def optimistic(wins: Any, losses: Any, t: int) -> Any:
    weight = wins + losses + 2
    mean = (wins + 1) / weight
    return mean + np.sqrt(mean * (1 - mean) / (weight + 1))


def numpy_exp3(n_games: int = 1000, gamma: float = 0.1) -> int:
    means, games = rng.beta(0.6, 0.6, (n_games, N_ARMS)), np.arange(n_games)
    weights = np.ones((n_games, N_ARMS))
    for _ in range(N_ROUNDS):
        chances = (1 - gamma) * weights / weights.sum(axis=1, keepdims=True) + gamma / N_ARMS
        arms = first_past_a_draw(chances).argmax(axis=1)
        rewards = rng.random(n_games) < means[games, arms]
        weights[games, arms] *= np.exp(gamma * rewards / (chances[games, arms] * N_ARMS))
    return n_games * N_ROUNDS


def library_games(name: str, **options: Any) -> Job:
    scipy.special.btdtri = scipy.special.betaincinv  # the name that SMPyBandits knows
    with contextlib.redirect_stdout(io.StringIO()):
        from SMPyBandits import Policies

    def job() -> int:
        policy, means = getattr(Policies, name)(N_ARMS, **options), rng.beta(0.6, 0.6, N_ARMS)
        policy.startGame()
        for draw in rng.random(N_ROUNDS).tolist():
            arm = policy.choice()
            policy.getReward(arm, float(draw < means[arm]))
        return N_ROUNDS

    return job


def main() -> None:
    peers = {
        "gittins": (numpy_games(gittins()), None),
        "kl_ucb": (numpy_games(kl_ucb, n_games=300), library_games("klUCB")),
        "bayes_ucb": (
            numpy_games(lambda s, f, t: scipy.special.betaincinv(s + 1, f + 1, 1 - 1 / t), n_games=50),
            library_games("BayesUCB"),
        ),
        "boltzmann": (
            numpy_games(lambda s, f, t: first_past_a_draw(np.exp((s + 1) / (s + f + 2) / 0.05))),
            library_games("Softmax", temperature=0.05),
        ),
        "exp3": (numpy_exp3, library_games("Exp3", gamma=0.1)),
        "discounted_index": (numpy_games(optimistic, 0.97), None),
        "discounted_thompson": (
            numpy_games(lambda s, f, t: rng.beta(s + 1, f + 1), 0.97, 300),
            library_games("DiscountedThompson", gamma=0.97),
        ),
    }
    print("| Policy | Rounds | Times NumPy | Times SMPyBandits |\n|---|---|---|---|")
    for name, (arrays, library) in peers.items():
        jobs = {"ours": simulated_rounds([name, name], 1000), "numpy": arrays}
        rate = rates(jobs | ({"library": library} if library else {}), 3)
        over_library = f"{rate['ours'] / rate['library']:.0f}" if library else ""
        print(f"| `{name}` | {show(rate['ours'])} | {rate['ours'] / rate['numpy']:.1f} | {over_library} |")


if __name__ == "__main__":
    main()
