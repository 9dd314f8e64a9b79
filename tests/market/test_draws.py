import numba
import numpy as np
import pytest
from scipy import stats

from competing_bandits_env import competing_bandits_v0, simulate
from competing_bandits_env.market import draws
from competing_bandits_env.native.structs import struct_at

SIGNIFICANCE = 1e-4
stream_at = struct_at(draws.Stream)


@numba.njit
def fill(address, kind, a, b, out):
    stream = stream_at(address)
    for i in range(len(out)):
        if kind == 0:
            out[i] = draws.uniform(stream)
        elif kind == 1:
            out[i] = draws.normal(stream)
        else:
            out[i] = draws.beta(stream, a, b)
    return out


def sample(kind, count, a=1.0, b=1.0, position=0):
    state = np.array([position], np.uint64)
    return fill(state.ctypes.data, ["uniform", "normal", "beta"].index(kind), a, b, np.empty(count))


def test_the_generator_is_splitmix64():
    # The first outputs of Vigna's reference code for the seed 1234567.
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert sample("uniform", 3, position=1234567).tolist() == [(bits >> 11) / 2**53 for bits in published]


def test_uniform_draws_are_uniform_and_independent():
    values = sample("uniform", 600_000)
    assert stats.kstest(values, "uniform").pvalue > SIGNIFICANCE
    cells = np.histogramdd(values.reshape(-1, 3), bins=10, range=[(0, 1)] * 3)[0]
    assert stats.chisquare(cells.ravel()).pvalue > SIGNIFICANCE


def test_normal_draws_are_right_in_the_body_and_the_tail():
    values = sample("normal", 10_000_000)
    edges = np.array([-np.inf, *np.linspace(-4.5, 4.5, 181), np.inf])
    expected = np.diff(stats.norm.cdf(edges)) * len(values)
    assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (0.6, 0.6), (0.1, 3), (1, 2), (2, 1), (1.5, 0.7), (30, 4), (1, 2000), (6e7, 4e7)]
)
def test_beta_draws(a, b):
    assert (
        stats.kstest(sample("beta", 300_000, float(a), float(b)), stats.beta(a, b).cdf).pvalue > SIGNIFICANCE
    )


def drawn_means(instance):
    env = competing_bandits_v0.parallel_env(instance=instance)
    means = []
    for game in range(2000):
        env.reset(seed=None if game else 0)
        means.append(env.state()[-10:])
    return np.array(means)


@pytest.mark.parametrize(
    ("instance", "law"), [("heavy_tail", stats.beta(0.6, 0.6)), ("uniform", stats.uniform(0.25, 0.5))]
)
def test_named_instances(instance, law):
    assert stats.kstest(drawn_means(instance).ravel(), law.cdf).pvalue > SIGNIFICANCE


def test_the_needle_is_anywhere():
    means = drawn_means("needle_in_haystack")
    assert np.allclose(np.sort(means), [0.5] * 9 + [0.7])
    assert stats.chisquare(np.bincount(means.argmax(axis=1))).pvalue > SIGNIFICANCE


def test_rewards_are_binomial_and_neighbouring_seeds_unrelated():
    first, second = (
        simulate(["oracle"], 50_000, seed=seed, instance=[0.1, 0.4], horizon=10).total_reward
        for seed in (0, 1)
    )
    expected = stats.binom(10, 0.4).pmf(range(11)) * len(first)
    assert stats.chisquare(np.bincount(first, minlength=11), expected).pvalue > SIGNIFICANCE
    for left, right in [(first, second), (first[1:], second[:-1]), (first[1:], first[:-1])]:
        assert stats.pearsonr(left, right).pvalue > SIGNIFICANCE
