"""A plain policy plays as a fresh one would in the user's own loop, or is refused with the fix."""

import copy
import pickle
import random
import subprocess
import sys
from dataclasses import dataclass, field

import gymnasium
import numpy as np
import pytest

import own_loop
from competing_bandits_env import Player, Policy, competing_bandits_v0, make_policy, simulate
from competing_bandits_env.usercode.pickling import Portable
from own_loop import INTERFACES, MARKET, run, verdict
from support import ID, play_parallel, play_single, run_python

TWICE, CLASS_FORM = "Keep its state on self", "pass the class itself"
COUNTS = """
class Counts:
    def __init__(self):
        self.wins, self.tries = np.ones(10), np.full(10, 2.0)
    def act(self, firm):
        return np.argmax(self.wins / self.tries)
    def learn(self, arm, reward):
        self.wins[arm] += reward
        self.tries[arm] += 1
"""

# Each defines a class `Mine`, of which an object does not survive a deep copy.
UNCOPYABLE = {
    "a lambda on self": """
class Mine(Counts):
    def __init__(self):
        super().__init__()
        self.index = lambda: self.wins / self.tries
    def act(self, firm):
        return np.argmax(self.index())
""",
    "a bound append": """
class Mine:
    def __init__(self):
        self.losses = []
        self.note = self.losses.append
    def act(self, firm):
        firm.last_reward or self.note(firm.last_arm)
        return len(self.losses) % 10
""",
    "a generator expression": """
class Mine(Counts):
    def __init__(self):
        super().__init__()
        self.untried = (arm for arm in range(10))
    def act(self, firm):
        return next(self.untried, super().act(firm))
""",
    "views": """
class Mine:
    def __init__(self):
        self.counts = np.ones((2, 10))
        self.losses, self.wins = self.counts
    def act(self, firm):
        return np.argmax(self.wins / (self.wins + self.losses))
    def learn(self, arm, reward):
        self.counts[reward, arm] += 1
""",
    "a lock": """
import threading
class Mine(Counts):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()
""",
    "a random generator": """
class Mine(Counts):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)
    def act(self, firm):
        return self.rng.beta(self.wins, self.tries - self.wins).argmax()
""",
}
PLAYS = {
    "an object": COUNTS + "policy = Counts()",
    "a bound method": """
class Shifts:
    arm = 0
    def choose(self, firm):
        self.arm += not firm.last_reward
        return self.arm % 10
policy = Shifts().choose
""",
    "a partial": """
def shifts(firm, losses):
    firm.last_reward or losses.append(firm.last_arm)
    return len(losses) % 10
policy = functools.partial(shifts, losses=[])
""",
    "a cache and a long list": """
CACHE, BONUS = {}, [n / 2000 for n in range(2001)]
def index(wins, tries):
    return CACHE.setdefault((wins, tries), (wins + 1) / (tries + 2) - BONUS[tries])
def policy(firm):
    return np.argmax(list(map(index, firm.successes, firm.pulls)))
""",
    "code that cannot be moved": """
def cycles(firm):
    return firm.customers // 3 % 10
def policy(firm):
    return globals()["cycles"](firm)
""",
}
LEAKS = {
    "class variables": COUNTS
    + """
class policy(Counts):
    wins, tries = np.ones(10), np.full(10, 2.0)
    def __init__(self):
        pass
""",
    "a closure": """
def make(losses=0):
    def shifts(firm):
        nonlocal losses
        losses += not firm.last_reward
        return losses % 10
    return shifts
policy = make()
""",
    "only across games": """
games = 0
def policy(firm):
    global games
    games += firm.customers == 0
    return firm.customers % 10 if firm.customers < 20 / games else firm.successes.argmax()
""",
    "set once, late, beside an open file": """
import io, os
BEST, OUT = [], io.open(os.devnull, "w")
def policy(firm):
    print(firm.customers, file=OUT)
    if firm.customers < 12:
        return firm.customers % 10
    BEST or BEST.append(firm.successes.argmax())
    return BEST[0]
""",
    "a global generator": """
RNG = np.random.default_rng(0)
def policy(firm):
    return RNG.integers(10)
""",
    "an unseeded generator": """
class policy:
    def __init__(self):
        self.rng = random.Random()
    def act(self, firm):
        return self.rng.randrange(10)
""",
}


