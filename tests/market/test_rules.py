import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

import reference
from competing_bandits_env import MarketConfig, arm_counts, competing_bandits_v0, simulate
from support import markets

SEEDS = st.integers(0, 2**64 - 1)


def is_near(got, expected, tolerance):
    """`pytest.approx` would take longer than all the rest of a round."""
    return np.shape(got) == np.shape(expected) and (abs(np.subtract(got, expected)) <= tolerance).all()


LASTING_TIES = {"instance": [1.0, 1.0, 0.9], "window": 3, "warm_start": 2, "horizon": 40}


@settings(max_examples=300)
@example(MarketConfig(entry=(0, 0, 7, 15), **LASTING_TIES), 0, False, False)
@example(MarketConfig(n_firms=9, choice="hardmax_random", data_sharing=0.5, **LASTING_TIES), 0, True, False)
@given(markets(), SEEDS, st.booleans(), st.booleans())
def test_every_round_agrees_with_the_reference(config, seed, public, satisfaction):
    env = competing_bandits_v0.parallel_env(
        config=config,
        observation="public" if public else "private",
        reward="satisfaction" if satisfaction else "market_share",
    )
    observations, infos = env.reset(seed=seed)
    plain = reference.Market(config, env.games.games["means"][0], seed)
    rng = np.random.default_rng(seed)
    while True:
        for firm, agent in enumerate(env.possible_agents):
            assert is_near(observations[agent], plain.observation(firm, public), 2e-5)
            assert [c.tolist() for c in arm_counts(observations[agent], config.n_arms)] == [
                *plain.counts(firm)
            ]
            last_arm, last_reward = (plain.history[firm] or [(-1, 0)])[-1]
            assert infos[agent] == {
                "round": plain.round,
                "customers": len(plain.history[firm]),
                "last_arm": last_arm,
                "last_reward": last_reward,
                "market_share": plain.chosen.count(firm) / config.horizon,
            }
        assert env.state_space.contains(env.state())
        hidden = [*plain.means]
        for taste in range(config.n_firms if config.externality_scope == "firm" else 1):
            hidden += plain.liking(taste) if config.externality is not None else []
        hidden += [firm in plain.standings(len(plain.chosen)) for firm in plain.firms if config.entry]
        assert is_near(env.state()[-len(hidden) :], np.array(hidden, float), 1e-6)
        if not env.agents:
            break
        actions = rng.integers(config.n_arms, size=config.n_firms).tolist()
        observations, rewards, terminated, truncated, infos = env.step(
            dict(zip(env.agents, actions, strict=True))
        )
        phase = plain.step(actions, env.games.means()[0])
        paid = plain.served if satisfaction else dict.fromkeys(plain.served, phase == 2)
        assert list(rewards.values()) == [paid.get(firm, 0) for firm in plain.firms]
        assert set(terminated.values()) == {plain.round == config.n_rounds}
        assert set(truncated.values()) == {False}


