"""Gymnasium's vector wrappers on the multi-agent environment."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers.vector import DictInfoToList, NormalizeReward, RecordEpisodeStatistics

from competing_bandits_env.competing_bandits_v0 import vector_env
from competing_bandits_env.envs.firm_slots import FirmSlots
from support import SHORT, parallel_rounds

MARKET = SHORT | {"n_firms": 3, "choice": "softmax"}
ARMS = np.random.default_rng(0).integers(10, size=(33, 2, 3))  # rounds, markets, firms


@pytest.mark.parametrize("wrapper", [RecordEpisodeStatistics, NormalizeReward])
def test_mo_gymnasium_7_a_reward_wrapper_says_why_it_cannot_wrap_the_markets(wrapper):
    if wrapper is NormalizeReward and gymnasium.__version__.startswith("1.2."):
        pytest.skip("This release's NormalizeReward reads no metadata, so it cannot be noticed.")
    with pytest.raises(ValueError, match=f"{wrapper.__name__} needs one reward .* FirmSlots"):
        wrapper(vector_env(2))


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_mo_gymnasium_7_reward_wrappers_work_on_a_slot_for_each_firm(mode):
    slots = FirmSlots(vector_env(2, autoreset_mode=mode, **MARKET))
    envs = DictInfoToList(NormalizeReward(RecordEpisodeStatistics(slots)))
    assert envs.reset(seed=4)[0] in envs.observation_space
    for arms in ARMS:
        observations, rewards, terminated, _, infos = envs.step(arms.ravel())
    games = [parallel_rounds(MARKET, 4 + market, ARMS[:, market]) for market in range(2)]
    paid = np.hstack([game["rewards"] for game in games])
    assert terminated.tolist() == [True] * 6
    assert [info["episode"]["r"] for info in infos] == paid.sum(axis=0).tolist()
    assert rewards / rewards.max() == pytest.approx(paid[-1]) and rewards.max() != 1
    last = observations if mode == "next_step" else [info["final_obs"] for info in infos]
    np.testing.assert_array_equal(last, np.vstack([game["after"][-1] for game in games]))


def test_a_partial_reset_takes_whole_markets():
    envs = FirmSlots(vector_env(2, **SHORT))
    envs.reset(seed=0)
    envs.step([0, 0, 0, 0])
    _, infos = envs.reset(options={"reset_mask": np.array([False, False, True, True])})
    assert infos["round"].tolist() == [1, 1, 0, 0]
    with pytest.raises(ValueError, match="the same for all the firms of a market"):
        envs.reset(options={"reset_mask": np.array([False, True, True, True])})
    with pytest.raises(ValueError, match=r"must be \(4,\)"):
        envs.step([0, 0])
