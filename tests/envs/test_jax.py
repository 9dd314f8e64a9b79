"""The gymnax and JaxMARL environments, against the Gymnasium and PettingZoo ones."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("jaxmarl")

import jax
import jax.numpy as jnp
from gymnax.environments.environment import Environment
from gymnax.wrappers import GymnaxToVectorGymWrapper, LogWrapper
from jaxmarl.wrappers import baselines

from competing_bandits_env import batched, choice_rule, compiled, index_policy
from competing_bandits_env.envs.jax import GymnaxMarket, JaxMARLMarket, MarketState, pure
from competing_bandits_env.envs.parallel import ParallelMarketEnv
from competing_bandits_env.envs.single import MarketEnv
from competing_bandits_env.market.state import INFO_FIELDS

SMALL = {"n_arms": 3, "warm_start": 2, "horizon": 9}
KEY = jax.random.key(0)
#: JAX passes an error from a callback on as either of these, with our message in its own.
FAILURES = (jax.errors.JaxRuntimeError, ValueError)


def halves(rng, n_arms):
    return rng.random(n_arms) / 2


@index_policy
def hopeful(firm, arm):
    return (firm.successes[arm] + 2) / (firm.pulls[arm] + 3)


@choice_rule
def in_turn(customer):
    return customer.round % 2


MARKETS = {
    "plain": SMALL,
    "scenario": {"scenario": "Drift-Public", "horizon": 12, "warm_start": 2, "reward": "satisfaction"},
    "ranges": {"n_arms": 3, "warm_start": 2, "ranges": {"horizon": (3, 12), "instance": ["uniform", halves]}},
    "options": SMALL | {"horizon": 40, "view": "ranked", "stride": 0.5, "reward": "shaped"},
    "steps": SMALL | {"max_episode_steps": 4, "reward": "shaped", "view": "raw"},
    "cycles": SMALL | {"max_cycles": 6, "externality": 1.0, "data_sharing": 0.5},
    "pool": SMALL | {"n_firms": 3, "rivals": ["generalist", ["greedy", "thompson", hopeful]]},
    "own rule": SMALL | {"choice": in_turn},
    "often never chosen": SMALL | {"warm_start": 0, "horizon": 2, "rivals": ["oracle"]},
}


def key_of(seed):
    return jnp.array([seed >> 32, seed & (2**32 - 1)], jnp.uint32)


def assert_equal(ours, theirs):
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def in_32_bits(value):
    return np.float32(value) if isinstance(value, float) else value


@pytest.fixture(scope="module", autouse=True)
def quick_compiler():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="module")
def env():
    return GymnaxMarket(["greedy"], **SMALL)


@pytest.fixture(scope="module")
def state(env):
    return env.step(KEY, env.reset(KEY)[1], 1)[1]


@pytest.mark.parametrize("settings", MARKETS.values(), ids=MARKETS)
def test_gymnax_plays_the_games_of_gymnasium(settings):
    ours, theirs, rng = GymnaxMarket(**settings), MarketEnv(**settings), np.random.default_rng(0)
    (seen, state), expected, n_games = ours.reset(jax.random.key(7)), theirs.reset(seed=7)[0], 0
    while n_games < 8:
        assert_equal(seen, expected)
        seed, arm = int(rng.integers(2**64, dtype=np.uint64)), int(rng.integers(ours.num_actions))
        seen, state, *outcome, info = ours.step(key_of(seed), state, arm)
        expected, *its_outcome, its_info = theirs.step(arm)
        assert_equal(outcome, list(map(in_32_bits, its_outcome)))
        assert_equal({name: info[name] for name in INFO_FIELDS}, jax.tree.map(in_32_bits, its_info))
        assert_equal([info["final_observation"], info["discount"]], [expected, not its_outcome[1]])
        if any(its_outcome[1:]):
            expected, n_games = theirs.reset(seed=seed)[0], n_games + 1


@pytest.mark.parametrize("settings", MARKETS.values(), ids=MARKETS)
def test_jaxmarl_plays_the_games_of_pettingzoo(settings):
    ours, theirs, rng = JaxMARLMarket(**settings), ParallelMarketEnv(**settings), np.random.default_rng(0)
    (seen, state), expected, n_games = ours.reset(jax.random.PRNGKey(7)), theirs.reset(seed=7)[0], 0
    while n_games < 4:
        assert_equal(seen, expected)
        seed = int(rng.integers(2**64, dtype=np.uint64))
        arms = {agent: int(rng.integers(ours.action_space(agent).n)) for agent in theirs.agents}
        seen, state, rewards, dones, infos = ours.step(key_of(seed), state, arms)
        expected, its_rewards, _, truncated, its_infos = theirs.step(arms)
        assert_equal(rewards, jax.tree.map(in_32_bits, its_rewards))
        assert_equal(dones, dict.fromkeys([*arms, "__all__"], not theirs.agents))
        assert infos["truncated"].tolist() == list(truncated.values())
        assert_equal(infos["served"], theirs.games.runner.reports["served"])
        for name in INFO_FIELDS:
            assert_equal(infos[name], np.array([in_32_bits(each[name]) for each in its_infos.values()]))
        if not theirs.agents:
            expected, n_games = theirs.reset(seed=seed)[0], n_games + 1


def rollout(env, key, params=None, n_steps=30):
    def step(state, key):
        _, state, *outcome = env.step(key, state, env.action_space(params).sample(key), params)
        return state, outcome

    first, others = jax.random.split(key)
    return jax.lax.scan(step, env.reset(first, params)[1], jax.random.split(others, n_steps))


def test_nested_vmap_and_the_route_through_the_host_play_the_games_of_one_key(monkeypatch):
    def play(env):
        return jax.jit(jax.vmap(jax.vmap(lambda key: rollout(env, key)), in_axes=1, out_axes=1))(keys)

    env, keys = GymnaxMarket(["greedy"], **MARKETS["ranges"]), jax.random.split(KEY, (2, 3))
    together, alone = play(env), jax.jit(lambda key: rollout(env, key))
    for place in np.ndindex(keys.shape):
        assert_equal(jax.tree.map(lambda each, place=place: each[place], together), alone(keys[place]))
    assert len(np.unique(together[0].record.reshape(6, -1), axis=0)) == 6
    monkeypatch.setattr(pure, "_in_place", pure._through_host)
    assert_equal(play(copy.deepcopy(env)), together)


@pytest.mark.parametrize(("platform", "is_in_place"), [("cpu", True), ("cuda", False), ("tpu", False)])
def test_the_engine_is_never_given_the_memory_of_a_device(env, state, platform, is_in_place, monkeypatch):
    # Only the route is looked at, since JAX cannot compile a callback for a device that is not there.
    monkeypatch.setattr(
        pure, "_through_host", lambda _, __, shapes, *inputs: jax.tree.map(jnp.zeros_like, shapes)
    )
    traced = jax.jit(env.step_env).trace(KEY, state, 0)
    assert ("xla_buffer_python" in traced.lower(lowering_platforms=(platform,)).as_text()) == is_in_place


def test_a_step_is_pure(env, state):
    before = np.array(state.record)
    twice = jax.jit(lambda state: [env.step(KEY, state, arm) for arm in (0, 2, 0)])(state)
    assert_equal(twice[0], twice[2])
    assert_equal(twice[1], env.step(KEY, state, 2))
    assert_equal(jax.vmap(env.step, (None, None, 0))(KEY, state, jnp.arange(3))[0][2], twice[1][0])
    assert_equal(state.record, before)


def test_threads_share_an_environment(env):
    play = jax.jit(jax.vmap(lambda key: rollout(env, key, n_steps=100)))
    keys = list(jax.random.split(KEY, (4, 256)))
    with ThreadPoolExecutor(4) as threads:
        at_once = list(threads.map(lambda each: jax.block_until_ready(play(each)), keys))
    assert_equal(at_once, list(map(play, keys)))


def test_the_log_wrapper_of_gymnax_and_a_limit_for_each_game():
    env = LogWrapper(GymnaxMarket(["greedy"], reward="shaped", **SMALL))
    limits = jnp.array([2, 3, env.default_params.max_steps_in_episode])
    params = env.default_params.replace(max_steps_in_episode=limits)
    _, (_, _, truncated, info) = jax.vmap(rollout, (None, None, 0))(env, KEY, params)
    ended, lengths = np.array(info["returned_episode"]), info["returned_episode_lengths"]
    assert [lengths[row][ended[row]].max() for row in range(2)] == [2, 3]
    assert truncated[:2].any(axis=1).all() and ended[2].any() and not truncated[2].any()
    np.testing.assert_allclose(
        info["returned_episode_returns"][ended], info["market_share"][ended], atol=1e-6
    )


def test_the_wrappers_of_jaxmarl():
    env = baselines.CTRolloutManager(baselines.LogWrapper(JaxMARLMarket(**SMALL)), 4)

    def step(state, key):
        _, state, _, _, info = env.batch_step(key, state, {a: env.batch_sample(key, a) for a in env.agents})
        return state, info

    _, info = jax.lax.scan(step, env.batch_reset(KEY)[1], jax.random.split(KEY, 22))
    assert {each.shape for each in info.values()} == {(22, 4, 2)}  # its baselines reshape them all alike
    assert info["returned_episode"].any(axis=(1, 2)).nonzero()[0].tolist() == [10, 21]
    assert (info["returned_episode_returns"][-1].sum(axis=1) == 9).all()


def test_the_methods_that_the_libraries_build_on():
    env = GymnaxMarket(["greedy"], max_cycles=2, **SMALL)
    params, (first, state) = env.default_params, env.reset(KEY)
    assert env.state_space(params).contains(state) and env.observation_space(params).contains(first)
    seen, state, *_ = env.step_env(KEY, state, 0, params)
    assert_equal(env.observe(KEY, state, 0, params), seen)
    assert state.time == 1 and not state.done and not env.is_truncated(state, params)
    assert_equal(Environment.step(env, KEY, state, 1), env.step(jax.random.split(KEY)[1], state, 1))
    assert GymnaxToVectorGymWrapper(env, 3, seed=0).step(np.zeros(3, int))[0].shape == (3, 17)

    both = JaxMARLMarket(max_cycles=1, **SMALL)
    (first, state), arms = both.reset(KEY), dict.fromkeys(both.agents, 0)
    assert both.get_avail_actions(state)["firm_1"].tolist() == [True] * 3
    assert_equal(both.step(jax.random.key(1), state, arms, state)[:2], (first, state))


def test_a_game_that_has_ended_stays_so(env, state):
    def step(state, _):
        _, state, reward, terminated, info = env.step_env(KEY, state, 0)
        return state, (state, reward, terminated, info["market_share"])

    last, (states, rewards, terminated, shares) = jax.lax.scan(step, state, length=15)
    assert_equal(states.done, terminated)
    assert (states.record[terminated.argmax() :] == last.record).all() and env.is_terminated(last)
    assert rewards.sum() == pytest.approx(9 * shares[-1])


def test_a_saved_state_goes_on_in_another_environment(env, state):
    other, saved = pickle.loads(pickle.dumps((env, state)))
    for each in (other, GymnaxMarket(["greedy"], **SMALL)):
        assert_equal(each.step(KEY, saved, 1), env.step(KEY, state, 1))


@pytest.mark.parametrize("action", [-1, 3, 2**16, np.uint32(2**32 - 1)])
def test_an_action_out_of_range_is_refused(env, state, action):
    with pytest.raises(FAILURES, match=f"An action must be a whole number from 0 to 2; got {action}"):
        jax.block_until_ready(env.step(KEY, state, action))


def test_with_64_bits_the_games_are_the_same_and_no_action_wraps_round(env, state):
    expected = env.step(KEY, state, 1)
    with jax.enable_x64():
        assert_equal(env.step(KEY, state, 1), expected)
        with pytest.raises(FAILURES, match="got 4294967296"):
            jax.block_until_ready(env.step(KEY, state, 2**32))


def test_a_damaged_or_foreign_state_is_refused(env, state):
    record = np.array(state.record)
    flipped = record ^ (np.eye(len(record), dtype=np.uint32) << np.arange(len(record), dtype=np.uint32) % 32)
    others = [
        GymnaxMarket(["greedy"], **SMALL | {"horizon": 10}),
        GymnaxMarket(["greedy(prior=(2, 1))"], **SMALL),
    ]
    foreign = [np.array(other.reset(KEY)[1].record) for other in others]
    for bad in (*flipped, 0 * record, ~(0 * record), np.roll(record, 2), *foreign):
        with pytest.raises(FAILURES, match="This state is damaged, or comes from an environment with other"):
            jax.block_until_ready(env.step(KEY, MarketState(bad), 0))
    assert env.step(KEY, state, 0)[1].time == 2


def test_a_state_is_refused_where_the_same_rivals_have_other_numbers():
    two_policies, one_policy = GymnaxMarket(["thompson"] * 2, **SMALL), GymnaxMarket(n_firms=3, **SMALL)
    with pytest.raises(FAILURES, match="This state is damaged, or comes from"):
        jax.block_until_ready(one_policy.step(KEY, two_policies.reset(KEY)[1], 0))


def test_slips_are_named_before_anything_runs(env, state):
    both = JaxMARLMarket(**SMALL)
    for slip, message in [
        (lambda: env.step(KEY, state, 1.0), r"The action must be one integer; got float32\[\]"),
        (lambda: env.step(KEY, state, jnp.zeros(4, int)), "Use jax.vmap"),
        (lambda: env.reset(jax.random.split(KEY)), "key must be one key"),
        (lambda: env.step(KEY, env.reset(KEY), 0), "the MarketState that reset or step returned"),
        (lambda: env.step(KEY, MarketState(state.record[1:]), 0), "This environment's state is uint32"),
        (lambda: both.step(KEY, both.reset(KEY)[1], {"agent_0": 0}), "an arm for each of firm_0, firm_1"),
        (lambda: setattr(env, "horizon", 5), "horizon is fixed when the environment is made"),
        (lambda: GymnaxMarket(horizn=5), "Did you mean 'horizon'"),
        (lambda: GymnaxMarket(render_mode="ansi"), "cannot render"),
        (lambda: GymnaxMarket(horizon=10**9, warm_start=10**9, head_start=10**9), "A game's rounds"),
    ]:
        with pytest.raises(ValueError, match=message):
            slip()


@pytest.mark.parametrize("rival", [lambda firm: 0, batched(lambda firms: 0 * firms.customers)])
def test_a_rival_in_python_is_refused(rival):
    with pytest.raises(ValueError, match="runs in Python, but a JAX environment takes only compiled"):
        GymnaxMarket([["greedy", rival]], **SMALL)


def test_a_compiled_rival_that_fails_is_named():
    @compiled
    def wild(firm):
        return 7

    env = GymnaxMarket([{"greedy": 5, wild: 1}], **SMALL)
    with pytest.raises(FAILURES, match=r"'wild'.* 7"):
        jax.block_until_ready(jax.vmap(lambda key: rollout(env, key, n_steps=1))(jax.random.split(KEY, 50)))
