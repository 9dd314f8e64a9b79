"""Users' ordinary habits and slips: each plays as its tidy form does, or is refused."""

import copy
import pickle
import random

import gymnasium
import numba
import numpy as np
import pytest
from scipy import stats

from competing_bandits_env import (
    BatchPolicy,
    Player,
    Policy,
    batched,
    competing_bandits_v0,
    compiled,
    index_policy,
    make_policy,
    simulate,
)
from support import ID, play_parallel, play_single

MARKET = {"horizon": 60, "warm_start": 4, "choice": "hardmax_random", "choice_epsilon": 0.6}


def outcome(*firms, **settings):
    result = simulate(firms, 6, seed=3, **MARKET | settings)
    return result.market_share.tolist(), result.total_reward.tolist()


def assert_alike_everywhere(policy, tidy=None):
    """Against itself, so that two firms would share whatever is shared."""
    shares, _ = expected = outcome(*[tidy or policy] * 2)
    policy = make_policy(policy)
    assert outcome(policy, policy) == expected
    parallel = competing_bandits_v0.parallel_env(**MARKET)
    single = gymnasium.make(ID, rivals=[policy], **MARKET)
    players = {agent: Player(policy, parallel, agent) for agent in parallel.possible_agents}
    for game, seed in enumerate([3, None]):
        assert play_parallel(parallel, None, seed, players)[0] / 60 == pytest.approx(shares[game])
        assert play_single(single, policy, seed)[0] / 60 == pytest.approx(shares[game][0])


def tidy(firm):
    return np.argmax((firm.successes + 1) / (firm.pulls + 2))


# Chance.


class OwnGenerator(Policy):
    def __init__(self):
        self.rng = np.random.default_rng(np.random.randint(2**31))

    def act(self, firm):
        return self.rng.integers(firm.n_arms)


@pytest.mark.parametrize(
    "policy",
    [
        OwnGenerator,
        lambda firm: firm.rng.integers(firm.n_arms),
        lambda firm: np.random.randint(firm.n_arms) if firm.customers != 1 else 0,
        lambda firm: random.randrange(firm.n_arms),
        lambda firm: stats.randint.rvs(0, firm.n_arms),
    ],
)
def test_the_seed_fixes_every_generator_and_games_differ(policy):
    before = np.random.get_state()[1].tolist(), random.getstate()
    assert_alike_everywhere(policy)
    first_arms = simulate([policy], 100, instance=[0, 1], horizon=1, warm_start=0).total_reward
    assert 0.3 < first_arms.mean() < 0.7
    assert before == (np.random.get_state()[1].tolist(), random.getstate())


def sampler(firm):
    samples = firm.beta(firm.successes + 1, firm.pulls - firm.successes + 1) + firm.random(firm.n_arms) / 9
    return np.argmax(samples + firm.normal(samples, 0.1) * firm.beta(2, 3) * firm.normal())


@batched
def batch_sampler(firms):
    samples = firms.beta(firms.successes + 1, firms.pulls - firms.successes + 1) + firms.random(10) / 9
    return np.argmax(
        samples + firms.normal(samples, 0.1) * firms.beta(2, 3)[:, None] * firms.normal()[:, None], 1
    )


@pytest.mark.parametrize("form", [batch_sampler, compiled(sampler)])
def test_beta_and_normal_draws_are_the_same_in_every_form(form):
    assert_alike_everywhere(form, sampler)


def test_the_draws_have_their_distributions():
    drawn = []

    def draw(firm):
        drawn.append([*firm.beta([0.5, 3], 2), firm.normal(1, 2)])
        return 0

    simulate([draw], 2, horizon=1000)
    for values, law in zip(
        np.transpose(drawn), [stats.beta(0.5, 2), stats.beta(3, 2), stats.norm(1, 2)], strict=True
    ):
        assert stats.kstest(values, law.cdf).pvalue > 1e-4


class KeepsRows(BatchPolicy):
    def __init__(self):
        self.rng, self.losses = np.random.default_rng(0), 0

    def act(self, firms):
        self.losses += (firms.last_reward == 0).sum()
        return np.full(len(firms), self.losses % firms.n_arms)


def explores_by_one_row(firms):
    if firms.customers[0] < 15:
        return firms.customers % firms.n_arms
    return firms.successes.argmax(axis=1)