def verdicts(program, names=INTERFACES):
    return {name: verdict(program, INTERFACES[name]) for name in names}


@pytest.mark.parametrize("name", PLAYS)
def test_it_plays_as_in_the_users_own_loop(name):
    assert set(verdicts(PLAYS[name]).values()) == {"right"}


@pytest.mark.parametrize("name", UNCOPYABLE)
def test_an_object_that_a_copy_would_break_is_refused_and_its_class_plays(name):
    program = COUNTS + UNCOPYABLE[name]
    assert all(CLASS_FORM in each for each in verdicts(program + "policy = Mine()").values())
    assert set(verdicts(program + "policy = Mine", ["both seats", "vector"]).values()) == {"right"}


@pytest.mark.parametrize("name", LEAKS)
def test_state_outside_self_is_refused_everywhere(name):
    assert all(TWICE in each for each in verdicts(LEAKS[name]).values())


def test_a_global_that_each_game_resets_plays_only_where_no_two_firms_share_it():
    found = verdicts("""
        def policy(firm):
            global losses
            losses = 0 if firm.customers == 0 else losses + 1 - firm.last_reward
            return losses % 10
    """)
    assert found.pop("simulate") == "right" and all(TWICE in each for each in found.values())


def test_a_leak_that_changes_few_games_is_refused():
    program = """
        FAILED = {}
        def policy(firm):
            means = (firm.successes + 1) / (firm.pulls + 2)
            if firm.customers > 60:
                firm.last_reward or FAILED.setdefault(firm.last_arm)
                means[list(FAILED)] -= 0.3
            return means.argmax()
    """
    assert TWICE in verdict(program, INTERFACES["vector"])


def test_a_leak_that_shows_only_in_longer_games_is_refused_when_they_are_asked_for():
    env = gymnasium.make(
        ID, rivals=[run(LEAKS["set once, late, beside an open file"])], horizon=5, warm_start=0
    )
    with pytest.raises(ValueError, match=TWICE):
        env.unwrapped.change_settings(horizon=100)


TORCH = """
import torch
WEIGHTS = torch.ones(10, requires_grad=True)
class Mine:
    def __init__(self, weights=None):
        self.weights = torch.ones(10, requires_grad=True) if weights is None else None
        self.optimizer = torch.optim.SGD([self.weights if weights is None else weights], 0.1)
    def own(self):
        return WEIGHTS if self.weights is None else self.weights
    def act(self, firm):
        return int(self.own().argmax())
    def learn(self, arm, reward):
        self.optimizer.zero_grad()
        ((self.own()[arm] - reward) ** 2).backward()
        self.optimizer.step()
"""


def test_a_torch_optimizer_trains_its_own_network_and_a_global_one_only_if_shared():
    pytest.importorskip("torch")
    assert verdict(TORCH + "policy = Mine()", INTERFACES["both seats"]) == "right"
    assert CLASS_FORM in verdict(TORCH + "policy = Mine(WEIGHTS)", INTERFACES["simulate"])
    assert TWICE in verdict(TORCH + "policy = functools.partial(Mine, WEIGHTS)", INTERFACES["simulate"])
    learner = run(TORCH + "policy = Mine(WEIGHTS)")
    simulate([make_policy(learner, shared=True)], 3, instance=[0] * 9 + [1], horizon=5, warm_start=0)
    assert learner.own().tolist() == pytest.approx([0.8] * 9 + [1])  # so it went on from game to game


# Chance.

DRAWS = {
    "in __init__": """
class policy:
    def __init__(self):
        self.favourite = np.random.randint(10)
    def act(self, firm):
        return self.favourite
""",
    "in learn": """
from random import choice
class policy:
    arm = 0
    def act(self, firm):
        return self.arm
    def learn(self, arm, reward):
        self.arm = arm if reward else choice(range(10))
""",
    "through an object": """
from scipy import stats
class Mine:
    def __init__(self):
        self.law = stats.randint(0, 10)
    def act(self, firm):
        return self.law.rvs() if firm.customers % 30 == 0 else firm.last_arm
policy = Mine()
""",
    "from torch, seldom": """
import torch
def policy(firm):
    return int(torch.randint(10, ())) if firm.customers % 20 == 3 else max(firm.last_arm, 0)
""",
}


