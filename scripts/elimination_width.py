"""Choose the default width of balanced_elimination: python scripts/elimination_width.py

Each width plays the same games in every market. Its score in a market is its mean regret against the oracle,
divided by the best width's there. The default is the width with the lowest geometric mean of those ratios.
"""

import itertools

import pandas as pd
from scipy.stats import gmean

from competing_bandits_env import MarketConfig, make_policy, simulate

WIDTHS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4)
MEANS = ((0.5, 0.3), (0.9, 0.8), (0.2, 0.1), (0.8, 0.5, 0.2), (0.7, 0.5, 0.5, 0.5, 0.5))
ALPHAS = (0.0, 0.5, 1.0, 2.0)
GAMES_BY_HORIZON = {3_000: 500, 30_000: 300, 100_000: 150}
SEED = 1  # not the report's, so that the report tests the choice on other games


def regrets(means: tuple[float, ...], alpha: float, horizon: int) -> dict[float, float]:
    config = MarketConfig(n_firms=1, warm_start=0, instance=means, externality=alpha, horizon=horizon)
    n_games = GAMES_BY_HORIZON[horizon]
    policies = {width: make_policy("balanced_elimination", width=width) for width in WIDTHS}
    return {
        width: simulate([policy], n_games, seed=SEED, config=config).regret.mean()
        for width, policy in policies.items()
    }


def main() -> None:
    markets = list(itertools.product(MEANS, ALPHAS, GAMES_BY_HORIZON))
    index = pd.MultiIndex.from_tuples(markets, names=["means", "alpha", "horizon"])
    regret = pd.DataFrame([regrets(*market) for market in markets], index)
    ratio = regret.div(regret.min(axis=1), axis=0)
    print(f"Mean regret by width\n{regret.round().to_string()}\n")
    for level in index.names:
        print(f"Geometric mean ratio by {level}\n{ratio.groupby(level).agg(gmean).round(2)}\n")
    print(pd.DataFrame({"geometric mean": ratio.apply(gmean), "worst": ratio.max()}).T.round(2))
    print(f"Best width: {ratio.apply(gmean).idxmin()}")


if __name__ == "__main__":
    main()
