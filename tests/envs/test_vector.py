import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from competing_bandits_env import batched
from support import GRID, ID, SHORT, assert_same

MARKETS = [
    *GRID,
    SHORT | {"max_cycles": 9},
    SHORT | {"max_episode_steps": 3},
    SHORT | {"max_episode_steps": 8},
    SHORT | {"rivals": [["greedy", "thompson", lambda firm: 1], batched(lambda firms: firms.customers % 3)]},
    {
        "rivals": ["oracle"],
        "instance": [1, 1],
        "warm_start": 0,
        "head_start": 2,
        "incumbent": 1,
        "horizon": 5,
    },
]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("settings", MARKETS)
def test_it_matches_gymnasiums_loop_over_single_envs(settings, mode):
    ours = gymnasium.make_vec(ID, 5, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(ID, 5, "sync", {"autoreset_mode": mode}, **settings)
    assert type(ours).__name__ == "VectorMarketEnv" and ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    ours.action_space.seed(0)
    for seed in (7, None, [4, None, 4, 0, 1]):
        assert_same(ours.reset(seed=seed), theirs.reset(seed=seed))
        for _ in range(80):
            actions = ours.action_space.sample()
            assert_same(ours.step(actions), theirs.step(actions))


def test_a_partial_reset_leaves_the_other_games_alone():
    envs = gymnasium.make_vec(ID, 3)
    envs.reset(seed=0)
    before = envs.step([0, 1, 2])[0]
    after, info = envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert (after[[0, 2]] == before[[0, 2]]).all()
    assert info["_round"].tolist() == [False, True, False]
    assert envs.step([0, 0, 0])[4]["round"].tolist() == [2, 1, 2]


def test_a_pool_gives_each_episode_one_of_its_rivals():
    never, always = (lambda firm: 0), (lambda firm: 2)
    envs = gymnasium.make_vec(
        ID, 2000, rivals=[[never, always, always]], instance=[0, 0.9, 1], observation="public"
    )
    envs.reset(seed=0)
    for _ in range(5):
        rivals = envs.step(np.ones(2000, int))[0][:, -1]
    assert set(rivals) == {0, 1}
    assert rivals.mean() == pytest.approx(2 / 3, abs=0.04)


def test_a_pools_rival_is_drawn_again_for_each_episode():
    pool = [lambda firm: 0, lambda firm: 1]
    env = gymnasium.make(ID, rivals=[pool], instance=[0, 1], observation="public")
    drawn = [(env.reset(seed=None if game else 0), env.step(0))[1][0][-1] for game in range(400)]
    assert np.mean(np.diff(drawn) != 0) == pytest.approx(0.5, abs=0.1)


def test_episode_statistics_are_the_market_share():
    envs = RecordEpisodeStatistics(gymnasium.make_vec(ID, 4, **SHORT))
    envs.reset(seed=0)
    episodes = 0
    for _ in range(100):
        _, _, ended, _, info = envs.step(np.zeros(4, int))
        if ended.any():
            episodes += 1
            assert info["episode"]["r"][ended] == pytest.approx(info["market_share"][ended] * 30)
    assert episodes > 2


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 10], r"actions\[1\] must be .* 0 to 9; got 10"),
        ([0], "shape"),
        (0, "shape"),
        ([0.0, 1.5], "integer"),
    ],
)
def test_bad_actions_are_refused_and_change_nothing(actions, message):
    envs = gymnasium.make_vec(ID, 2)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        envs.step(actions)
    assert envs.step([0, 0])[4]["customers"].tolist() == [1, 1]
