"""A user's own rules and index policies."""

import pickle
import re

import gymnasium
import numpy as np
import pytest

from competing_bandits_env import (
    MarketConfig,
    Policy,
    choice_rule,
    competing_bandits_v0,
    index_policy,
    make_policy,
    reputation_rule,
    simulate,
    sweep,
    tournament,
)
from competing_bandits_env.cli import main
from competing_bandits_env.usercode.inspection import reads_only
from support import ID, play_parallel, play_single

BUSY = {"horizon": 80, "head_start": 5, "incumbent_keeps": "data", "entry": [0, 7, 0], "review_rate": 0.8}
FIRMS = ["greedy", "thompson", "epsilon_greedy"]


def played(firms=FIRMS, **settings):
    result = simulate(firms, 40, **BUSY | settings)
    return result.market_share.tolist(), result.total_reward.tolist()


@choice_rule
def best(market, epsilon=0.0):
    standings = market.reputations + market.loyalty * (np.arange(market.n_firms) == market.previous)
    options = np.flatnonzero(market.open & (standings == standings[market.open].max()))
    place = market.random()
    if market.random() < epsilon:
        options = np.flatnonzero(market.open)
    return options[int(place * len(options))]


@reputation_rule(memory=2)
def lifetime(review, prior=0):
    review.memory += np.array([review.reward, 1])
    return (review.memory[0] + prior) / (review.memory[1] + 2 * prior)


@index_policy
def hopeful(firm, arm, extra=0):
    return (firm.successes[arm] + 1 + extra) / (firm.pulls[arm] + 2 + extra)


@index_policy
def with_everything(firm, arm):
    return ((firm.successes + 1) / (firm.pulls + 2))[arm] + 0 * firm.reputation


def test_rules_that_restate_built_in_ones_play_the_same_games():
    assert played(choice=best) == played() != played(loyalty=1) == played(choice=best, loyalty=1)
    assert played(choice=best(epsilon=0.3)) == played(choice="hardmax_random", choice_epsilon=0.3)
    assert played(reputation=lifetime) == played(window=1000) != played(window=5)
    assert best(epsilon=0.3).address() == best(epsilon=0.7).address()
    averaged = reputation_rule(lifetime.function, memory=lambda config: 2, initial=0.5)(prior=1)
    assert played(reputation=averaged, warm_start=0) == played(reputation="bayesian_average", warm_start=0)


@pytest.mark.parametrize("sharing", [0, 0.5])
def test_an_index_policy_that_restates_greedy_plays_its_games(sharing):
    market = {"data_sharing": sharing, "choice": "softmax"}
    assert (
        played([hopeful] * 3, **market)
        == played([with_everything] * 3, **market)
        == played(["DG"] * 3, **market)
    )
    assert played([hopeful(extra=2)] * 3, **market) == played(["DG(prior=(3, 1))"] * 3, **market)


@pytest.mark.parametrize(
    ("index", "own_counts"),
    [
        (lambda firm, arm: np.sqrt(firm.successes[arm] / firm.n_arms) - firm.pulls[arm], True),
        (lambda firm, arm: firm.pulls[arm] * firm.customers, False),
        (lambda firm, arm: firm.pulls[arm - 1], False),
        (lambda firm, arm: firm.pulls.sum() + firm.pulls[arm], False),
        (lambda firm, arm: firm.beta(1, firm.pulls[arm] + 1), False),
        (lambda firm, arm: max(firm, arm), False),
        (lambda firm, arm: ((arm := 0), firm.pulls[arm]), False),
        (lambda firm, arm: (lambda: firm.customers)(), False),
    ],
)
def test_only_an_index_of_the_arms_own_counts_is_cached(index, own_counts):
    assert reads_only(index.__code__, ["n_arms"], ["pulls", "successes"]) == own_counts


def test_every_interface_takes_them_and_so_does_a_pickle():
    market = BUSY | {"choice": best(epsilon=0.5), "reputation": lifetime}
    firms = [hopeful, *FIRMS[1:]]
    expected = simulate(firms, 1, seed=4, **market).market_share[0] * 80
    env = pickle.loads(pickle.dumps(competing_bandits_v0.parallel_env(**market)))
    assert play_parallel(env, firms, 4)[0] == pytest.approx(expected)
    assert play_single(gymnasium.make(ID, rivals=firms[1:], **market), hopeful, 4)[0] == pytest.approx(
        expected[0]
    )
    assert set(tournament(["DG", hopeful], 5, **market).to_dataframe().choice) == {"best(epsilon=0.5)"}