class DrawsForAll(KeepsRows):
    def act(self, firms):
        return self.rng.integers(firms.n_arms, size=len(firms))


@numba.experimental.jitclass([])
class Boxed:
    def __init__(self):
        pass


@numba.njit
def off_by_one(counts):
    total = 0
    for arm in range(len(counts) + 1):
        total += counts[arm]
    return total


off_by_one.compile((numba.int64[::1],))  # now it has a version that checks nothing


def quantile(firm, arm):
    return stats.beta.ppf(0.9, firm.successes[arm] + 1, firm.pulls[arm] - firm.successes[arm] + 1)


def draws_late(firms):
    return firms.customers * 0 + (random.randrange(10) if firms.round.max() > 40 else 0)


def sets_a_field(firm):
    firm.customers = 0
    return 0


def grows_its_memory(firm):
    firm.memory = np.zeros(9)
    return 0


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        (lambda firm: np.random.default_rng().integers(2), ValueError, "played one game twice"),
        (lambda firm, bonus: 0, ValueError, "'bonus' is an option"),
        (lambda firm: int(firm.beta(0, 1)), ValueError, "Beta draw must be above 0"),
        (batched(lambda firms: np.random.randint(2, size=len(firms))), ValueError, "draws from np.random"),
        (batched(lambda firms: firms.customers * 0 + firms.successes.sum() % 10), ValueError, "axis=1"),
        (batched(lambda firms: firms.beta(np.ones(10), 1).argmax()), ValueError, "one row for each firm"),
        (batched(explores_by_one_row), ValueError, r"firms.customers\[0\]"),
        (KeepsRows, ValueError, "state outside firms.memory"),
        (DrawsForAll, ValueError, "two answers"),
        (compiled(lambda firm: np.random.randint(2)), ValueError, r"Draw from firm\.beta"),
        (compiled(lambda firm: int(firm.beta(np.nan, 1))), ValueError, "Beta draw must be above 0"),
        (compiled(lambda firm: off_by_one(firm.pulls) % 2), IndexError, "in policy '<lambda>'"),
        (compiled(lambda firm: off_by_one(firm.pulls.copy()) % 2), IndexError, "out of bounds"),
        (compiled(lambda firm: firm.pulls.flat[99]), ValueError, "uses flat"),
        (compiled(lambda firm: Boxed() is None), ValueError, "uses Boxed"),
        (compiled(lambda firm: firm.won), ValueError, "firm has no 'won'"),
        (index_policy(quantile), ValueError, "but not SciPy or other libraries. A plain or a @batched"),
        (batched(draws_late), ValueError, "draws from random"),
        (compiled(sets_a_field), ValueError, "firm.customers is read-only"),
        (compiled(grows_its_memory, memory=2), ValueError, "memory keeps its length"),
    ],
)
def test_what_cannot_play_right_is_refused(policy, error, message):
    with pytest.raises(error, match=message):
        outcome(policy, "greedy")


def test_a_batched_policy_may_load_its_table_at_first_use():
    cache = {}

    @batched
    def lazy(firms):
        prior = cache.setdefault("prior", 1)
        return np.argmax((firms.successes + prior) / (firms.pulls + 2), axis=1)

    assert outcome(lazy, lazy) == outcome(tidy, tidy)


def test_a_batched_policy_may_keep_a_log_and_follow_a_variable_that_the_user_changes():
    rounds, arm = [], [0]

    def logs(firms):
        rounds.extend(firms.round.tolist())
        return firms.customers * 0

    simulate([batched(logs)], 2, horizon=3, warm_start=0)
    assert rounds == [0, 0, 1, 1, 2, 2]
    env = gymnasium.make(ID, rivals=[batched(lambda firms: firms.customers * 0 + arm[0])], warm_start=20)
    env.reset(seed=0)
    for arm[0] in range(10):
        env.step(0)
    assert env.unwrapped.games.last_arms()[0, 1] == 8


@pytest.mark.parametrize("every_round", [False, True])
def test_a_batched_policy_may_be_asked_in_every_round(every_round):
    @batched(memory=1, every_round=every_round)
    def counts_calls(firms):
        firms.memory[:, 0] += 1
        return (firms.memory[:, 0].astype(int) - 1) % firms.n_arms

    def expected(firm):
        return (firm.round if every_round else firm.customers) % firm.n_arms

    assert outcome(counts_calls, "TS") == outcome(expected, "TS")


