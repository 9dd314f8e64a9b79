"""The standard bandit algorithms against independent computations, with and without shared data."""

import functools

import numba
import numpy as np
import pytest
from scipy import optimize, special, stats

from competing_bandits_agents.classic.beta_quantile import upper_quantile
from competing_bandits_agents.classic.gittins import gittins_index
from competing_bandits_env import MarketConfig, make_policy, simulate
from competing_bandits_env.market.state import batch_at, firm_of, game_at
from competing_bandits_env.policy.games import Games
from support import turns

SHARED = {
    "data_sharing": 0.7,
    "choice": "hardmax_random",
    "choice_epsilon": 1,
    "head_start": 9,
    "incumbent": 1,
}
MARKETS = [((), {"instance": "heavy_tail"}), ((), {"instance": "uniform"}), (("random",), SHARED)]


@numba.njit
def index_at(address):
    return gittins_index(firm_of(game_at(batch_at(address), 0), 0), 0)


def our_gittins(successes, failures, **options):
    games = Games(MarketConfig(n_firms=1, horizon=1), [[make_policy("gittins", **options)]])
    games.start(0, 0)
    games.play()
    games.firms["pulls"][0, 0, 0], games.firms["successes"][0, 0, 0] = successes + failures, successes
    return index_at(games.runner.address)


@functools.cache
def calibrated(a, b, discount):
    """The sure reward that is worth as much as the arm with the option to take that reward later."""

    def advantage(sure):
        depth = int(9 / (1 - discount))
        value = np.maximum((a + np.arange(depth + 1)) / (a + b + depth), sure) / (1 - discount)
        for pulls in reversed(range(depth)):
            mean = (a + np.arange(pulls + 1)) / (a + b + pulls)
            pulling = mean * (1 + discount * value[1:]) + (1 - mean) * discount * value[:-1]
            value = np.maximum(pulling, sure / (1 - discount))
        return pulling[0] - sure / (1 - discount)

    return optimize.brentq(advantage, 0, 1, xtol=1e-6)


@pytest.mark.parametrize(
    ("a", "b", "published"), [(1, 1, 0.7029), (2, 1, 0.8001), (1, 2, 0.5001), (2, 2, 0.6346)]
)
def test_gittins_indices_are_the_published_ones(a, b, published):
    """Gittins (1989), at discount 0.9."""
    assert our_gittins(a - 1, b - 1, discount=0.9) == pytest.approx(published, abs=2e-4)


@pytest.mark.parametrize(("discount", "prior"), [(0.95, (1, 1)), (0.5, (0.3, 0.3)), (0.99, (2, 7))])
@pytest.mark.parametrize(
    "counts", [(0, 0), (7, 30), (100, 100), (101, 100), (300, 0), (0, 260), (700, 300), (9000, 20)]
)
def test_gittins_indices_are_right_to_a_thousandth_inside_the_table_and_beyond(counts, discount, prior):
    expected = calibrated(prior[0] + counts[0], prior[1] + counts[1], discount)
    assert our_gittins(*counts, discount=discount, prior=prior) == pytest.approx(expected, abs=1e-3)


@numba.njit
def quantiles(a, b, tail):
    return np.array([upper_quantile(a[i], b[i], tail[i]) for i in range(len(a))])


def test_beta_quantiles_are_scipys():
    rng = np.random.default_rng(0)
    (a, b), tail = 10 ** rng.uniform(-1.5, 6, (2, 20_000)), 1 / (1 + 10 ** rng.uniform(0, 8, 20_000))
    assert quantiles(a, b, tail) == pytest.approx(stats.beta.isf(tail, a, b), abs=1e-7)


def kl_bounds(pulls, successes):
    mean, room = successes / pulls.clip(1), np.log(pulls.sum(1, keepdims=True) + 1) / pulls.clip(1)
    low, high = mean, np.ones_like(mean)
    for _ in range(40):
        middle = (low + high) / 2
        inside = special.rel_entr(mean, middle) + special.rel_entr(1 - mean, 1 - middle) <= room
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return np.where(pulls, low, 2)


def posterior_quantiles(pulls, successes, prior=(1, 1)):
    tail = 1 / (pulls.sum(1, keepdims=True) + 1)
    return stats.beta.isf(tail, prior[0] + successes, prior[1] + pulls - successes)


def posterior_means(pulls, successes):
    return (successes + 1) / (pulls + 2)


