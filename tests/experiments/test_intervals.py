import numpy as np
import pytest
from scipy import stats

from competing_bandits_env import simulate
from competing_bandits_env.experiments.intervals import interval

#: Each draws an array of that shape, and has a known mean.
LAWS = {
    **{
        f"coin {p}": (lambda rng, shape, p=p: rng.random(shape) < p, p)
        for p in (0.001, 0.005, 0.03, 0.2, 0.5, 0.99)
    },
    "smooth": (lambda rng, shape: rng.beta(2, 5, shape), 2 / 7),
    "all or nothing, nearly": (lambda rng, shape: rng.beta(0.02, 0.3, shape), 0.02 / 0.32),
    "small, with rare disasters": (
        lambda rng, shape: np.where(rng.random(shape) < 0.004, 1, rng.random(shape) / 50),
        0.01396,
    ),
}


@pytest.mark.parametrize("n_games", [20, 100, 1000])
@pytest.mark.parametrize("law", LAWS)
def test_intervals_cover_the_truth(law, n_games):
    draw, truth = LAWS[law]
    found = interval(draw(np.random.default_rng(0), (n_games, 4000)))
    assert np.mean((found.low <= truth) & (truth <= found.high)) >= 0.93


def test_they_are_no_wider_than_they_need_be():
    tosses, smooth = np.arange(1000) < 30, np.random.default_rng(0).beta(0.3, 0.3, 1000)
    assert interval(tosses).high == pytest.approx(
        stats.binomtest(30, 1000).proportion_ci(method="wilson").high, 1e-3
    )
    assert interval(smooth).half_width == pytest.approx(1.96 * stats.sem(smooth), rel=0.04)


def test_a_rare_win_in_the_market_is_covered():
    shares = simulate(["TS", "TS"], 20_000, head_start=200, horizon=100).market_share[:, 1]
    found = interval(shares.reshape(100, -1))
    assert 0 < shares.mean() < 0.01 and np.mean(abs(found.mean - shares.mean()) <= found.half_width) >= 0.93