def test_they_are_named_in_text_and_their_options_are_swept(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rules = tmp_path / "rules.py"
    rules.write_text("def fixed(market, firm=0, unused=0): return firm\n")
    assert main(["play", "DG", "DG", "--games", "2", "--choice", "rules.py:fixed(firm=1, unused=3)"]) == 0
    assert re.search(r"firm_1 \(greedy\) +1.000", capsys.readouterr().out)
    study = {"policies": ["DG"], "n_games": 2, "grid": {"choice": ["rules.py:fixed"], "fixed.firm": [0, 1]}}
    table = sweep(study, "out").query("firm == 1")
    assert (table.choice.tolist(), table.market_share.tolist()) == (["fixed", "fixed(firm=1)"], [0, 1])
    rules.write_text("def fixed(market, firm=0): return 1 - firm\n")
    with pytest.raises(ValueError, match=r"differs in: settings\.choice"):
        sweep(study, "out")


def test_a_rules_draws_are_independent():
    @choice_rule(memory=1)
    def repeats(market):
        draws = np.array([market.random() for _ in range(3)])
        again, market.memory[0] = draws[0] == market.memory[0], draws[2]
        return again or draws[2] < 0.25

    assert simulate(["DG"] * 2, 20, choice=repeats).market_share[:, 1].mean() == pytest.approx(0.25, abs=0.01)


def vandal(market):
    reputations = market.reputations
    reputations[0] = 9
    return market.reputations[0] > 1


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        (
            {"choice": lambda market: 1},
            ValueError,
            "'<lambda>' must return a firm that exists and has entered; got 1",
        ),
        ({"choice": lambda market: market.previous}, ValueError, "has entered; got -1"),
        ({"choice": lambda market: 3}, ValueError, "has entered; got 3"),
        ({"choice": lambda market: 0.5}, ValueError, "must always return a whole number"),
        ({"choice": lambda market: int(market.memory[0])}, IndexError, "in the choice rule '<lambda>'"),
        ({"choice": lambda market: market.means.argmax()}, ValueError, "market has no 'means'"),
        ({"choice": lambda market: np.random.randint(2)}, ValueError, r"Draw from market\.random"),
        ({"choice": lambda market: 0, "loyalty": 0.1}, ValueError, "never reads market.loyalty"),
        (
            {"choice": lifetime},
            ValueError,
            "choice must be a choice rule, but 'lifetime' is a reputation rule",
        ),
        ({"reputation": lambda review: np.nan}, ValueError, "must return a number from 0 to 1; got nan"),
        ({"reputation": lambda review: review.round}, ValueError, "from 0 to 1; got 2"),
        ({"reputation": lambda review: 1 / review.round}, ZeroDivisionError, "in the reputation rule"),
        ({"firms": [index_policy(lambda firm, arm: np.log(arm - 1.0))] * 3}, ValueError, "got NaN"),
        ({"firms": [index_policy(lambda firm, arm: firm.memory[0])] * 3}, ValueError, "firm has no 'memory'"),
        (
            {"firms": [index_policy(lambda firm, arm: firm.pulls)] * 3},
            ValueError,
            "must always return a number",
        ),
        ({"firms": [best] * 3}, ValueError, "'best' is a choice rule"),
    ],
)
def test_a_fault_names_its_rule(settings, error, message):
    with pytest.raises(error, match=message):
        played(**settings)


def test_a_rule_cannot_change_the_market():
    assert simulate(["DG"] * 2, 3, choice=vandal).market_share[:, 0].tolist() == [1] * 3


class Tally(Policy):
    def __init__(self):
        self.counts = np.zeros((2, 10))

    def act(self, firm):
        assert (self.counts == [firm.pulls, firm.successes]).all()
        return int(firm.random() * firm.n_arms)

    def learn(self, arm, reward):
        self.counts[:, arm] += 1, reward


@pytest.mark.parametrize("keeps", ["both", "reputation"])
def test_a_plain_policy_learns_every_shared_result(keeps):
    config = MarketConfig(
        **BUSY | {"data_sharing": 0.6, "choice": "softmax", "warm_start": 0, "incumbent_keeps": keeps}
    )
    firms = [make_policy(Tally)] * 3
    expected = simulate(firms, 1, seed=1, config=config).market_share[0] * 80
    assert play_parallel(competing_bandits_v0.parallel_env(config=config), firms, 1)[0] == pytest.approx(
        expected
    )
    assert play_single(gymnasium.make(ID, rivals=firms[1:], config=config), Tally, 1)[0] == pytest.approx(
        expected[0]
    )


def test_an_option_named_loyalty_is_not_the_setting():
    def sticky(market, loyalty=0.1):
        return market.previous if market.previous >= 0 and market.random() < loyalty else 0

    def reads_it(market, loyalty=0.1):
        return int(market.random() < market.loyalty + loyalty)

    with pytest.raises(ValueError, match=r"never reads market\.loyalty"):
        MarketConfig(choice=sticky, loyalty=0.2)
    assert MarketConfig(choice=reads_it, loyalty=0.2).loyalty == 0.2
