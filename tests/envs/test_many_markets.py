import copy
import pickle

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

from competing_bandits_env import Player, choice_rule, compiled, simulate
from competing_bandits_env.competing_bandits_v0 import env as aec_env
from competing_bandits_env.competing_bandits_v0 import parallel_env, vector_env
from support import MANY_LEARNERS, SHORT, assert_plays_parallel_games, play_parallel


def sampled(envs, n_rounds):
    envs.action_space.seed(0)
    return np.array([envs.action_space.sample() for _ in range(n_rounds)])


@pytest.mark.parametrize("settings", MANY_LEARNERS)
def test_same_step_resets_play_the_parallel_games(settings):
    envs, rounds = vector_env(3, autoreset_mode="same_step", **settings), []
    arms, (before, _) = sampled(envs, 90), envs.reset(seed=5)
    for actions in arms:
        state = envs.state()
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        assert observations in envs.observation_space and state[0] in envs.single_state_space
        ended = terminated | truncated
        after = [infos["final_obs"][at] if ended[at] else observations[at] for at in range(3)]
        rounds.append((before, after, rewards, terminated, truncated, state))
        before = observations
    names = ("before", "after", "rewards", "terminated", "truncated", "state")
    assert_plays_parallel_games(settings, 5, arms, **dict(zip(names, zip(*rounds, strict=True), strict=True)))


@pytest.mark.parametrize("settings", MANY_LEARNERS)
def test_next_step_resets_spend_a_step_that_pays_nothing(settings):
    envs, rounds, arms = vector_env(1, **settings), [], []
    (before, _), ended = envs.reset(seed=5), False
    for actions in sampled(envs, 90):
        after, rewards, terminated, truncated, infos = envs.step(actions)
        if ended:
            assert not (
                rewards.any() or terminated or truncated or infos["served"].any() or infos["round"].any()
            )
        else:
            arms.append(actions)
            rounds.append((before, after, rewards, terminated, truncated))
        before, ended = after, terminated or truncated
    names = ("before", "after", "rewards", "terminated", "truncated")
    played = dict(zip(names, zip(*rounds, strict=True), strict=True))
    assert_plays_parallel_games(settings, 5, np.array(arms), **played)


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_served_marks_the_actions_that_counted(mode):
    settings = SHORT | {"n_firms": 3, "head_start": 4, "choice": "softmax", "autoreset_mode": mode}
    first, second = vector_env(8, **settings), vector_env(8, **settings)
    first.reset(seed=0), second.reset(seed=0)
    counted = 0
    for actions in sampled(first, 37):
        observations, _, _, _, infos = first.step(actions)
        counted += infos["served"].sum()
        assert (second.step(np.where(infos["served"], actions, 0))[0] == observations).all()
    assert counted == 8 * (4 + 3 * 3 + 30)


def test_a_partial_reset_and_a_copy_leave_other_markets_alone():
    envs = vector_env(3)
    envs.reset(seed=0)
    before = envs.step([[0, 1]] * 3)[0]
    after, _ = envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert (after[[0, 2]] == before[[0, 2]]).all()
    twin = pickle.loads(pickle.dumps(envs))
    outcome = envs.step([[2, 2]] * 3)
    assert outcome[4]["round"].tolist() == [[2, 2], [1, 1], [2, 2]]
    assert (twin.step([[2, 2]] * 3)[0] == outcome[0]).all()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 1, 2], r"\(3, 2\): one arm for each learner"),
        ([[0, 1, 2]] * 2, r"got \(2, 3\)"),
        ([[0.0, 1.0]] * 3, "integer type"),
        ([[0, 1], [0, 1], [0, 10]], r"actions\[2, 1\] must be .* 0 to 9; got 10"),
    ],
)
def test_bad_actions_are_refused_and_change_nothing(actions, message):
    envs = vector_env(3)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        envs.step(actions)
    assert (envs.step([[0, 0]] * 3)[4]["round"] == 1).all()


@pytest.mark.parametrize(
    "settings", [{}, {"data_sharing": 0.5, "drift": 0.02, "head_start": 6, "incumbent": 2}]
)
def test_learners_and_rivals_play_the_games_of_simulate(settings):
    firms, settings = ["ucb", "TS", "ppo_uniform", lambda firm: firm.customers % 2], SHORT | settings
    expected = simulate(firms, 4, seed=3, choice="softmax", **settings).market_share
    env = parallel_env(rivals=firms[2:], n_firms=4, choice="softmax", **settings)
    assert env.possible_agents == ["firm_0", "firm_1"]
    for game in range(4):
        totals, _ = play_parallel(env, firms[:2], None if game else 3)
        assert (totals / 30).tolist() == expected[game, :2].tolist()
    parallel_api_test(env, 50)


def test_rivals_must_leave_an_agent():
    assert aec_env(rivals=["greedy", "ucb"]).possible_agents == ["firm_0"]
    with pytest.raises(ValueError, match="n_firms must be more than 2, the number of rivals"):
        parallel_env(rivals=["greedy", "ucb"], n_firms=2)
    with pytest.raises(ValueError, match="agent must be one of 'firm_0'"):
        Player("greedy", parallel_env(rivals=["greedy"]), "firm_1")


def test_only_the_state_tells_which_rival_was_drawn():
    nosy = compiled(lambda firm: 1, observation="public")
    envs = vector_env(4000, rivals=[{"greedy": 1, nosy: 3}], horizon=5)
    observations, infos = envs.reset(seed=0)
    drawn = envs.state()[:, -2:]
    assert (drawn.sum(axis=1) == 1).all() and drawn[:, 1].mean() == pytest.approx(0.75, abs=0.03)
    assert [labels == ["greedy"] for labels in envs.current_rivals()] == (drawn[:, 0] == 1).tolist()
    alone = vector_env(4000, rivals=["ucb"], horizon=5)
    expected, expected_infos = alone.reset(seed=0)
    for _ in range(20):  # the warm start, in which nothing of a rival reaches a firm
        assert (observations == expected).all()
        assert all((infos[key] == expected_infos[key]).all() for key in infos)
        (observations, *_, infos), (expected, *_, expected_infos) = (
            each.step(np.zeros((4000, 1), int)) for each in (envs, alone)
        )


def test_a_rules_error_is_named_and_needs_a_reset():
    env = parallel_env(choice=choice_rule(lambda market: 7), warm_start=1)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"choice rule .* got 7"):
        env.step({"firm_0": 0, "firm_1": 0})
    with pytest.raises(RuntimeError, match="reset"):
        copy.deepcopy(env).step({"firm_0": 0, "firm_1": 0})