# Compiled code.


def in_place(firm):
    a = firm.successes
    a += 1
    return np.argmax(a / (firm.pulls + 2))


def through_a_hole(firm):
    a = np.ascontiguousarray(firm.successes)
    a[:] = a + 1
    return np.argmax(a / (firm.pulls + 2))


@pytest.mark.parametrize("function", [in_place, through_a_hole, lambda firm: tidy(firm)])
def test_a_compiled_function_plays_as_the_plain_one_does(function):
    assert_alike_everywhere(compiled(function), tidy)


def rolling(firm):
    firm.memory = np.roll(firm.memory, 1)
    firm.memory[0] = firm.last_reward
    return int(firm.memory.mean() * 9)


@batched(memory=5)
def rolling_batch(firms):
    firms.memory = np.roll(firms.memory, 1, axis=1)
    firms.memory[:, 0] = firms.last_reward
    return (firms.memory.mean(axis=1) * 9).astype(int)


def test_memory_can_be_assigned_and_has_its_own_length_whoever_else_plays():
    assert outcome(compiled(rolling, memory=5), "thompson") == outcome(rolling_batch, "thompson")
    assert_alike_everywhere(compiled(rolling, memory=5), rolling_batch)


def test_a_private_policy_sees_no_rival_beside_a_public_one():
    def size(firm):
        return len(firm.observation) - 38

    private, public = compiled(size), compiled(size, observation="public")
    assert outcome(private, public) == outcome(lambda firm: 0, lambda firm: 1)
    env = gymnasium.make(ID, rivals=[private], observation="public", instance=[0] + [1] * 9)
    observation, info = env.reset(seed=0)
    assert Player(private, env).act(observation, info) == 0 and env.step(0)[0][-1] == 0


BONUS = 0


def reads_a_global(firm):
    return np.argmax((firm.successes + 1 + BONUS) / (firm.pulls + 2 + BONUS))


def with_options(firm, bonus=0.0, *, prior=(1, 2), rule="max"):
    index = (firm.successes + prior[0] + bonus) / (firm.pulls + prior[1] + bonus)
    return index.argmax() if rule == "max" else index.argmin()


def test_a_compiled_policy_follows_its_globals_and_options(monkeypatch):
    by_global, by_option, outcomes = compiled(reads_a_global), compiled(with_options), []
    for bonus in (0.0, 2.0, 20.0):
        monkeypatch.setitem(globals(), "BONUS", bonus)
        outcomes.append(outcome(reads_a_global, "TS"))
        assert outcome(by_global, "TS") == outcome(by_option(bonus=bonus), "TS") == outcomes[-1]
    assert outcomes[0] != outcomes[1] != outcomes[2]
    assert by_option(bonus=1.5).address() == by_option(prior=(3, 4)).address()
    assert (
        outcome(by_option(rule="min")) == outcome(make_policy(with_options, rule="min")) != outcome(by_option)
    )
    assert by_option(bonus=2.0, rule="max").label == "with_options(bonus=2.0)"


# Players.


@pytest.mark.parametrize("agents", [["firm_0"], ["firm_0", "firm_0"], ["firm_1", "firm_0"]])
@pytest.mark.parametrize("policy", ["thompson", "greedy(ties=first)"])
def test_a_player_in_another_firms_seat_is_refused(agents, policy):
    env = competing_bandits_v0.parallel_env()
    players = [Player(policy, env, agent) for agent in agents] * 2
    with pytest.raises(ValueError, match=r"Make a Player\(policy, env, agent\) for each firm"):
        play_parallel(env, None, 0, dict(zip(env.possible_agents, players, strict=False)))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize("policy", ["thompson", OwnGenerator, rolling_batch])
def test_a_player_copied_with_its_environment_plays_on_alike(policy, clone):
    def play(env, player, observation, info, steps):
        for _ in range(steps):
            observation, _, _, _, info = env.step(player.act(observation, info))
        return observation, info

    env = gymnasium.make(ID, rivals=[policy], **MARKET | {"choice_epsilon": 1})
    player = Player(policy, env)
    last = play(env, player, *env.reset(seed=0), 8)
    assert repr(play(*clone((env, player)), *last, 12)) == repr(play(env, player, *last, 12))
