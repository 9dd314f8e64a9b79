"""UCB, REC, BE and BE-AE against their rules, written out plainly."""

import math

import numpy as np
import pytest

from competing_bandits_env import Player, competing_bandits_v0, make_policy, simulate
from support import play_parallel

NAMES = ["ucb", "explore_then_commit", "balanced", "balanced_elimination"]
MARKETS = [
    {"instance": [0.5, 0.3], "externality": 1.0},
    {"instance": [0.9, 0.2, 0.6, 0.9], "externality": 2.0, "externality_bias": [1.0, 3.0, 0.5, 2.0]},
    {"instance": [0.8, 0.5, 0.7], "externality": 0.0},
    {"instance": [0.6, 0.9, 0.3, 0.8, 0.5]},
]
HORIZON = 1500


def best(values):
    return set(np.flatnonzero(values == np.max(values)).tolist())


class Rule:
    """Says which arms a policy may pull next."""

    def __init__(self, config, **options):
        self.config, self.options, self.settled = config, options, None
        self.pulls, self.rewards, self.sums = np.zeros((3, config.n_arms))
        self.active = np.ones(config.n_arms, bool)

    def learn(self, arm, reward):
        alpha, chance = self.config.externality, 1.0
        if alpha is not None:
            weights = (np.array(self.config.externality_bias) + self.rewards) ** alpha
            chance = weights[arm] / weights.sum()
        self.sums[arm] += reward / chance
        self.pulls[arm] += 1
        self.rewards[arm] += reward
        self.settled = self.settled and {arm}

    def ucb(self):
        if not self.pulls.all():
            return best(-self.pulls)
        optimism = self.options.get("gamma", 3) * math.log(self.pulls.sum() + 1)
        return best(self.rewards / self.pulls + np.sqrt(optimism / self.pulls))

    def explore_then_commit(self):
        if self.pulls.sum() < self.options.get("customers", math.floor(math.sqrt(HORIZON))):
            return best(self.active)
        self.settled = self.settled or best(self.rewards)
        return self.settled

    def balanced(self):
        tau = math.log(math.log(HORIZON)) * math.log(HORIZON)
        by_rounds = self.options.get("stop") == "rounds"
        tau *= self.options.get("scale", 1 if by_rounds else 2)
        if not self.settled and (self.pulls.sum() + 1 <= tau if by_rounds else self.rewards.min() < tau):
            return best(-self.rewards)
        self.settled = self.settled or best(self.rewards / self.pulls.clip(1))
        return self.settled

    def balanced_elimination(self):
        means = self.sums / self.pulls.clip(1)
        with np.errstate(divide="ignore"):
            radius = self.options.get("width", 0.5) * np.sqrt(math.log(HORIZON) / self.pulls)
        self.active &= means + radius >= (means - radius)[self.active].max()
        return best(np.where(self.active, -self.rewards, -np.inf))


@pytest.mark.parametrize("market", MARKETS)
@pytest.mark.parametrize("ties", ["random", "first"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in NAMES),
        ("ucb", {"gamma": 0.2}),
        ("explore_then_commit", {"customers": 7}),
        ("balanced", {"stop": "rounds"}),
        ("balanced", {"scale": 0.5}),
        ("balanced", {"stop": "rounds", "scale": 3}),
        ("balanced_elimination", {"width": 0.8}),
    ],
)
def test_every_pull_follows_the_rule(name, options, ties, market):
    env = competing_bandits_v0.parallel_env(n_firms=1, warm_start=0, horizon=HORIZON, **market)
    observations, infos = env.reset(seed=3)
    player, rule = Player(make_policy(name, ties=ties, **options), env), Rule(env.config, **options)
    while env.agents:
        arm, allowed = player.act(observations["firm_0"], infos["firm_0"]), getattr(rule, name)()
        exploring_at_random = name == "explore_then_commit" and not rule.settled
        assert arm in allowed if ties == "random" or exploring_at_random else arm == min(allowed)
        observations, _, _, _, infos = env.step({"firm_0": arm})
        rule.learn(arm, infos["firm_0"]["last_reward"])


@pytest.mark.parametrize("market", MARKETS[1::2])
@pytest.mark.parametrize("name", ["ucb", "balanced", "balanced_elimination"])
def test_every_pull_follows_the_rule_when_data_is_shared(name, market):
    noisy = {"choice": "hardmax_random", "choice_epsilon": 1, "data_sharing": 1, "warm_start": 1}
    env = competing_bandits_v0.parallel_env(horizon=HORIZON, **noisy, **market)
    observations, infos = env.reset(seed=3)
    player, rule, rng = Player(name, env), Rule(env.config), np.random.default_rng(0)
    while env.agents:
        actions = {"firm_0": player.act(observations["firm_0"], infos["firm_0"]), "firm_1": rng.integers(4)}
        observations, rewards, _, _, infos = env.step(actions)
        server = "firm_1" if rewards["firm_1"] else "firm_0"
        if server == "firm_0":
            assert actions[server] in getattr(rule, name)()
        settled = rule.settled if server == "firm_1" else rule.settled and {actions[server]}
        rule.learn(actions[server], infos[server]["last_reward"])
        rule.settled = settled


@pytest.mark.parametrize("name", NAMES)
def test_random_ties_favour_no_arm(name):
    first_pull = {"horizon": 1, "warm_start": 0}
    for paying in range(3):
        result = simulate([name], 6000, instance=np.eye(3)[paying], **first_pull)
        assert result.total_reward.mean() == pytest.approx(1 / 3, abs=0.025)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("keeps", ["both", "reputation"])
def test_competition_is_the_same_in_a_users_loop(name, keeps):
    market = {"horizon": 300, "head_start": 60, "incumbent_keeps": keeps, "n_arms": 3, "externality": 1.0}
    market |= {"choice": "hardmax_random", "choice_epsilon": 0.5}
    won, _ = play_parallel(competing_bandits_v0.parallel_env(**market), [name, "greedy"], seed=5)
    assert simulate([name, "greedy"], 1, seed=5, **market).market_share[0].tolist() == (won / 300).tolist()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "market",
    [{"n_arms": 1}, {"horizon": 1}, {"externality": 1000}, {"instance": [0.0, 0.0], "externality": 1}],
)
def test_extreme_markets_give_valid_games(name, market):
    result = simulate([name, "oracle"], 20, choice="softmax", **{"horizon": 300} | market)
    assert result.market_share.sum(axis=1) == pytest.approx(1)
    assert np.isfinite(result.regret).all()


def test_without_externalities_elimination_drops_the_poor_arms():
    market = {"instance": [0.2, 0.9, 0.4], "warm_start": 0, "horizon": 10_000}
    # Balancing to the end would cost over 5,000.
    assert simulate(["balanced_elimination"], 50, **market).regret.max() < 200


def test_labels_are_the_registered_names():
    assert [make_policy(name).label for name in ["UCB", "rec", "BE", "be-ae"]] == NAMES


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("ucb(gamma=-1)", "gamma"),
        ("rec(customers=0.5)", "customers"),
        ("balanced(stop=round)", "Did you mean 'rounds'"),
        ("balanced(scale=0)", "scale"),
        ("be_ae(width=0)", "width"),
        ("be_ae(ties=last)", "ties"),
    ],
)
def test_a_bad_option_is_named(policy, cause):
    with pytest.raises(ValueError, match=cause):
        make_policy(policy)
