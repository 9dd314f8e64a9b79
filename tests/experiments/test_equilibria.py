"""Equilibrium code on games with known answers."""

import nashpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from competing_bandits_env.experiments.equilibria import (
    column_view,
    compare_rows,
    dominant_rows,
    mixed_equilibrium,
    pure_equilibria,
    replicator_dynamics,
)

ROCK_PAPER_SCISSORS = np.array([[0.5, 0, 1], [1, 0.5, 0], [0, 1, 0.5]])
SADDLE = np.array([[0.3, 0.1, 0.8], [0.6, 0.4, 0.5]])


def test_rock_paper_scissors_has_only_the_even_mix():
    assert pure_equilibria(ROCK_PAPER_SCISSORS) == []
    assert dominant_rows(ROCK_PAPER_SCISSORS) == []
    assert np.allclose(mixed_equilibrium(ROCK_PAPER_SCISSORS), 1 / 3)


def test_a_lopsided_game_of_pennies():
    # Each mix leaves the other firm indifferent: 0.9 p + 0.4 (1 - p) = 0.2 p + 0.7 (1 - p).
    rows, columns = mixed_equilibrium([[0.9, 0.2], [0.4, 0.7]])
    assert rows == pytest.approx([0.3, 0.7])
    assert columns == pytest.approx([0.5, 0.5])


def test_a_saddle_point_where_only_the_column_firm_has_a_dominant_policy():
    assert pure_equilibria(SADDLE) == [(1, 1)]
    assert dominant_rows(SADDLE) == []
    assert dominant_rows(column_view(SADDLE), strict=True) == [1]


def test_weak_dominance_is_not_strict():
    game = [[0.5, 0.7], [0.5, 0.6]]
    assert (dominant_rows(game), dominant_rows(game, strict=True)) == ([0], [])


@given(
    arrays(
        float, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.sampled_from([0, 0.25, 0.5, 1])
    )
)
def test_equilibria_of_any_exact_game(game):
    reference, (n_rows, n_columns) = nashpy.Game(game, 1 - game), game.shape
    expected = [
        (row, column)
        for row, column in np.ndindex(game.shape)
        if all(reference.is_best_response(np.eye(n_rows)[row], np.eye(n_columns)[column]))
    ]
    assert pure_equilibria(game) == expected
    rows, columns = mixed_equilibrium(game)
    assert (rows @ game).min() == pytest.approx((game @ columns).max())


def with_noise(gain, n_games):
    """Two rows against one column. The first gains this much, with a standard deviation of 0.3."""
    return np.stack([0.5 + gain + np.tile([0.3, -0.3], n_games // 2), np.full(n_games, 0.5)], 1)[..., None]


@pytest.mark.parametrize(
    ("gain", "n_games", "verdict"),
    [
        (0.0, 100, "undecided"),
        (0.0, 2000, "undecided"),  # to within 0.013
        (0.0, 5000, "tied"),
        (0.005, 10**5, "tied"),
        (0.025, 1000, "undecided"),  # 1.6 standard errors above the tolerance
        (0.025, 2000, "better"),
        (-0.025, 2000, "worse"),
    ],
)
def test_a_verdict_needs_its_whole_interval(gain, n_games, verdict):
    assert compare_rows(with_noise(gain, n_games)).verdicts()[0, 1, 0] == verdict


def test_only_what_is_shown_is_an_equilibrium_and_a_tie_goes_to_the_simpler_policy():
    assert pure_equilibria(with_noise(0.005, 100)) == dominant_rows(with_noise(0.005, 100)) == []
    assert pure_equilibria(with_noise(0.005, 10**5)) == [(0, 0), (1, 0)]
    assert pure_equilibria(with_noise(0.005, 10**5), [1, 0]) == [(1, 0)]
    assert pure_equilibria(with_noise(0.005, 10**5), [1, 0], tolerance=0.001) == [(0, 0)]


def test_noise_that_all_cells_share_does_not_hide_a_gain():
    luck = np.random.default_rng(0).uniform(-0.3, 0.3, (500, 1, 1))
    assert dominant_rows(luck + np.array([[0.52], [0.5]]), strict=True) == [0]


@pytest.mark.parametrize("points", [2, 21, 5000])
def test_nashpy_123_replicator_dynamics_keep_to_their_orbit(points):
    """In a game like this the divergence from the equilibrium never changes."""
    game = np.array([[0.5, 0.2, 0.9], [0.8, 0.5, 0.3], [0.1, 0.7, 0.5]])
    _, rows, columns = replicator_dynamics(game, 1e4, points)
    assert rows[-1] == pytest.approx([0.26, 0.31, 0.43], abs=0.01) and np.allclose(rows, columns)
    assert np.log(rows) @ [2, 4, 3] == pytest.approx(9 * np.log(1 / 3), abs=1e-5)


def test_replicator_dynamics_follow_the_logistic_curve():
    # Advantages of 0.2 and 0.1 that do not depend on the other firm's mix.
    times, rows, columns = replicator_dynamics([[0.6, 0.7, 0.7], [0.4, 0.5, 0.5]], duration=30)
    assert rows[:, 0] == pytest.approx(1 / (1 + np.exp(-0.2 * times)), abs=1e-5)
    assert columns[:, 0] == pytest.approx(1 / (1 + 2 * np.exp(-0.1 * times)), abs=1e-5)


@pytest.mark.parametrize("share", [[0.5, 0.5], [[np.nan]], [[]]])
def test_payoffs_must_be_a_finite_table(share):
    with pytest.raises(ValueError, match="share must be finite numbers"):
        pure_equilibria(share)
