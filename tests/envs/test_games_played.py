import gymnasium
import numpy as np
import pytest

from competing_bandits_env import competing_bandits_v0, simulate
from competing_bandits_env.envs.firm_slots import FirmSlots

BRIEF = {"warm_start": 2, "horizon": 6}


def test_a_game_counts_from_its_first_step():
    env = gymnasium.make("CompetingBandits-v0", **BRIEF).unwrapped
    counts = [env.games_played]
    for seed in (5, None, None, 5):
        env.reset(seed=seed)
        env.reset()
        counts.append(env.games_played)
        env.step(0)
        counts.append(env.games_played)
    assert counts == [0, 0, 1, 1, 2, 2, 3, 3, 4]
    with pytest.raises(AttributeError):
        env.games_played = 0


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("options", [{}, {"stride": 0.5}, {"head_start": 3, "incumbent": 1, "warm_start": 0}])
def test_the_count_matches_a_users_own_through_resets_and_saved_states(mode, options):
    envs = gymnasium.make_vec("CompetingBandits-v0", 5, autoreset_mode=mode, **BRIEF | options)
    rng, played = np.random.default_rng(0), 0
    envs.reset(seed=1)
    is_new, is_over = np.ones(5, bool), np.zeros(5, bool)
    saved = envs.get_state(), is_new.copy(), is_over.copy()
    for event in rng.integers(20, size=600):
        if event == 0:
            mask = rng.random(5) < 0.7
            envs.reset(seed=[None, 9][rng.integers(2)], options={"reset_mask": mask})
            is_new, is_over = is_new | mask, is_over & ~mask
        elif event == 1:
            saved = envs.get_state(), is_new.copy(), is_over.copy()
        elif event == 2:
            state, is_new, is_over = saved
            envs.set_state(state)
        else:
            ended = envs.step(rng.integers(10, size=5))[2]
            played += is_new.sum()
            is_new, is_over = (is_over, ended) if mode == "next_step" else (ended, is_over)
        assert envs.games_played == played
    assert played > 200


def test_the_multi_agent_environments_count_markets():
    parallel, aec = competing_bandits_v0.parallel_env(**BRIEF), competing_bandits_v0.env(**BRIEF)
    for _ in range(3):
        parallel.reset()
        while parallel.agents:
            parallel.step(dict.fromkeys(parallel.agents, 0))
        aec.reset()
        for _ in aec.agent_iter():
            aec.step(None if aec.last()[2] else 0)
    slots = FirmSlots(competing_bandits_v0.vector_env(4, autoreset_mode="same_step", **BRIEF))
    slots.reset(seed=0)
    for _ in range(3 * 8):
        slots.step(np.zeros(8, int))
    assert (parallel.games_played, aec.games_played, slots.games_played) == (3, 3, 12)


def test_queued_games_are_those_of_simulate():
    envs = gymnasium.make_vec("CompetingBandits-v0", 3, rivals=["greedy"], horizon=200)
    envs.queue_games(7, [4, 0, 9])
    envs.reset()
    shares = np.full(3, np.nan)
    while np.isnan(shares).any():
        _, _, ended, _, infos = envs.step(np.zeros(3, int))
        shares = np.where(ended & np.isnan(shares), infos["market_share"], shares)
    direct = simulate(["one_arm", "greedy"], 10, seed=7, horizon=200).market_share[[4, 0, 9], 0]
    assert shares == pytest.approx(direct) and len(set(direct)) > 1
    with pytest.raises(ValueError, match="one for each copy"):
        envs.queue_games(7, [1])
