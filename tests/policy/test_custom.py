import re

import gymnasium
import numba
import numpy as np
import pytest

from competing_bandits_env import (
    Player,
    Policy,
    batched,
    competing_bandits_v0,
    compiled,
    make_policy,
    simulate,
)
from competing_bandits_env.cli import main
from support import ID, play_parallel, play_single

MARKET = {
    "horizon": 80,
    "warm_start": 4,
    "head_start": 6,
    "incumbent_keeps": "reputation",
    "choice": "softmax",
}


def noisy(firm):
    return (
        np.argmax((firm.successes + firm.reputation) / (firm.pulls + 1))
        if firm.random() < 0.8
        else firm.round % 10
    )


@batched
def noisy_batch(firms):
    best = ((firms.successes + firms.reputation[:, None]) / (firms.pulls + 1)).argmax(axis=1)
    return np.where(firms.random() < 0.8, best, firms.round % 10)


class ShiftOnLoss(Policy):
    def __init__(self):
        self.losses = []

    def act(self, firm):
        return len(self.losses) % firm.n_arms

    def learn(self, arm, reward):
        if not reward:
            self.losses.append(arm)


@batched(memory=1)
def shift_batch(firms):
    firms.memory[:, 0] += (firms.customers > 0) & (firms.last_reward == 0)
    return firms.memory[:, 0].astype(int) % firms.n_arms


@compiled(memory=1)
def shift_compiled(firm):
    firm.memory[0] += firm.customers > 0 and firm.last_reward == 0
    return int(firm.memory[0]) % firm.n_arms


@pytest.mark.parametrize(
    "forms",
    [[noisy, noisy_batch, compiled(noisy), numba.njit(noisy)], [ShiftOnLoss(), shift_batch, shift_compiled]],
    ids=["stateless", "stateful"],
)
def test_plain_batched_and_compiled_forms_play_alike_everywhere(forms):
    """The PettingZoo loop also asks in rounds that go to the rival, which must not change what is learned."""
    expected = simulate([forms[0]] * 2, 3, seed=5, **MARKET).market_share * 80
    assert expected[:, 0].std() > 0
    for form in map(make_policy, forms):
        assert (simulate([form] * 2, 3, seed=5, **MARKET).market_share * 80 == expected).all()
        parallel, single = (
            competing_bandits_v0.parallel_env(**MARKET),
            gymnasium.make(ID, rivals=[form], **MARKET),
        )
        players = {agent: Player(form, parallel, agent) for agent in parallel.possible_agents}
        for game, seed in enumerate([5, None, None]):
            assert play_parallel(parallel, None, seed, players)[0] == pytest.approx(expected[game])
            assert play_single(single, form, seed)[0] == pytest.approx(expected[game, 0])


def test_a_policys_generator_is_seeded_by_the_game():
    def policy(firm):
        return firm.rng.integers(firm.n_arms)

    few, many = (simulate([policy], n, horizon=20, instance=[0, 1]).regret for n in (3, 200))
    assert (few == many[:3]).all() and many.mean() == pytest.approx(10, abs=0.7)


def test_a_plain_policy_cannot_harm_the_market():
    def vandal(firm):
        firm.pulls[:] = firm.observation[:] = 0
        assert firm.pulls[1] == firm.customers and firm.observation.any()
        return 1

    assert simulate([vandal], 2, horizon=10, instance=[0, 1]).total_reward.tolist() == [10, 10]


@pytest.mark.parametrize(
    ("policy", "shown"),
    [
        (lambda firm: 10, "10"),
        (lambda firm: -1, "-1"),
        (lambda firm: 1.5, "1.5"),
        (lambda firm: None, "None"),
        (batched(lambda firms: firms.customers - 1), "-1"),
        (batched(lambda firms: firms.reputation + 0.5), "0.5"),
        (compiled(lambda firm: 10), "10"),
        (compiled(lambda firm: np.int8(-1)), "-1"),
    ],
)
def test_an_arm_that_does_not_exist_is_refused(policy, shown):
    message = re.escape(f"policy '<lambda>' must be a whole number from 0 to 9; got {shown}.")
    with pytest.raises(ValueError, match=message):
        simulate(["greedy", policy], 200)
    with pytest.raises(ValueError, match=message):
        play_parallel(competing_bandits_v0.parallel_env(), ["greedy", policy])


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        (batched(lambda firms: 0), ValueError, "one arm for each firm"),
        (compiled(lambda firm: 0.5), ValueError, "returns float64"),
        (compiled(lambda firm: firm.means.argmax()), ValueError, "Numba cannot compile"),
        (compiled(lambda firm: firm.pulls[99]), IndexError, "out of bounds"),
    ],
)
def test_faults_in_a_policy_are_reported(policy, error, message):
    with pytest.raises(error, match=message):
        simulate([policy], 200)


def test_only_the_oracle_is_told_the_best_arm():
    with pytest.raises(ValueError, match="firm has no 'best_arm'"):
        simulate([compiled(lambda firm: firm.best_arm)], 1)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("TS", "thompson"),
        ("greedy(label=thompson)", "thompson"),
        ("dEg(epsilon=0.1)", "epsilon_greedy(epsilon=0.1)"),
        ("Greedy(ties=first, prior=[1, 1])", "greedy(ties=first)"),
        ("competing_bandits_agents:BayesIndex(c=2)", "bayes_index(c=2.0)"),
    ],
)
def test_names(text, label):
    assert make_policy(text).label == label == make_policy(label).label


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("thomson", "Unknown policy 'thomson'. Did you mean 'thompson'?"),
        ("greedy(tie=first)", "Did you mean 'ties'?"),
        ("greedy(ties=last)", "ties must be one of 'random', 'first'; got 'last'"),
        ("greedy(1)", "written like"),
        ("epsilon_greedy(epsilon=2)", "epsilon must be a number of at least 0 and at most 1; got 2"),
        ("thompson(prior=(0, 1))", "prior[0] must be"),
        ("nowhere.py:policy", "there is no file 'nowhere.py'"),
        ("no_such_module:policy", "No module named 'no_such_module'"),
        (3, "A policy must be a name"),
    ],
)
def test_bad_names(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        make_policy(text)


@pytest.mark.parametrize("path", ["my_firms.py:second", "my_firms:second"])
def test_the_command_line_takes_an_import_path(path, tmp_path, monkeypatch, capsys):
    (tmp_path / "my_firms.py").write_bytes(b"\xef\xbb\xbfdef second(firm):\r\n    return 1\r\n")
    monkeypatch.chdir(tmp_path)
    assert main(["play", path, "random", "--instance", "0,1", "--horizon", "50", "--n-games", "5"]) == 0
    assert re.search(r"firm_0 \(second\) +1.000 \+-", capsys.readouterr().out)
