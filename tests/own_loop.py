"""A user's own loop around plain policies, and the same games through each of our interfaces.

A program is source text that defines `policy`. The own loop runs it anew for every firm and game, so nothing
can leak there. Each way of playing returns, for each game, the customers that firm 1 won.
"""

import inspect
import textwrap
from types import SimpleNamespace

import gymnasium
import numpy as np

from competing_bandits_env import Player, competing_bandits_v0, make_policy, simulate
from support import ID, play_parallel

MARKET = {"horizon": 120, "warm_start": 4, "window": 10, "choice": "hardmax_random", "choice_epsilon": 0.2}
GAMES = range(6)
PRELUDE = (
    "import collections, functools, random\nimport numpy as np\nfrom competing_bandits_env import Policy\n"
)
OTHER = "def policy(firm): return np.argmax((firm.successes + 2) / (firm.pulls + 3))"


def run(program):
    scope = {"__name__": "__main__"}
    exec(PRELUDE + textwrap.dedent(program), scope)
    return scope["policy"]


class OwnFirm:
    def __init__(self, program):
        policy = run(program)
        self.policy = policy() if inspect.isclass(policy) else policy
        counts = {"pulls": np.zeros(10, int), "successes": np.zeros(10, int)}
        self.firm = SimpleNamespace(n_arms=10, customers=0, last_arm=-1, last_reward=0, **counts)
        self.arm = None

    def act(self):
        if self.arm is None:  # or else its last arm has had no customer yet
            self.arm = int(getattr(self.policy, "act", self.policy)(self.firm))
        return self.arm

    def hear(self, info):
        firm, arm, reward = self.firm, info["last_arm"], info["last_reward"]
        if info["customers"] > firm.customers:
            firm.customers, firm.last_arm, firm.last_reward, self.arm = info["customers"], arm, reward, None
            firm.pulls[arm] += 1
            firm.successes[arm] += reward
            getattr(self.policy, "learn", lambda arm, reward: None)(arm, reward)


def own_loop(first, second, starts):
    """`starts` has the seed of each game, or None for the next game of the last seed."""
    env, won = competing_bandits_v0.parallel_env(**MARKET), []
    for seed in starts:
        env.reset(seed=seed)
        firms, total = {"firm_0": OwnFirm(first), "firm_1": OwnFirm(second)}, 0
        while env.agents:
            _, rewards, _, _, infos = env.step({name: firm.act() for name, firm in firms.items()})
            total += rewards["firm_1"]
            for name, firm in firms.items():
                firm.hear(infos[name])
        won.append(total)
    return won


IN_TURN = [0] + [None] * (len(GAMES) - 1)
CYCLING = "def policy(firm): return firm.customers // 5 % 10"


def simulated(first, second, **options):
    shares = simulate([first, second], len(GAMES), **MARKET, **options).market_share
    return np.round(shares[:, 1] * MARKET["horizon"]).tolist()


def through_players(policy):
    env = competing_bandits_v0.parallel_env(**MARKET)
    players = {agent: Player(policy, env, agent) for agent in env.possible_agents}
    return [play_parallel(env, None, seed, players)[0][1] for seed in IN_TURN]


def as_parallel_rival(policy):
    env = competing_bandits_v0.parallel_env(rivals=[policy], **MARKET)
    return [MARKET["horizon"] - play_parallel(env, [run(OTHER)], seed)[0][0] for seed in IN_TURN]


def as_single_rival(policy):
    env, won = gymnasium.make(ID, rivals=[policy], **MARKET), []
    for seed in IN_TURN:
        (_, info), done = env.reset(seed=seed), False
        while not done:
            _, _, done, _, info = env.step(info["customers"] // 5 % 10)
        won.append(round(MARKET["horizon"] * (1 - info["market_share"])))
    return won


def as_vector_rival(policy):
    envs, won = gymnasium.make_vec(ID, len(GAMES), rivals=[policy], **MARKET), {}
    _, info = envs.reset(seed=0)
    while len(won) < len(GAMES):
        _, _, done, _, info = envs.step(info["customers"] // 5 % 10)
        for copy in np.flatnonzero(done):
            won.setdefault(copy, round(MARKET["horizon"] * (1 - info["market_share"][copy])))
    return [won[copy] for copy in GAMES]


#: Each interface, with firm 0's program (None for the same) and the games that it plays.
INTERFACES = {
    "simulate": (lambda policy: simulated(run(OTHER), policy), OTHER, IN_TURN),
    "both seats": (lambda policy: simulated(*[make_policy(policy)] * 2), None, IN_TURN),
    "players": (through_players, None, IN_TURN),
    "parallel": (as_parallel_rival, OTHER, IN_TURN),
    "single": (as_single_rival, CYCLING, IN_TURN),
    "vector": (as_vector_rival, CYCLING, GAMES),
}


def verdict(program, interface):
    """ "right", "wrong", or the refusal."""
    play, first, starts = interface
    try:
        won = play(run(program))
    except ValueError as error:
        return str(error)
    return "right" if won == own_loop(first or program, program, starts) else "wrong"
