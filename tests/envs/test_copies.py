"""Copies, seeds and specs, as each library's users expect them."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
import supersuit
from gymnasium.envs.registration import EnvSpec

from competing_bandits_env import MarketConfig, batched, competing_bandits_v0, compiled, make_policy
from support import ID, SHORT, run_python

MAKERS = {
    "parallel": competing_bandits_v0.parallel_env,
    "aec": competing_bandits_v0.env,
    "single": lambda: gymnasium.make(ID),
    "vector": lambda: gymnasium.make_vec(ID, 2),
}


def next_means(env, **seed):
    env.reset(**seed)
    return env.unwrapped.games.games["means"].tobytes()


@pytest.mark.parametrize("steps_before", [0, 5, 33])
def test_supersuit_89_copies_of_an_env_that_was_reset_differ(steps_before):
    env = competing_bandits_v0.parallel_env(**SHORT)
    env.reset(seed=0)
    for _ in range(steps_before):
        env.step(dict.fromkeys(env.agents, 0))
    copies = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 8)
    copies.reset()
    for _ in range(2):
        assert len({each.par_env.state().tobytes() for each in copies.vec_envs}) == 8
        for _ in range(33):
            copies.step(np.zeros(16, int))


@pytest.mark.parametrize("kind", MAKERS)
def test_being_copied_changes_nothing_and_a_seed_still_fixes_a_copy(kind):
    env, twin = MAKERS[kind](), MAKERS[kind]()
    first = next_means(env, seed=0)
    twin.reset(seed=0)
    copies = [copy.deepcopy(env) for _ in range(3)]
    assert next_means(env) == next_means(twin) != next_means(copies[0]) != next_means(copies[1])
    assert next_means(copies[2], seed=0) == first


@pytest.mark.parametrize("kind", MAKERS)
def test_a_generator_that_is_set_decides_the_games(kind):
    def games(seed):
        env = MAKERS[kind]()
        env.reset(seed=5)
        env.np_random = np.random.default_rng(seed)
        return next_means(env), next_means(env)

    assert games(1) == games(1) != games(2)


@pytest.mark.parametrize("kind", ["single", "vector"])
def test_np_random_seed_replays_an_unseeded_environment(kind):
    env, unplayed = MAKERS[kind](), MAKERS[kind]()
    first = next_means(env)
    assert next_means(env, seed=env.np_random_seed) == first
    seed = unplayed.np_random_seed
    assert next_means(unplayed) == next_means(env, seed=seed)


def trace(env):
    env.reset(seed=1)
    return [env.step(0)[0].tolist() for _ in range(3)]


def test_users_rivals_survive_pickling_into_another_process(tmp_path):
    (tmp_path / "params.py").write_text("SHIFT = 3\n")
    (tmp_path / "rival.py").write_text(
        "import params\n"
        "from competing_bandits_env import batched, compiled\n"
        "def plain(firm): return (firm.customers + params.SHIFT) % 10\n"
        "@batched\ndef batch(firms): return (firms.customers + params.SHIFT) % 10\n"
        "@compiled\ndef fast(firm): return (firm.customers + params.SHIFT) % 10\n"
    )
    rivals = [f"{tmp_path / 'rival.py'}:{name}" for name in ("plain", "batch", "fast")]
    env = gymnasium.make(ID, rivals=rivals, observation="public", instance=lambda rng, n: rng.random(n))
    (tmp_path / "env.pickle").write_bytes(pickle.dumps(env))
    printed = run_python(f"""
        import pickle
        env = pickle.load(open({str(tmp_path / "env.pickle")!r}, "rb"))
        env.reset(seed=1)
        print([env.step(0)[0].tolist() for _ in range(3)])
    """)
    assert printed.strip() == str(trace(env))


@pytest.mark.parametrize(
    "arguments",
    [
        {"config": MarketConfig(instance=[0.2, 0.9], window=2), "horizon": np.int64(9)},
        {"instance": np.array([0.2, 0.9]), "rivals": [make_policy("DEG", epsilon=0.9, label="wild")]},
        {"config": MarketConfig(instance=lambda rng, n_arms: rng.random(n_arms))},
        {"rivals": [[make_policy("ppo_uniform"), lambda firm: 1], batched(lambda firms: firms.customers)]},
        {"rivals": [compiled(lambda firm: firm.round)]},
    ],
)
def test_a_spec_survives_json(arguments):
    env = gymnasium.make(ID, observation="public", **arguments)
    assert trace(gymnasium.make(EnvSpec.from_json(env.spec.to_json()))) == trace(env)
    envs = gymnasium.make_vec(ID, 2, autoreset_mode=gymnasium.vector.AutoresetMode.SAME_STEP, **arguments)
    assert gymnasium.make_vec(EnvSpec.from_json(envs.spec.to_json())).num_envs == 2


def test_gymnasium_1017_max_episode_steps_gives_episodes_of_that_length():
    envs = gymnasium.make_vec(ID, 2, max_episode_steps=3, autoreset_mode="same_step")
    envs.reset(seed=0)
    assert [envs.step([0, 0])[3].all() for _ in range(6)] == [False, False, True] * 2


def play_a_round(env):
    if hasattr(env, "agent_iter"):
        return env.step(0), env.step(0)
    if hasattr(env, "agents"):
        return env.step(dict.fromkeys(env.agents, 0))
    return env.step(np.zeros(env.action_space.shape, int))


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_at_the_reset_keeps_its_seed_and_settings_once_stepped(kind, clone):
    env = MAKERS[kind]()
    env.reset(seed=7, options={"ranges": {"horizon": (5, 500)}, "reward": "satisfaction", "max_cycles": 9})
    env.unwrapped.window = 4
    twin = clone(env)
    play_a_round(twin)
    assert next_means(twin) == next_means(env)
    twin = twin.unwrapped
    assert twin.current_configs() == env.unwrapped.current_configs()
    assert (twin.window, twin.reward, twin.max_cycles) == (4, "satisfaction", 9)


def test_a_copy_that_restarts_some_markets_keeps_its_seed():
    envs = competing_bandits_v0.vector_env(2)
    envs.reset(seed=7)
    some = {"reset_mask": np.array([True, False])}
    assert next_means(copy.deepcopy(envs), options=some) == next_means(envs, options=some)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize("rivals", [None, [{"ucb": 1, "thompson": 9}]])
def test_a_spec_follows_later_changes(make, rivals):
    env = make("CompetingBandits-Drift-Public-v0", rivals=rivals, choice="softmax", choice_temperature=1)
    env.unwrapped.change_settings({"horizon": (5, 500)}, choice="hardmax")
    assert make(env.spec).unwrapped.choice == "hardmax"
    env.unwrapped.reward = "satisfaction"
    env, remade = env.unwrapped, make(EnvSpec.from_json(env.spec.to_json())).unwrapped
    assert (remade.reward, remade.observation) == ("satisfaction", "public")
    for seed in range(8):
        env.reset(seed=seed), remade.reset(seed=seed)
        assert remade.current_configs() == env.current_configs()
        assert remade.current_rivals() == env.current_rivals()


def test_supersuits_copies_keep_changed_settings_and_take_a_seed():
    env = competing_bandits_v0.parallel_env(**SHORT)
    env.change_settings(horizon=4)
    copies = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 2)
    copies.reset(seed=3)
    for index, each in enumerate(copies.vec_envs):
        env.reset(seed=3 + index)
        assert (each.par_env.state() == env.state()).all() and each.par_env.horizon == 4
