"""Faults that users of other environments have reported. Each test names its report."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
import supersuit
from pettingzoo.utils.conversions import aec_to_parallel

from competing_bandits_agents.rl import MarketVecEnv
from competing_bandits_env import Policy, competing_bandits_v0, compiled
from support import ID, SHORT, run_python

MARKET = SHORT | {"choice": "hardmax_random", "choice_epsilon": 0.5, "externality": 0.5, "n_arms": 3}
BOTH = {"firm_0": 1, "firm_1": 2}


class Counter(Policy):
    served = 0

    def act(self, firm):
        return (self.served + firm.rng.integers(2)) % firm.n_arms

    def learn(self, arm, reward):
        self.served += 1


RIVALS = [["thompson", "ppo_uniform"], Counter(), compiled(lambda firm: firm.customers % 3)]
# Each: how to make it, and how to take one step that may cross the end of a game.
KINDS = {
    "parallel": (
        lambda **more: competing_bandits_v0.parallel_env(**MARKET, **more),
        lambda env: env.step(BOTH) if env.agents else env.reset(),
    ),
    "aec": (
        lambda **more: competing_bandits_v0.env(**MARKET, **more),
        lambda env: (env.last(), env.step(None if env.last()[2] else 1))[0] if env.agents else env.reset(),
    ),
    "single": (
        lambda **more: gymnasium.make(ID, rivals=RIVALS, **MARKET, **more),
        lambda env: (outcome := env.step(1), env.reset() if outcome[2] else None),
    ),
    "vector": (
        lambda **more: gymnasium.make_vec(ID, 3, rivals=RIVALS, autoreset_mode="same_step", **MARKET, **more),
        lambda env: env.step([0, 1, 2]),
    ),
}


def spoil(value):
    if isinstance(value, np.ndarray) and value.dtype != object:
        value[...] = 1
    elif isinstance(value, dict | tuple | np.ndarray):
        for part in value.values() if isinstance(value, dict) else value:
            spoil(part)
        if isinstance(value, dict):
            value.clear()


def out_of_band(env):
    buffers = []
    return pickle.loads(pickle.dumps(env, 5, buffer_callback=buffers.append), buffers=buffers)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env)), out_of_band])
@pytest.mark.parametrize("kind", KINDS)
def test_pettingzoo_1307_a_copy_taken_mid_game_continues_identically(kind, clone):
    make, step = KINDS[kind]
    env = make(render_mode="ansi")
    env.reset(seed=0)
    for _ in range(7):
        step(env)
    twin = clone(env)
    expected = [repr((step(env), env.render())) for _ in range(90)]
    del env
    assert [repr((step(twin), twin.render())) for _ in range(90)] == expected


@pytest.mark.parametrize("kind", KINDS)
def test_supersuit_116_what_is_returned_belongs_to_the_caller(kind):
    make, step = KINDS[kind]
    kept, spoilt = make(), make()
    outcomes = [kept.reset(seed=0)]
    spoil(spoilt.reset(seed=0))
    snapshots = [repr(outcomes[0])]
    for _ in range(80):
        outcomes.append(step(kept))
        snapshots.append(repr(outcomes[-1]))
        other = step(spoilt)
        assert repr(other) == snapshots[-1]
        spoil(other)
    assert list(map(repr, outcomes)) == snapshots


# firm_0 pulls arm 1 and its rival arm 2. Each adapter yields firm_0's (reward, terminated, truncated,
# observation) for every step.
def through_parallel(market, make=competing_bandits_v0.parallel_env):
    env = make(**market)
    env.reset(seed=4)
    while True:
        observations, *outcome, _ = env.step(BOTH)
        yield *(part["firm_0"] for part in outcome), observations["firm_0"]


def through_aec_and_back(market):
    return through_parallel(market, lambda **market: aec_to_parallel(competing_bandits_v0.env(**market)))


def through_aec(market):
    env = competing_bandits_v0.env(**market)
    env.reset(seed=4)
    while True:
        env.step(1)
        env.step(2)
        observation, *outcome, _ = env.last()
        yield *outcome, observation


def through_gymnasium(market):
    env = gymnasium.make(ID, rivals=[lambda firm: 2], **market)
    env.reset(seed=4)
    while True:
        observation, *outcome, _ = env.step(1)
        yield *outcome, observation


def through_vector(market):
    env = gymnasium.make_vec(ID, 1, rivals=[lambda firm: 2], autoreset_mode="same_step", **market)
    env.reset(seed=4)
    while True:
        observations, *outcome, infos = env.step([1])
        yield *(part[0] for part in outcome), infos.get("final_obs", observations)[0]


def through_supersuit(market):
    env = supersuit.pettingzoo_env_to_vec_env_v1(competing_bandits_v0.parallel_env(**market))
    env.reset(seed=4)
    while True:
        _, *outcome, infos = env.step([1, 2])
        yield *(part[0] for part in outcome), infos[0].get("terminal_observation")


def through_sb3(market):
    env = MarketVecEnv(1, rivals=[lambda firm: 2], **market)
    env.seed(4)
    env.reset()
    while True:
        _, rewards, dones, (info,) = env.step(np.array([1]))
        truncated = info.get("TimeLimit.truncated", False)
        yield rewards[0], dones[0] and not truncated, truncated, info.get("terminal_observation")


def ending(steps):
    total = 0
    for reward, terminated, truncated, observation in steps:
        total += reward
        if terminated or truncated:
            return total, [terminated, truncated], observation.tolist()


@pytest.mark.parametrize("reward", ["market_share", "satisfaction"])
@pytest.mark.parametrize(("max_cycles", "flags"), [(None, [True, False]), (20, [False, True])])
def test_pettingzoo_1126_and_tianshou_1137_every_adapter_ends_and_pays_alike(max_cycles, flags, reward):
    market = MARKET | {"max_cycles": max_cycles, "reward": reward, "instance": [0.5, 0.9, 0.9]}
    expected = ending(through_parallel(market))
    assert expected[0] > 0 and expected[1] == flags
    others = (
        through_aec,
        through_aec_and_back,
        through_gymnasium,
        through_vector,
        through_supersuit,
        through_sb3,
    )
    for adapter in others:
        assert ending(adapter(market)) == expected, adapter


def test_supersuit_241_render_mode_survives_wrapping_and_videos_record(tmp_path):
    parallel = competing_bandits_v0.parallel_env(render_mode="rgb_array")
    wrapped = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.dtype_v0(parallel, np.float32))
    wrapped.reset(seed=0)
    assert wrapped.render_mode == "rgb_array" and wrapped.render().shape == (400, 640, 3)

    env = gymnasium.wrappers.RecordVideo(gymnasium.make(ID, render_mode="rgb_array", **SHORT), str(tmp_path))
    env.reset(seed=0)
    while not env.step(0)[2]:
        pass
    env.close()
    assert next(tmp_path.glob("*.mp4")).stat().st_size > 2000


def test_torchrl_2138_a_rollout_crosses_the_end_of_an_episode():
    """TorchRL builds its specs from the first infos. Its own rollout runs in examples/integrations."""
    make, step = KINDS["parallel"]
    env = make()
    infos = [env.reset(seed=0)[1], *(step(env)[-1] for _ in range(100))]
    assert [info["firm_0"]["round"] for info in infos].count(0) == 3
    forms = {
        tuple((key, type(value)) for key, value in own.items()) for info in infos for own in info.values()
    }
    assert len(forms) == 1 and {kind for _, kind in forms.pop()} == {int, float}


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_sb3_1869_and_resampy_107_worker_processes_after_use(method):
    printed = run_python(f"""
        import functools, gymnasium
        from competing_bandits_env import simulate
        simulate(["thompson", "greedy"], 500, workers=2)
        make = functools.partial(gymnasium.make, {ID!r}, horizon=5)
        workers = gymnasium.vector.AsyncVectorEnv([make] * 2, context={method!r})
        for envs in (workers, gymnasium.make_vec({ID!r}, 2, horizon=5)):
            envs.reset(seed=0)
            print([envs.step([0, 1])[0].tolist() for _ in range(40)])
            envs.close()
    """).splitlines()
    assert len(printed) == 2 and printed[0] == printed[1]


def test_jym_9_parallel_copies_draw_different_means():
    template = competing_bandits_v0.parallel_env()
    copies = [copy.deepcopy(template) for _ in range(3)]
    vector = gymnasium.make_vec(ID, 3)
    for env in (*copies, vector):
        env.reset()
    means = [env.games.games["means"] for env in (*copies, vector)]
    assert len(np.unique(np.concatenate(means), axis=0)) == 6

    suit = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(template), 3)
    suit.reset()
    assert len({env.par_env.state().tobytes() for env in suit.vec_envs}) == 3
