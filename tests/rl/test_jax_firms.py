"""`from_jax`, and the JAX examples."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("jaxmarl")

import jax
import jax.numpy as jnp
from gymnax.wrappers import LogWrapper
from gymnax.wrappers.purerl import GymnaxWrapper
from jaxmarl.wrappers import baselines

from competing_bandits_agents.rl import from_jax
from competing_bandits_env import simulate
from competing_bandits_env.envs.jax import GymnaxMarket, JaxMARLMarket
from competing_bandits_env.policy.fingerprint import fingerprint
from support import learning_curve

SMALL = {"n_arms": 3, "warm_start": 3, "horizon": 40, "choice": "hardmax_random", "choice_epsilon": 0.4}
FIRST_STATE = {"sum": np.ones(3, np.float32), "calls": np.zeros((), np.int32)}


def linear(env, seed=0):
    weights = np.random.default_rng(seed).normal(size=(env._env.observation_size, 3)).astype(np.float32)
    return lambda seen: jnp.sin(5 * seen @ weights)


def recurrent(plain):
    def step(seen, state):
        state = {"sum": state["sum"] / 2 + plain(seen), "calls": state["calls"] + 1}
        return jnp.roll(state["sum"], state["calls"]), "a value", state

    return step


def final_infos(env, step, seeds):
    """The first learner's infos at the end of each seed's game, played in JAX."""

    def move(carry, _):
        seen, state, memory = carry
        scores, *_, memory = step(seen["firm_0"] if isinstance(seen, dict) else seen, memory)
        action = {"firm_0": scores.argmax()} if isinstance(seen, dict) else scores.argmax()
        seen, state, *_, info = env.step_env(None, state, action)
        return (seen, state, memory), info

    def play(seed):
        return jax.lax.scan(move, (*env.reset(jax.random.key(seed)), FIRST_STATE), length=43)[1]

    return {name: np.ravel(each[:, -1]) for name, each in jax.jit(jax.vmap(play))(seeds).items()}


@pytest.mark.parametrize(
    ("kind", "options", "has_state"),
    [
        (GymnaxMarket, {"view": "ranked", "stride": 0.5, "observation": "public"}, False),
        (GymnaxMarket, {"view": "raw"}, True),
        (JaxMARLMarket, {"stride": 0.5}, False),
        (JaxMARLMarket, {}, True),
    ],
)
def test_a_firm_plays_as_it_did_in_its_environment(kind, options, has_state):
    env = kind(["greedy"], **SMALL, **options)
    plain, logged = linear(env), (LogWrapper if kind is GymnaxMarket else baselines.LogWrapper)(env)
    if has_state:
        step, firm = recurrent(plain), from_jax(recurrent(plain), logged, first_state=FIRST_STATE)
    else:
        step, firm = lambda seen, state: (plain(seen), state), from_jax(plain, logged)
    shares = [simulate([firm, "greedy"], 1, seed=seed, **SMALL).market_share[0, 0] for seed in range(20)]
    np.testing.assert_allclose(shares, final_infos(env, step, jnp.arange(20))["market_share"], atol=1e-6)
    assert len(set(shares)) > 5


@pytest.fixture(scope="module")
def env():
    return GymnaxMarket(["greedy"], **SMALL)


def test_it_compiles_for_few_sizes_and_answers_alike_in_all(env):
    function = linear(env)
    network, seen = from_jax(function, env)._network, np.random.default_rng(0).random((2500, 17), np.float32)
    expected = np.array(function(seen))
    for count in (*range(1, 200), 1024, 1025, 2500):
        np.testing.assert_allclose(network(seen[:count])[0], expected[:count], atol=1e-4)
    assert network._call._cache_size() == 3


def test_it_keeps_its_weights_through_later_training_and_pickling(env):
    params = {"bias": np.array([0.0, 1.0, 0.0])}

    def biased(seen):
        return SimpleNamespace(logits=params["bias"] + 0 * seen[0]), "a value"

    firm = from_jax(biased, env)
    params["bias"][2] = 5
    copy, later = pickle.loads(pickle.dumps(firm)), from_jax(biased, env)
    for each, arm in ((firm, 1), (copy, 1), (later, 2)):
        assert simulate([each, "greedy"], 5, details=True, **SMALL).pulls[:, 0].any(axis=0).nonzero()[0] == [
            arm
        ]
    assert fingerprint(firm) == fingerprint(copy) != fingerprint(later)


def test_it_samples_from_the_logits(env):
    firm = from_jax(lambda seen: 100 + jnp.log(jnp.array([0.2, 0.0, 0.8])), env, deterministic=False)
    pulls = simulate([firm, "greedy"], 500, details=True, **SMALL).pulls[:, 0].sum(axis=0)
    np.testing.assert_allclose(pulls / pulls.sum(), [0.2, 0, 0.8], atol=0.02)


def test_it_sees_what_normalize_says(env):
    class Scaled(GymnaxWrapper):
        def step(self, *arguments):
            seen, *others = self._env.step(*arguments)
            return 1 - seen, *others

    with pytest.raises(ValueError, match="has Scaled, which may change what it saw"):
        from_jax(linear(env), Scaled(env))
    told = from_jax(linear(env), Scaled(env), normalize=lambda seen: 1 - seen)
    built_in = from_jax(lambda seen: linear(env)(1 - seen), env)
    np.testing.assert_array_equal(
        *(simulate([f, "greedy"], 10, **SMALL).market_share for f in (told, built_in))
    )


def test_what_cannot_play_is_refused(env):
    for slip, message in [
        (lambda: from_jax({"params": 0}, env), "function must be a function"),
        (lambda: from_jax(linear(env), None), "env must be the environment"),
        (
            lambda: from_jax(lambda params, seen: seen, env),
            r"cannot play one firm's observation, of shape \(17,\)",
        ),
        (
            lambda: from_jax(lambda seen: seen.argmax(), env),
            r"the shape \(\), not a score for each of 3 arms",
        ),
        (lambda: from_jax(lambda seen, _: seen[:3], env, first_state=0.0), "last a state like first_state"),
        (lambda: simulate([from_jax(lambda seen: seen[:3] * jnp.nan, env), "DG"], **SMALL), "gave NaN"),
        (lambda: simulate([from_jax(linear(env), env), "DG"]), "trained with n_arms=3"),
    ]:
        with pytest.raises(ValueError, match=message):
            slip()


@pytest.mark.parametrize("example", ["jax_ppo.py", "jax_ippo.py"])
def test_the_single_file_example_learns_and_reports(example):
    first, *_, last = learning_curve(example, "--steps", 250_000)
    assert first < 0.35 < 0.42 < last