@settings(max_examples=100)
@given(markets(), SEEDS)
def test_simulate_reports_what_the_reference_does(config, seed):
    def policy(offset):
        return lambda firm: (firm.customers // 2 + offset) % firm.n_arms

    result = simulate(
        [policy(i) for i in range(config.n_firms)],
        2,
        seed=seed,
        config=config,
        trajectories=True,
        details=True,
    )
    env = competing_bandits_v0.parallel_env(config=config)
    for game in range(2):
        env.reset(seed=None if game else seed)
        plain, path = reference.Market(config, env.games.games["means"][0], seed, game), result.trajectories
        rewards = 0
        own = np.zeros((2, config.n_firms, config.n_arms))
        for point in range(config.n_rounds):
            env.step(dict.fromkeys(env.agents, 0))  # the means do not depend on the play
            actions = [(len(plain.history[i]) // 2 + i) % config.n_arms for i in plain.firms]
            plain.step(actions, env.games.means()[0])
            for firm, reward in plain.served.items():
                own[:, firm, actions[firm]] += 1, reward
            rewards += sum(plain.served.values())
            shares = [plain.chosen.count(firm) / max(len(plain.chosen), 1) for firm in plain.firms]
            assert path.share[game, point] == pytest.approx(shares)
            assert path.reward[game, point] == rewards
            assert path.market_regret[game, point] == pytest.approx(plain.regret + plain.regret_before)
            assert path.reputation[game, point] == pytest.approx(
                [float(plain.reputation(i)) for i in plain.firms]
            )
        assert result.market_share[game] == pytest.approx(shares)
        assert (own == [result.pulls[game], result.rewards[game]]).all()
        assert result.means[game].tolist() == plain.first_means
        assert result.end_of_game[game] == plain.end_of_game()
        assert result.total_reward[game] == plain.total_reward
        assert result.market_regret[game] == pytest.approx(plain.regret)
        assert result.regret_before[game] == pytest.approx(plain.regret_before)


def test_rewards_do_not_depend_on_the_length_of_earlier_phases():
    totals = [
        simulate(["oracle"], 50, horizon=100, warm_start=warm, head_start=head).total_reward
        for warm, head in [(0, 0), (7, 0), (7, 31)]
    ]
    assert (totals[0] == totals[1]).all() and (totals[0] == totals[2]).all()
    assert len(set(totals[0])) > 10


def test_firms_that_pull_one_arm_in_the_warm_start_get_one_result():
    path = simulate(["oracle"] * 3, 20, instance="uniform", externality=1, trajectories=True).trajectories
    warm = path.reputation[:, :20]
    assert (warm == warm[..., :1]).all() and warm.std() > 0


@pytest.mark.parametrize(
    ("market", "share"),
    [
        ({}, 0.0),
        ({"choice": "hardmax_random", "choice_epsilon": 0.3}, 0.15),
        ({"choice": "softmax", "choice_temperature": 0.5}, 1 / (1 + np.exp(2))),
    ],
)
def test_the_share_of_a_firm_that_always_fails(market, share):
    result = simulate([lambda firm: 0, "oracle"], 20, instance=[0, 1], **market)
    assert result.market_share[:, 0].mean() == pytest.approx(share, abs=0.006)


def test_ties_are_broken_uniformly():
    shares = simulate(["random"] * 4, 100, instance=[1, 1]).market_share.mean(axis=0)
    assert shares == pytest.approx([0.25] * 4, abs=0.004)


def test_alpha_zero_is_not_off():
    liked = simulate(["oracle"], 100, instance=[1, 0, 0, 0], externality=0).total_reward.mean() / 2000
    assert liked == pytest.approx(1 / 4, abs=0.004)


@pytest.mark.parametrize("instance", ["heavy_tail", "uniform", [0.1, 0.1, 0.9]])
def test_drift_redraws_each_mean_independently_from_the_instance(instance):
    env = competing_bandits_v0.parallel_env(n_firms=1, instance=instance, drift=0.2, horizon=5000)
    env.reset(seed=0)
    means = np.array([(env.step({"firm_0": 0}), env.games.means()[0])[1] for _ in range(5000)])
    changed = means[1:] != means[:-1]
    if isinstance(instance, list):
        assert (means == 0.9).mean() == pytest.approx(1 / 3, abs=0.04) and len(np.unique(means)) == 2
        return
    law = stats.beta(0.6, 0.6) if instance == "heavy_tail" else stats.uniform(0.25, 0.5)
    assert stats.kstest(means[1:][changed], law.cdf).pvalue > 1e-4
    assert np.bincount(changed.sum(axis=1))[:5] / 4999 == pytest.approx(
        stats.binom.pmf(range(5), 10, 0.2), abs=0.02
    )


def test_the_oracle_follows_drifting_means():
    assert not simulate(["oracle"], 50, drift=0.02).regret.any()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reputation": "discounted", "review_rate": 0.9, "loyalty": 0.01},
        {"reputation": "bayesian_average"},
    ],
)
def test_a_private_view_is_unchanged_by_what_the_firm_cannot_know(settings):
    """Change the rivals' play and number, and the means of arms that the firm never pulls."""

    def views(means, rival_arms):
        env = competing_bandits_v0.parallel_env(
            instance=means, n_firms=1 + len(rival_arms), horizon=50, **settings
        )
        observations, infos = env.reset(seed=3)
        seen = [(observations["firm_0"].tolist(), infos["firm_0"])]
        while env.agents:
            observations, _, _, _, infos = env.step(dict(zip(env.agents, [0, *rival_arms], strict=True)))
            seen.append((observations["firm_0"].tolist(), infos["firm_0"]))
        return seen

    if "review_rate" in settings:  # whose draws are laid out by the number of firms
        assert views([0.2, 1.0, 0.9], [1]) == views([0.2, 0.1, 1.0], [2])
        return
    # The firm loses every customer in the first three markets, and wins them all in the last two.
    lost = views([0.2, 1.0, 0.9], [1])
    assert lost == views([0.2, 1.0, 0.9], [2]) == views([0.2, 0.1, 1.0], [1, 2, 1])
    won = views([0.9, 0.0, 0.2], [1])
    assert won == views([0.9, 0.3, 0.1], [1, 2])
    assert (lost[-1][1]["market_share"], won[-1][1]["market_share"]) == (0, 1)


def test_drift_and_a_rivals_entry_show_only_through_the_firms_own_results():
    def views(rival_arm, entry):
        market = {"instance": "uniform", "drift": 0.1, "entry": [0, entry], "loyalty": 1, "horizon": 40}
        env = competing_bandits_v0.parallel_env(**market)
        env.reset(seed=0)
        return [
            repr([part["firm_0"] for part in env.step({"firm_0": 0, "firm_1": rival_arm})]) for _ in range(60)
        ]

    assert views(1, 5) == views(7, 30)  # loyalty keeps every customer with firm_0


def test_shared_data_brings_no_reputation():
    env = competing_bandits_v0.parallel_env(instance=[0, 1], warm_start=0, entry=[9, 0], data_sharing=1)
    env.reset(seed=0)
    observations, _, _, _, infos = [env.step({"firm_0": 0, "firm_1": 1}) for _ in range(5)][-1]
    assert [counts.tolist() for counts in arm_counts(observations["firm_0"], 2)] == [[0, 5], [0, 5]]
    assert not observations["firm_0"][6:8].any() and infos["firm_0"]["customers"] == 0
