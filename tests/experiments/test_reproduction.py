"""The papers' numbers, at full size."""

import numpy as np
import pytest

from competing_bandits_env.experiments.papers.duopoly import Duopoly
from competing_bandits_env.experiments.papers.fit import compare, exchange_swapped, goodness, printed_cells
from competing_bandits_env.experiments.papers.poster import FIGURE_ALPHA, FIGURE_HORIZON, Poster, growth


def test_all_printed_cells_fit_once_the_swapped_columns_are_exchanged():
    duopoly, cells = Duopoly(as_published=True, n_games=1000, seed=0), printed_cells()
    assert len(cells) == 288
    rms, beyond_3 = goodness(compare(exchange_swapped(cells), duopoly).z)
    assert rms <= 1.3
    assert beyond_3 <= 3
    assert goodness(compare(cells[cells.column_swapped == 1], duopoly).z)[0] > 4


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
    ucb, be = ({t: poster.regret(name, 1.0, t) for t in (10**4, 10**5, 10**6)} for name in ("UCB", "BE"))
    assert 0.8 < growth(ucb)[0] < 1.2
    assert growth(be)[0] < 0.5


def test_the_oracle_loses_half_its_rewards_at_alpha_zero(poster):
    assert poster.oracle_shortfall(0.0, 1000).mean() == pytest.approx(0.5 * 1000 / 2, rel=0.01)


def test_growth_recovers_a_known_exponent():
    noise = np.random.default_rng(0).exponential(size=400)
    exponent, low, high = growth({t: 3 * t**0.7 * noise for t in (10**4, 10**5, 10**6)} | {10: noise})
    assert exponent == pytest.approx(0.7)
    # Each mean has a relative error of 1/20, and the slope is the outer two's log ratio over ln 100.
    assert high - low == pytest.approx(2 * 1.96 * 2**0.5 / 20 / np.log(100), rel=0.2)