@pytest.mark.parametrize(("rivals", "market"), MARKETS)
@pytest.mark.parametrize(
    ("policy", "index", "n_rounds", "tolerance"),
    [
        ("greedy", posterior_means, 200, 0),
        ("kl_ucb", kl_bounds, 600, 1e-8),
        ("bayes_ucb", posterior_quantiles, 600, 1e-7),
        ("bayes_ucb(prior=(0.4, 2))", functools.partial(posterior_quantiles, prior=(0.4, 2)), 200, 1e-7),
        (
            "gittins(discount=0.8)",
            np.vectorize(lambda n, s: calibrated(1 + s, 1 + n - s, 0.8), "d"),
            25,
            1e-3,
        ),
    ],
)
def test_the_arm_has_the_highest_index(policy, index, n_rounds, tolerance, rivals, market):
    for pulls, successes, served, games in turns(policy, 20, n_rounds, *rivals, **market):
        indices, arms = index(pulls[served], successes[served]), games.last_arms()[served, 0]
        assert (indices[np.arange(len(arms)), arms] >= indices.max(axis=1) - tolerance).all()


def discounted_turns(policy, n_games, decay, rivals, market):
    wins = losses = 0
    for pulls, successes, served, games in turns(policy, n_games, 120, *rivals, **market):
        wins, losses = (counts + np.zeros(pulls.shape) for counts in (wins, losses))
        yield 1 + wins[served], 1 + losses[served], games.last_arms()[served, 0]
        won = games.firms["successes"][:, 0] - successes
        wins, losses = decay * (wins + won), decay * (losses + games.firms["pulls"][:, 0] - pulls - won)


@pytest.mark.parametrize(("rivals", "market"), MARKETS)
def test_discounted_index_discounts_in_every_round_of_the_market(rivals, market):
    for a, b, arms in discounted_turns("discounted_index(decay=0.9, c=0.5)", 40, 0.9, rivals, market):
        index = stats.beta.mean(a, b) + 0.5 * stats.beta.std(a, b)
        assert index[np.arange(len(arms)), arms] == pytest.approx(index.max(axis=1), abs=1e-12)


def assert_drawn_with(chances, arms):
    """Each arm, ranked by its chance, is drawn as often as its chances add up to."""
    chances, arms = np.concatenate(chances), np.concatenate(arms)
    order = np.argsort(-chances, axis=1)
    ranked, hits = np.take_along_axis(chances, order, 1), order == arms[:, None]
    assert (abs(hits.sum(0) - ranked.sum(0)) <= 4 * np.sqrt((ranked * (1 - ranked)).sum(0)) + 2).all()


@pytest.mark.parametrize(("rivals", "market"), MARKETS[1:])
def test_discounted_thompson_samples_the_discounted_posterior(rivals, market):
    chances, drawn = [], []
    x, weights = (each[:, None, None] for each in special.roots_sh_legendre(24))
    for a, b, arms in discounted_turns(
        "discounted_thompson(decay=0.9)", 60, 0.9, rivals, market | {"n_arms": 3}
    ):
        below, density = stats.beta.cdf(x, a, b), stats.beta.pdf(x, a, b)
        chances.append((density * below.prod(2, keepdims=True) / below.clip(1e-300) * weights).sum(0))
        assert (abs(chances[-1].sum(1) - 1) < 2e-3).all()
        drawn.append(arms)
    assert_drawn_with(chances, drawn)


@pytest.mark.parametrize(("rivals", "market"), MARKETS)
@pytest.mark.parametrize("temperature", [0.05, 1e-4])
def test_boltzmann_draws_by_the_softmax_of_posterior_means(temperature, rivals, market):
    steps = turns(f"boltzmann(temperature={temperature})", 300, 100, *rivals, **market)
    pairs = [
        (
            special.softmax(posterior_means(pulls, successes)[served] / temperature, 1),
            games.last_arms()[served, 0],
        )
        for pulls, successes, served, games in steps
    ]
    assert_drawn_with(*zip(*pairs, strict=True))


@pytest.mark.parametrize(("rivals", "market"), MARKETS)
def test_exp3_follows_the_published_algorithm(rivals, market):
    logs, chances, drawn = np.zeros((300, 10)), [], []
    for _, _, served, games in turns("exp3(gamma=0.3)", 300, 200, *rivals, **market):
        own, arms = np.flatnonzero(served), games.last_arms()[served, 0]
        chances.append(0.7 * special.softmax(logs[own], 1) + 0.03)
        logs[own, arms] += (
            0.3 * games.firms["last_reward"][own, 0] / chances[-1][np.arange(len(own)), arms] / 10
        )
        drawn.append(arms)
    assert_drawn_with(chances, drawn)


NEW = ["gittins", "kl_ucb", "bayes_ucb", "boltzmann", "exp3", "discounted_index", "discounted_thompson"]


@pytest.mark.parametrize("name", NEW)
def test_no_arm_is_favoured_and_long_or_odd_games_are_played(name):
    for _, _, _, games in turns(name, 3000, 6, instance=[0.4] * 5):
        assert stats.chisquare(np.bincount(games.last_arms()[:, 0])).pvalue > 1e-5
    assert simulate([name], 1, instance=[0, 0.5, 1], horizon=300_000).total_reward[0] > 0.85 * 300_000
    assert simulate([name, name], 3, n_arms=1, externality=1).market_share.sum() == pytest.approx(3)
