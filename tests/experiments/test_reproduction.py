"""The papers' numbers."""

import numpy as np
import pandas as pd
import pytest

from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.experiments.papers.duopoly import Duopoly
from competing_bandits_env.experiments.papers.fit import compare, exchange_swapped, goodness, printed_cells
from competing_bandits_env.experiments.papers.poster import (
    FIGURE_ALPHA,
    FIGURE_HORIZON,
    Poster,
    growth,
    regret_interval,
)


def fit(seed):
    """Each table plays its own games. With shared ones, an unlucky seed would shift all cells at once."""
    scores = {"exchanged": [], "as printed": []}
    for table, cells in printed_cells().groupby("table"):
        duopoly = Duopoly(as_published=True, n_games=300, seed=100 * seed + table)
        scores["exchanged"].append(compare(exchange_swapped(cells), duopoly).z)
        scores["as printed"].append(compare(cells[cells.column_swapped == 1], duopoly).get("z"))
    return {name: pd.concat(parts) for name, parts in scores.items()}


def test_all_printed_cells_fit_once_the_swapped_columns_are_exchanged():
    scores = fit(seed=0)
    rms, beyond_3 = goodness(scores["exchanged"])
    # Cells within a table share their games, which leaves about 100 independent ones: 1 +- 0.07.
    assert len(scores["exchanged"]) == 288 and rms < 1.3 and beyond_3 <= 10
    assert goodness(scores["as printed"])[0] > 2.5


def test_only_the_marked_cells_are_exchanged():
    cells = printed_cells()
    exchanged = exchange_swapped(cells)
    assert exchanged[cells.column_swapped == 0].equals(cells[cells.column_swapped == 0])
    pair = exchanged.query("table == 5 and horizon == 5000 and column_swapped == 1").set_index("rival")
    assert pair.loc["greedy", ["share", "ci95", "share_variance"]].tolist() == [0.59, 0.02, 0.092]
    assert pair.loc["epsilon_greedy", ["share", "ci95", "share_variance"]].tolist() == [0.66, 0.01, 0.056]


@pytest.fixture(scope="module")
def poster():
    return Poster(n_games=1000, seed=0)


@pytest.mark.parametrize("label", ["BE", "BE-AE"])
def test_balancing_beats_ucb_at_the_posters_settings(poster, label):
    regret, ucb = (poster.regret(name, FIGURE_ALPHA, FIGURE_HORIZON).mean() for name in (label, "UCB"))
    assert regret <= 0.6 * ucb


def test_ucb_regret_grows_near_linearly_and_be_far_slower(poster):
    ucb, be = (
        growth({t: regret_interval(poster.regret(name, 1.0, t), t) for t in (10**4, 10**5)})
        for name in ("UCB", "BE")
    )
    assert ucb.low < 1 < ucb.high + 0.1 and be.mean < 0.5 < ucb.low


def test_the_oracle_loses_half_its_rewards_at_alpha_zero(poster):
    assert poster.oracle_shortfall(0.0, 1000).mean() == pytest.approx(0.5 * 1000 / 2, rel=0.01)


def test_the_exponents_interval_allows_for_wrong_commitments_that_were_not_seen():
    """One game in 500 costs a fifth of T, so the true exponent is far above what most samples show."""
    rng, horizons = np.random.default_rng(0), (10**4, 10**5, 10**6)
    truth = np.log((300 + 0.2 * 10**6 / 500) / (300 + 0.2 * 10**4 / 500)) / np.log(100)
    fits = [
        growth({t: regret_interval(300 + 0.2 * t * (rng.random(100) < 1 / 500), t) for t in horizons})
        for _ in range(200)
    ]
    assert np.mean([fit.low <= truth <= fit.high for fit in fits]) >= 0.93
    exact = growth({t: Interval(*[3 * t**0.7] * 3) for t in (10, *horizons)})
    assert list(exact) == pytest.approx([0.7] * 3)
