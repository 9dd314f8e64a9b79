"""A batched rival is asked about many rounds at once when it holds up a step. No game may change."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from competing_bandits_env import batched, reputation_rule
from competing_bandits_env.policy import games
from competing_bandits_env.policy.drivers.batch import BatchDriver
from support import GRID, ID

N_ENVS, HORIZON = 6, 200


@pytest.fixture
def asked(monkeypatch):
    """How many states each call of a batched policy was given."""
    sizes, ask = [], BatchDriver._ask
    monkeypatch.setattr(BatchDriver, "_ask", lambda *given: (sizes.append(len(given[2])), ask(*given))[1])
    return sizes


def make(rivals, **settings):
    envs = gymnasium.make_vec(ID, N_ENVS, rivals=rivals, **settings | {"horizon": HORIZON})
    envs.reset(seed=0)
    return envs


def steps(envs, count=45):
    """All that a learner who pulls arms at random is told."""
    arms = np.random.default_rng(0).integers(envs.single_action_space.n, size=(count, N_ENVS))
    told = [envs.step(row) for row in arms]
    return [[each.tolist() for each in (*step[:4], *step[4].values())] for step in told]


def unaided(monkeypatch, rivals, **settings):
    with monkeypatch.context() as patch:
        patch.setattr(games, "_STALL", -1)
        return steps(make(rivals, **settings))


def greedy(firms):
    return ((firms.successes + 1) / (firms.pulls + 2)).argmax(axis=1)


def thompson(firms):
    return firms.beta(firms.successes + 1, firms.pulls - firms.successes + 1).argmax(axis=1)


def reads_everything(firms):
    seen = firms.customers + firms.last_arm + firms.last_reward + firms.round + firms.phase + firms.horizon
    seen = seen + (100 * (firms.reputation + firms.observation.sum(axis=1) + firms.random())).astype(int)
    return np.where(seen % 5, greedy(firms), seen // 5 % firms.n_arms)


@pytest.mark.parametrize("function", [greedy, thompson])
def test_a_learner_that_has_lost_costs_few_calls(function, asked, monkeypatch):
    expected = unaided(monkeypatch, [batched(function)], warm_start=2)
    calls, states = len(asked), sum(asked)
    asked.clear()
    assert steps(make([batched(function)], warm_start=2)) == expected
    assert len(asked) < calls / 4 and sum(asked) < 6 * states


@pytest.mark.parametrize("settings", [*GRID[:1], *GRID[2:], {"max_cycles": 90}, {"render_mode": "ansi"}])
def test_every_kind_of_market_plays_alike(settings, asked, monkeypatch):
    policy = batched(reads_everything, observation="public")
    rivals = [policy, {policy: 1, "thompson": 1, batched(greedy): 1}, policy][
        : settings.get("n_firms", 2) - 1
    ]
    expected, calls = unaided(monkeypatch, rivals, **settings), len(asked)
    monkeypatch.setattr(games, "_STALL", 0)
    assert steps(make(rivals, **settings)) == expected and len(asked) - calls < calls


def test_copies_and_new_settings_play_alike(monkeypatch):
    played = []
    for stall in (-1, 0):
        monkeypatch.setattr(games, "_STALL", stall)
        envs = make([batched(reads_everything)], warm_start=2, window=20)
        steps(envs, 10)
        twins = [copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))]
        envs.unwrapped.change_settings(window=150, horizon=170)
        played.append([steps(each) for each in (envs, *twins)])
    assert played[0] == played[1]


def test_a_policy_that_has_memory_is_asked_only_about_real_states(asked, monkeypatch):
    @batched(memory=1)
    def counts_losses(firms):
        firms.memory[:, 0] += firms.last_reward == 0
        return (greedy(firms) + (firms.memory[:, 0] % 7 == 0)) % 10

    monkeypatch.setattr(games, "_STALL", 0)
    steps(make([counts_losses]), 25)
    assert max(asked) <= N_ENVS


def in_turn(firms):
    if (firms.pulls.max(axis=1) > firms.pulls.min(axis=1) + 1).any():
        raise KeyError("no game comes to this")
    return firms.customers % firms.n_arms


def test_only_an_error_in_a_real_state_is_raised(monkeypatch):
    monkeypatch.setattr(games, "_STALL", 0)
    assert steps(make([batched(in_turn)])) == unaided(monkeypatch, [batched(in_turn)])
    with pytest.raises(ValueError, match=r"The arm from policy '<lambda>' must be .* got 10"):
        steps(make([batched(lambda firms: np.where(firms.customers == 90, 10, greedy(firms)))]))


def test_a_rule_that_fails_on_a_guess_leaves_the_game_as_it_was(monkeypatch):
    @reputation_rule(memory=1)
    def alternating(review):
        review.memory[0] += 1
        return 0.5 if review.reward == review.memory[0] % 2 or review.reward == 0 else 2.0

    # The rival's customers get 1, 0, 1, 0 and so on. The learner's all get 0.
    rival, played = batched(lambda firms: firms.customers % 2), []
    for stall in (-1, 0):
        monkeypatch.setattr(games, "_STALL", stall)
        envs = make([rival], instance=[1, 0], reputation=alternating, warm_start=1)
        for _ in range(20):
            envs.step(np.ones(N_ENVS, int))
        played.append(envs.unwrapped.games.firms["pulls"].tolist())
    assert played[0] == played[1]


def test_a_policy_that_cannot_be_guessed_is_seldom_asked_in_vain(asked, monkeypatch):
    restless = batched(lambda firms: (firms.last_arm + 1 + firms.pulls[:, 0] * 7 % 5) % 10)
    settings = {"instance": [0.5] * 10, "entry": [HORIZON - 1, 0], "warm_start": 0}
    expected, states = unaided(monkeypatch, [restless], **settings), sum(asked)
    assert steps(make([restless], **settings)) == expected and sum(asked) - states < 2 * states
