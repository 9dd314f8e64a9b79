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
