import numpy as np
import pytest

from competing_bandits_env.experiments.isolation import Isolation, isolation
from competing_bandits_env.experiments.plotting import save_figure


def slow_starter(firm):
    return int(firm.customers >= 4)


def fader(firm):
    return int(firm.customers < 10)


@pytest.fixture(scope="module")
def study():
    # Arm 1 always pays and arm 0 never does, so every reputation can be worked out by hand.
    return isolation([slow_starter, fader], 1000, instance=[0.0, 1.0], horizon=20, window=5)


def test_mean_reputation_is_the_mean_of_the_window(study):
    mean, half_width = study.mean_reputation("slow_starter")
    assert mean == pytest.approx([0] * 4 + [0.2, 0.4, 0.6, 0.8] + [1] * 12)
    assert half_width[0] == pytest.approx(1.96**2 / (1000 + 1.96**2), rel=1e-3)  # Wilson's, for none in 1,000
    assert study.to_dataframe().query("policy == 'fader'").reward.tolist() == [1] * 10 + [0] * 10


def test_relative_reputation_counts_a_tie_as_a_half(study):
    assert study.relative_reputation("slow_starter", "fader")[0].tolist() == [0] * 8 + [0.5] * 2 + [1] * 10


def test_disadvantage_periods(study):
    assert study.disadvantage_period("slow_starter", "fader") == (1, 8)
    assert study.disadvantage_period("fader", "slow_starter") == (11, 20)
    assert study.disadvantage_period("fader", "fader") is None


def test_a_lag_within_sampling_error_is_no_disadvantage():
    behind = np.arange(100)[:, None] < [70, 55, 70, 70, 45, 30]
    reputation = {"a": 1.0 - behind, "b": np.full(behind.shape, 0.5)}
    noisy = Isolation(None, 0, np.arange(1, 7), reputation, {})
    assert (noisy.disadvantage_period("a", "b"), noisy.disadvantage_period("b", "a")) == ((3, 4), (6, 6))


def test_distributions_at_a_round(study):
    assert study.differences_at("slow_starter", "fader", 6) == pytest.approx([-0.6] * 1000)
    with pytest.raises(ValueError, match="round_number"):
        study.reputations_at("fader", 21)
    with pytest.raises(ValueError, match="Did you mean 'fader'"):
        study.mean_reputation("fade")


def test_the_plot_draws_each_policy(study, tmp_path):
    figure = study.plot(rival="fader")
    save_figure(figure, tmp_path / "isolation.png")
    assert np.array_equal(figure.axes[0].lines[1].get_ydata(), study.mean_reputation("fader")[0])


def test_too_much_data_is_refused():
    with pytest.raises(ValueError, match="every=k"):
        isolation(["greedy"], 10**6, horizon=10**6)