@pytest.mark.parametrize("name", DRAWS)
def test_the_seed_fixes_the_global_streams_and_the_users_are_left_alone(name):
    torch = pytest.importorskip("torch")

    def next_draws(play):
        np.random.seed(1), random.seed(1), torch.manual_seed(1), np.random.normal()  # which keeps one back
        play()
        return np.random.normal(), random.random(), torch.rand(1).item()

    won = {}
    assert next_draws(lambda: None) == next_draws(
        lambda: won.update({key: play(run(DRAWS[name])) for key, (play, *_) in INTERFACES.items()})
    )
    assert won["simulate"] == won["parallel"] and won["both seats"] == won["players"]
    assert won["single"] == own_loop.simulated(run(own_loop.CYCLING), run(DRAWS[name]))
    assert won["single"][0] == won["vector"][0]
    pulls = simulate([run(DRAWS[name])], 100, horizon=9, warm_start=0, details=True).pulls
    assert pulls.sum(axis=(0, 1)).all()


def test_a_stream_that_only_a_later_game_uses_is_seeded_too():
    def after_a_good_start(firm):
        return random.randrange(10) if firm.successes[0] >= 12 else 0

    market = {"horizon": 20, "warm_start": 0, "n_firms": 1, "instance": "uniform"}
    result = simulate([after_a_good_start], 12, details=True, **market)
    assert result.pulls[0, 0, 0] == 20 > result.pulls[:, 0, 0].min()  # the first game draws nothing
    env = gymnasium.make(ID, reward="satisfaction", **market)
    rewards = [play_single(env, after_a_good_start, None if game else 0)[0] for game in range(12)]
    assert result.total_reward.tolist() == rewards


# Logs.


@dataclass
class Spy(Policy):
    log: list = field(default_factory=list)

    def act(self, firm):
        return firm.customers % 10

    def learn(self, arm, reward):
        self.log.append(arm)


def test_logs_hear_each_real_turn_once_and_in_order():
    rounds, option, heard = [], [], []

    def logs(firm, option):
        rounds.append(firm.round)
        option.append(firm.round)
        return int(np.log(firm.customers + 1))

    policies = [make_policy(logs, option=option), make_policy(Spy, log=heard)]
    for policy in policies:
        simulate([policy], 3, horizon=5, warm_start=0)
    assert rounds == option == [0, 1, 2, 3, 4] * 3 and heard == [0, 1, 2, 3] * 3
    assert [policy.label for policy in policies] == ["logs(option=())", "spy(log=[])"]


def test_a_player_hears_each_result_once():
    heard, env = [], competing_bandits_v0.parallel_env(**MARKET)
    won = play_parallel(env, [make_policy(Spy, log=heard), "random"], 0)[0][0]
    assert 20 < won < 100 and heard == [customer % 10 for customer in range(int(won) + 3)]


def test_a_setting_that_would_reach_no_firm_is_refused():
    with pytest.raises(AttributeError, match="Give it to make_policy as an option"):
        make_policy(Spy).log = []


# Shared policies.


class Table:
    def __init__(self):
        self.values, self.events = np.ones(10), []

    def act(self, firm):
        self.events.append("act")
        return self.values.argmax()

    def learn(self, arm, reward):
        self.events.append("learn")
        self.values[arm] += 0.1 * (reward - self.values[arm])


def pooled_in_own_loop(n_firms, n_games):
    """One table plays every firm. It is asked only for those that have a customer."""
    table, env = Table(), competing_bandits_v0.parallel_env(n_firms=n_firms, **MARKET)
    for game in range(n_games):
        _, before = env.reset(seed=None if game else 0)
        while env.agents:
            *_, infos = env.step(dict.fromkeys(env.agents, table.values.argmax()))
            for agent, info in infos.items():
                if info["customers"] > before[agent]["customers"]:
                    table.learn(info["last_arm"], info["last_reward"])
            before = infos
    return table.values.tolist()


