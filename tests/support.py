"""Markets and loops that several test modules use."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from competing_bandits_env import MarketConfig, Player, competing_bandits_v0, compiled, make_policy
from competing_bandits_env.policy.games import Games

ID = "competing_bandits_env:CompetingBandits-v0"
SHORT = {"horizon": 30, "warm_start": 3, "window": 8}
GRID = [
    SHORT,
    SHORT | {"n_firms": 1, "warm_start": 0, "externality": 1.0, "instance": [0.5, 0.3]},
    SHORT | {"n_firms": 4, "choice": "softmax", "instance": "uniform", "observation": "public"},
    SHORT | {"choice": "hardmax_random", "instance": "needle_in_haystack", "reward": "satisfaction"},
    SHORT | {"head_start": 5, "incumbent": 1, "incumbent_keeps": "data", "n_arms": 2},
    SHORT | {"head_start": 5, "incumbent_keeps": "reputation", "externality": 2, "externality_scope": "firm"},
    SHORT | {"warm_start": 0, "instance": lambda rng, n_arms: rng.random(n_arms)},
    SHORT | {"reputation": "discounted", "review_rate": (1, 0.4), "loyalty": 0.1, "data_sharing": 0.5},
    SHORT
    | {
        "n_firms": 3,
        "entry": [9, 0, 4],
        "drift": 0.05,
        "observation": "public",
        "reputation": "bayesian_average",
    },
]


@st.composite
def markets(draw):
    n_firms, n_arms = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    per_arm = lambda values: st.lists(values, min_size=n_arms, max_size=n_arms)  # noqa: E731
    named = st.sampled_from(["heavy_tail", "uniform", "needle_in_haystack"])
    choice = draw(st.sampled_from(["hardmax", "hardmax_random", "softmax"]))
    return MarketConfig(
        n_firms=n_firms,
        n_arms=n_arms,
        instance=draw(named | per_arm(st.sampled_from([0.0, 0.3, 0.5, 0.9, 1.0]))),
        horizon=draw(st.integers(1, 60)),
        warm_start=draw(st.integers(0, 5)),
        window=draw(st.integers(1, 12)),
        choice=choice,
        choice_epsilon=draw(st.sampled_from([0, 0.3, 1])) if choice == "hardmax_random" else None,
        choice_temperature=draw(st.sampled_from([1e-4, 0.05, 5])) if choice == "softmax" else None,
        head_start=draw(st.integers(0, 6)),
        incumbent=draw(st.integers(0, n_firms - 1)),
        incumbent_keeps=draw(st.sampled_from(["both", "data", "reputation"])),
        externality=draw(st.none() | st.sampled_from([0, 0.5, 1, 2, 1000])),
        externality_bias=draw(st.just(1.0) | per_arm(st.sampled_from([0.01, 1.0, 7.5]))),
        externality_scope=draw(st.sampled_from(["market", "firm"])),
        reputation=draw(st.sampled_from(["window", "discounted", "bayesian_average"])),
        review_rate=draw(st.sampled_from([1.0, 0.5, (1.0, 0.3), (0.0, 1.0)])),
        loyalty=draw(st.sampled_from([0.0, 0.1, 0.25, 1.0])),
        entry=draw(st.none() | st.permutations([0, *(draw(st.integers(0, 30)) for _ in range(n_firms - 1))])),
        data_sharing=draw(st.sampled_from([0.0, 0.4, 1.0])),
        drift=draw(st.sampled_from([0.0, 0.03, 0.5, 1.0])),
    )


def play_parallel(env, policies, seed=None, players=None):
    """Play one game in a user's own loop. Return each firm's total reward and its last observation."""
    observations, infos = env.reset(seed=seed)
    players = players or {a: Player(policy, env, a) for a, policy in zip(env.agents, policies, strict=True)}
    totals = np.zeros(len(players))
    while env.agents:
        actions = {agent: player.act(observations[agent], infos[agent]) for agent, player in players.items()}
        observations, rewards, _, _, infos = env.step(actions)
        totals += list(rewards.values())
    return totals, observations


def play_single(env, policy, seed=None):
    """Play one Gymnasium episode. Return the total reward and the last observation."""
    observation, info = env.reset(seed=seed)
    player, total, done = Player(policy, env), 0.0, False
    while not done:
        observation, reward, terminated, truncated, info = env.step(player.act(observation, info))
        total, done = total + reward, terminated or truncated
    return total, observation


def turns(policy, n_games, n_rounds, *rivals, **settings):
    """Yield, round by round: firm_0's counts beforehand, the games in which it served, and the games."""
    config = MarketConfig(n_firms=1 + len(rivals), **{"warm_start": 0, "horizon": n_rounds} | settings)
    games = Games(config, [[make_policy(firm)] for firm in (policy, *rivals)], n_games)
    games.start(0, np.arange(n_games))
    pulls = successes = np.zeros((n_games, config.n_arms), int)
    for played in range(n_rounds):
        games.play_until(played + 1)
        yield pulls, successes, games.firms["last_round_served"][:, 0] == played, games
        pulls, successes = (games.firms[name][:, 0].astype(int) for name in ("pulls", "successes"))


def run_python(program, **options):
    """Run a program in a new interpreter and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


#: For the forms in which a step is a round.
MANY_LEARNERS = [
    *GRID,
    SHORT | {"max_cycles": 9},
    SHORT | {"max_episode_steps": 7},
    SHORT | {"n_firms": 4, "rivals": [{"greedy": 1, "ucb": 3}, lambda firm: firm.customers % 3]},
    SHORT | {"rivals": [compiled(lambda firm: int(firm.observation[-1] > 0.5), observation="public")]},
    {"warm_start": 2, "ranges": {"horizon": (3, 25), "instance": ["uniform", "heavy_tail"]}},
]


def parallel_rounds(settings, seed, arms):
    """What `parallel_env` gives in each round for (rounds, learners) arms. It is reset at each end."""
    env, rounds = competing_bandits_v0.parallel_env(**settings), []
    before, _ = env.reset(seed=seed)
    for row in arms:
        state = env.state()
        after, rewards, terminated, truncated, _ = env.step(dict(zip(env.agents, row, strict=True)))
        listed = (list(each.values()) for each in (before, after, rewards))
        rounds.append((*listed, terminated["firm_0"], truncated["firm_0"], state))
        before = after if env.agents else env.reset()[0]
    names = ("before", "after", "rewards", "terminated", "truncated", "state")
    return dict(zip(names, map(np.array, zip(*rounds, strict=True)), strict=True))


def assert_plays_parallel_games(settings, seed, arms, **played):
    """`arms` and each of `played` have a row for each round, and in that one for each market."""
    for market in range(arms.shape[1]):
        expected = parallel_rounds(settings, seed + market, arms[:, market])
        assert (expected["terminated"] | expected["truncated"]).sum() >= 2
        for name, values in played.items():
            np.testing.assert_array_equal(np.asarray(values)[:, market], expected[name], err_msg=name)


def learning_curve(example, *arguments):
    """The shares against greedy that one of the training examples prints."""
    command = [sys.executable, Path(__file__).parents[1] / "examples" / example, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return [float(share) for share in re.findall(r" s: ([\d.]+) ", done.stdout)]


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, tuple) or (ours is not None and ours.dtype == object):
        for left, right in zip(ours, theirs, strict=True):
            assert_same(left, right)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)
