import copy
import gc
import multiprocessing
import pickle
import threading
import time

import gymnasium
import numpy as np
import pytest

from competing_bandits_env import batched, competing_bandits_v0, compiled
from competing_bandits_env.market import runner
from competing_bandits_env.policy import games
from support import ID, SHORT, assert_same

N = 301  # which does not split evenly


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(games, "available_cores", lambda: 3)
    monkeypatch.setattr(runner, "_SMALLEST_SLICE", 64)


def make_vec(n, **settings):
    return gymnasium.make_vec(ID, n, **settings)


def assert_alike(ours, theirs, steps):
    theirs.action_space.seed(0)
    for _ in range(steps):
        actions = theirs.action_space.sample()
        assert_same(ours.step(actions), theirs.step(actions))


@pytest.mark.parametrize("make", [make_vec, competing_bandits_v0.vector_env])
@pytest.mark.parametrize(
    "settings",
    [
        {"rivals": [["thompson", "greedy"]]},
        {"instance": lambda rng, n_arms: rng.random(n_arms), "autoreset_mode": "same_step"},
        {"rivals": [batched(lambda firms: firms.customers % 3)]},
        {"rivals": ["oracle"], "horizon": 3000},  # more rounds in a step than one call may play
    ],
)
def test_threads_play_the_games_of_one(make, settings):
    ours, theirs = (make(N, workers=workers, **SHORT | settings) for workers in (3, 1))
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    assert_alike(ours, theirs, 40)
    for envs in (ours, theirs):
        envs.change_settings(window=7, horizon=11)
    assert_alike(pickle.loads(pickle.dumps(copy.deepcopy(ours))), theirs, 40)


def test_a_bad_action_in_the_last_part_changes_no_game():
    ours, theirs = (make_vec(N, workers=workers, **SHORT) for workers in (3, 1))
    ours.reset(seed=0), theirs.reset(seed=0)
    with pytest.raises(ValueError, match=rf"actions\[{N - 1}\]"):
        ours.step([0] * (N - 1) + [99])
    assert_alike(ours, theirs, 3)


@compiled
def slow_then_wrong(firm):
    total = 0.0
    for _ in range(20_000):  # long enough for the helpers to wake and take their parts
        total += firm.random()
    return 99 if firm.customers == 2 and total > 0 else 0


@pytest.mark.parametrize("slot", [0, N - 1])
def test_a_policy_that_fails_on_any_thread_is_named_and_a_reset_recovers(slot):
    envs = competing_bandits_v0.vector_env(N, rivals=[slow_then_wrong], workers=3)
    actions = np.zeros((N, 1), int)
    envs.reset(seed=0)
    envs.step(actions)
    envs.reset(options={"reset_mask": np.arange(N) != slot})
    envs.step(actions)
    with pytest.raises(ValueError, match=r"slow_then_wrong.*99"):
        envs.step(actions)
    envs.reset(seed=0)
    assert (envs.step(actions)[4]["round"] == 1).all()


def play_with_helpers(ours, theirs):
    assert_alike(ours, theirs, 20)
    assert threading.active_count() > 1


def test_a_forked_process_plays_on_with_helpers_of_its_own():
    ours, theirs = (make_vec(N, workers=workers, **SHORT) for workers in (3, 1))
    ours.reset(seed=0), theirs.reset(seed=0)
    child = multiprocessing.get_context("fork").Process(
        target=play_with_helpers, args=(ours, theirs), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_the_helpers_end_with_their_environment():
    before = set(threading.enumerate())
    envs = make_vec(N)
    envs.workers = None
    envs.reset(seed=0)
    helpers = set(threading.enumerate()) - before
    del envs
    deadline = time.monotonic() + 30
    while any(helper.is_alive() for helper in helpers) and time.monotonic() < deadline:
        gc.collect()
    assert helpers and not any(helper.is_alive() for helper in helpers)
