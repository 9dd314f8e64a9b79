import numpy as np
import pytest
from scipy import stats

from competing_bandits_agents.classic import thompson
from competing_bandits_env import MarketConfig, Player, competing_bandits_v0, make_policy, simulate
from competing_bandits_env.policy.games import Games
from support import turns


def histories(policy, n_games, n_rounds, *rivals, **settings):
    """Yield the counts before each round of a firm's games, and the arms that it then pulled."""
    for pulls, successes, served, games in turns(policy, n_games, n_rounds, *rivals, **settings):
        yield pulls[served], successes[served], games.last_arms()[served, 0]


@pytest.mark.parametrize(
    ("policy", "prior", "c"),
    [
        ("greedy", (1, 1), 0),
        ("DG(prior=(3, 1))", (3, 1), 0),
        ("bayes_index", (1, 1), 1),
        ("bayes_index(c=2)", (1, 1), 2),
    ],
)
def test_index_policies_pull_a_best_arm(policy, prior, c):
    for pulls, successes, arms in histories(policy, 50, 120, instance="uniform"):
        mean, variance = stats.beta.stats(prior[0] + successes, prior[1] + pulls - successes)
        index = mean + c * np.sqrt(variance)
        assert index[np.arange(50), arms] == pytest.approx(index.max(axis=1), abs=1e-12)


def test_ties_go_to_the_first_arm_on_request():
    for pulls, successes, arms in histories("greedy(ties=first)", 200, 100):
        assert (arms == ((successes + 1) / (pulls + 2)).argmax(axis=1)).all()


@pytest.mark.parametrize(
    "policy", ["greedy", "bayes_index", "thompson", "thompson(prior=(0.001, 0.001))", "random"]
)
def test_no_arm_is_favoured_by_its_index(policy):
    for _, _, arms in histories(policy, 5000, 15, instance=[0.4] * 5):
        assert stats.chisquare(np.bincount(arms)).pvalue > 1e-5


def test_greedy_does_not_favour_its_last_arm_in_a_tie():
    kept, chances = [], []
    last = None
    for pulls, successes, arms in histories("greedy", 4000, 12, instance=[0.5] * 3):
        means = (successes + 1) / (pulls + 2)
        tied = means == means.max(axis=1, keepdims=True)
        if last is not None:
            chosen = tied[np.arange(4000), last] & (tied.sum(axis=1) > 1)
            kept += (arms == last)[chosen].tolist()
            chances += (1 / tied.sum(axis=1))[chosen].tolist()
        last = arms
    assert len(kept) > 3000 and np.mean(kept) == pytest.approx(np.mean(chances), abs=0.03)


def test_thompsons_chance_that_no_long_shot_enters_is_always_current():
    """It is a cache that changes few arms when stale, so no sample of a test's size would show that."""
    games = Games(MarketConfig(n_firms=1, warm_start=0, horizon=300), [[make_policy("thompson")]], 100)
    games.start(0, np.arange(100))
    for last_round in range(1, 301):
        games.play_until(last_round)
        memory = games.firms["memory"][:, 0]
        chances = memory[:, thompson._CHANCES : thompson._CHANCES + 10].clip(0)
        assert memory[:, thompson._NONE_ENTER] == pytest.approx((1 - chances).prod(axis=1))


def test_epsilon_greedy_explores_at_its_rate():
    explored = [
        ((successes + 1) / (pulls + 2))[np.arange(1000), arms] < ((successes + 1) / (pulls + 2)).max(axis=1)
        for pulls, successes, arms in histories("epsilon_greedy", 1000, 300, instance=[0, 0, 0, 1])
    ]
    assert np.mean(explored[50:]) == pytest.approx(0.05 * 3 / 4, abs=0.002)


@pytest.mark.parametrize(
    ("prior", "settings"),
    [
        ((1, 1), {"instance": "heavy_tail"}),
        ((1, 1), {"instance": "needle_in_haystack"}),
        ((1, 1), {"instance": [0.0, 0.02, 0.05]}),
        ((1, 1), {"instance": "uniform", "n_arms": 60}),
        ((1, 1), {"instance": "uniform", "data_sharing": 1, "choice": "softmax", "choice_temperature": 9}),
        ((0.5, 0.5), {"instance": [0.2, 0.6, 0.97, 1.0]}),
    ],
)
def test_thompson_pulls_each_arm_with_its_chance_of_being_best(prior, settings):
    """In the states that it reaches, compare its arm with one from NumPy's draws, ranked by pulls so far."""
    rng, n_games = np.random.default_rng(0), 20_000 // settings.get("n_arms", 10)
    ours, theirs, rivals = [], [], ["random"] * ("data_sharing" in settings)
    for pulls, successes, arms in histories(
        make_policy("thompson", prior=prior), n_games, 400, *rivals, **settings
    ):
        plain = rng.beta(prior[0] + successes, prior[1] + pulls - successes).argmax(axis=1)
        ranks = (-pulls).argsort(axis=1).argsort(axis=1)
        ours.append(ranks[np.arange(len(arms)), arms])
        theirs.append(ranks[np.arange(len(arms)), plain])
    for rounds in (slice(0, 40), slice(40, None)):
        a, b = np.concatenate(ours[rounds]), np.concatenate(theirs[rounds])
        # The two share each state, so every rank's count is compared as a paired sample.
        for rank in range(min(a.max() + 1, 10)):
            only_ours, only_theirs = ((a == rank) & (b != rank)).sum(), ((a != rank) & (b == rank)).sum()
            assert stats.binomtest(only_ours, only_ours + only_theirs).pvalue > 1e-5


def test_the_oracle_has_no_regret_and_random_the_average_gap():
    assert not simulate(["oracle"], 20).regret.any()
    assert simulate(["random"], 200, instance=[0.1, 0.4, 0.7]).regret.mean() == pytest.approx(600, abs=3)


def test_a_player_can_join_a_game_under_way():
    env = competing_bandits_v0.parallel_env(n_firms=1, instance=[0, 1, 0])
    env.reset(seed=0)
    for arm in (0, 1, 2, 0):
        observations, _, _, _, infos = env.step({"firm_0": arm})
    assert Player("greedy", env).act(observations["firm_0"], infos["firm_0"]) == 1