@pytest.mark.parametrize("n_firms", [1, 2])
def test_a_shared_table_learns_across_games_in_order_and_from_all_its_firms(n_firms):
    table = Table()
    simulate([make_policy(table, shared=True)] * n_firms, 40, workers=2, **MARKET)
    assert table.values.tolist() == pooled_in_own_loop(n_firms, 40)

    table, env = Table(), competing_bandits_v0.parallel_env(n_firms=n_firms, **MARKET)
    for game in range(5):
        play_parallel(env, [make_policy(table, shared=True)] * n_firms, None if game else 0)
    env.reset()  # at which it hears the last result
    assert table.values.tolist() == pooled_in_own_loop(n_firms, 5)


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_shared_rival_is_the_users_own_object(mode):
    table = Table()
    envs = gymnasium.make_vec(ID, 3, mode, rivals=[make_policy(table, shared=True)], **MARKET)
    envs.reset(seed=0)
    for _ in range(30):
        envs.step([0, 0, 0])
    acts, results = map(table.events.count, ["act", "learn"])
    assert acts > 30 and acts - results in range(4)  # in a warm start it waits for the learner


def test_only_a_plain_policy_can_be_shared():
    assert make_policy({"policy": Table, "shared": True}).shared and not make_policy(Table).shared
    with pytest.raises(ValueError, match="Only a plain policy can be shared"):
        make_policy("greedy(shared=True)")


# Environments.


def steps(env, player, last, count):
    for _ in range(count):
        observation, _, _, _, info = env.step(player.act(*last))
        last = observation, info
    return last


def test_settings_may_change_in_mid_episode():
    ends = []
    for changes in ({}, {"horizon": 500, "window": 300, "data_sharing": 0.5}):
        policy = run(PLAYS["an object"])
        env = gymnasium.make(ID, rivals=[policy], **MARKET | {"choice_epsilon": 1})
        player = Player(policy, env)
        last = steps(env, player, env.reset(seed=0), 10)
        if changes:
            env.unwrapped.change_settings(**changes)
        ends.append(repr(steps(env, player, last, 30)))
    assert ends[0] == ends[1]


def test_a_game_whose_rival_holds_a_lambda_can_be_pickled_but_not_deep_copied():
    policy = run(COUNTS + UNCOPYABLE["a lambda on self"] + "policy = Mine")
    env = gymnasium.make(ID, rivals=[policy], **MARKET | {"choice_epsilon": 1})
    player = Player("random", env)
    last = steps(env, player, env.reset(seed=0), 3)
    twins = pickle.loads(pickle.dumps((env, player)))
    assert repr(steps(*twins, last, 30)) == repr(steps(env, player, last, 30))
    with pytest.raises(ValueError, match="cannot be copied in mid-game"):
        copy.deepcopy(env)


def test_a_class_and_a_cached_function_can_be_sent_to_another_process():
    policy = make_policy(
        run(
            COUNTS
            + UNCOPYABLE["a lock"]
            + """
@functools.cache
def halvings(count):
    return count and 1 + halvings(count // 2)
class policy(Mine):
    def act(self, firm):
        return halvings(firm.customers)
"""
        )
    )
    there = run_python(f"""
        import pickle
        from competing_bandits_env import simulate
        print(simulate([pickle.loads({pickle.dumps(Portable(policy))})], 3, horizon=50).total_reward)
    """)
    assert there == f"{simulate([policy], 3, horizon=50).total_reward}\n"


def test_the_rule_holds_at_a_prompt():
    """There `__main__` has no file, and its classes and globals can be found by name."""
    program = own_loop.PRELUDE + LEAKS["class variables"] + "from competing_bandits_env import simulate\n"
    program += "print(simulate([Counts], 3, horizon=9).n_games)\nsimulate([policy], 3, horizon=9)"
    done = subprocess.run([sys.executable, "-"], input=program, capture_output=True, encoding="utf-8")
    assert done.stdout == "3\n" and TWICE in done.stderr
