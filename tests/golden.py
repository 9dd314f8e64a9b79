"""The games of release 0.1.0, described through public names alone. `release/record.py` stored them."""

import functools
import hashlib

import gymnasium
import numpy as np

from competing_bandits_agents.rl import MarketVecEnv
from competing_bandits_env import Player, batched, competing_bandits_v0, compiled, simulate

ID = "competing_bandits_env:CompetingBandits-v0"
POLICIES = [
    *("greedy", "greedy(ties=first, prior=(2, 3))", "epsilon_greedy", "epsilon_greedy(epsilon=0.3)"),
    *("thompson", "thompson(prior=(0.5, 0.5))", "bayes_index", "bayes_index(c=-0.5, ties=first)"),
    *("ucb", "ucb(gamma=0.2, ties=first)", "explore_then_commit", "explore_then_commit(customers=9)"),
    *("balanced", "balanced(stop=rounds, ties=first)", "balanced_elimination", "be_ae(width=0.2)"),
    *("oracle", "random", "ppo_heavy_tail", "ppo_uniform", "ppo_needle_in_haystack"),
]
MARKETS = {
    "default": {},
    "uniform": {"instance": "uniform", "n_arms": 40, "window": 7, "horizon": 300},
    "needle": {"instance": "needle_in_haystack", "choice": "hardmax_random", "choice_epsilon": 0.3},
    "softmax": {"n_firms": 4, "choice": "softmax", "horizon": 300, "warm_start": 2},
    "cold softmax": {"n_firms": 3, "choice": "softmax", "choice_temperature": 1e-3, "horizon": 300},
    "ties": {"n_firms": 5, "instance": [1.0, 0.9, 1.0], "warm_start": 0, "window": 3, "horizon": 100},
    "keeps both": {"head_start": 30, "horizon": 200},
    "keeps data": {"head_start": 30, "incumbent": 1, "incumbent_keeps": "data", "horizon": 200},
    "keeps reputation": {"head_start": 30, "incumbent_keeps": "reputation", "horizon": 200},
    "poster": {"n_firms": 1, "warm_start": 0, "instance": [0.5, 0.3], "externality": 1.0},
    "own tastes": {"n_arms": 3, "externality": 2, "externality_bias": [1, 3, 2], "externality_scope": "firm"},
    "callable": {"instance": lambda rng, n_arms: rng.random(n_arms), "externality": 0.5, "horizon": 200},
}
BRIEF = {"horizon": 25, "warm_start": 3}


def own(firm):
    if firm.random() < 0.1:
        return int(firm.random() * firm.n_arms)
    return np.argmax((firm.successes + 1 + firm.reputation) / (firm.pulls + 2))


def own_with_generator(firm):
    return firm.rng.beta(firm.successes + 1, firm.pulls - firm.successes + 1).argmax()


@batched(memory=1)
def own_batch(firms):
    firms.memory[:, 0] += firms.random() > firms.last_reward
    return firms.memory[:, 0].astype(int) % firms.n_arms


OWN = {"plain": own, "rng": own_with_generator, "batched": own_batch, "compiled": compiled(own)}


def digest(value):
    """Floats count to six digits. Of an info, only the keys that the release had count."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value) if key.startswith("firm_") or key in INFO]
    if isinstance(value, list | tuple):
        return hashlib.sha256("".join(map(digest, value)).encode()).hexdigest()[:12]
    return hashlib.sha256((np.asarray(value, np.float64).round(6) + 0.0).tobytes()).hexdigest()[:12]


INFO = ("round", "customers", "last_arm", "last_reward", "market_share", "terminal_observation")


def simulated(policy, market):
    firms = [policy, "thompson", policy, "greedy", "epsilon_greedy"][: market.get("n_firms", 2)]
    result = simulate(firms, 4, seed=11, trajectories=37, **market)
    path = result.trajectories
    regrets = [getattr(record, "market_regret", record.regret) for record in (result, path)]
    rest = [result.market_share, result.end_of_game, result.regret_before, path.reputation, path.share]
    return f"{result.total_reward.tolist()} {digest([*regrets, *rest, path.reward])}"


def parallel(market):
    env = competing_bandits_v0.parallel_env(**market | BRIEF, observation="public", reward="satisfaction")
    names = ["thompson", "ppo_uniform", "ucb", "balanced", "oracle"]
    players = {
        agent: Player(name, env, agent) for agent, name in zip(env.possible_agents, names, strict=False)
    }
    seen = []
    for seed in (5, None):
        observations, infos = env.reset(seed=seed)
        while env.agents:
            actions = {a: player.act(observations[a], infos[a]) for a, player in players.items()}
            observations, *outcome, infos = env.step(actions)
            seen += [observations, *outcome, infos, env.state()]
    return digest(seen)


def aec(market):
    env, seen = competing_bandits_v0.env(**market | BRIEF, max_cycles=20), []
    env.reset(seed=5)
    for turn, _ in enumerate(env.agent_iter()):
        seen.append(env.last())
        env.step(None if any(seen[-1][2:4]) else turn // 3 % 2)
    return digest(seen)


def rivals(market):
    return [["greedy", "thompson", "ppo_heavy_tail"]] * (market.get("n_firms", 2) - 1)


def single(market):
    env = gymnasium.make(ID, rivals=rivals(market), **market | BRIEF)
    seen = [env.reset(seed=5)]
    for step in range(120):
        seen.append(env.step(step // 3 % 2))
        if seen[-1][2]:
            seen.append(env.reset())
    return digest(seen)


def vector(market, mode):
    envs = gymnasium.make_vec(ID, 3, rivals=rivals(market), autoreset_mode=mode, **market | BRIEF)
    return digest([envs.reset(seed=5), *(envs.step([0, 1, step // 3 % 2]) for step in range(90))])


def sb3(market):
    envs = MarketVecEnv(3, rivals=rivals(market), **market | BRIEF)
    envs.seed(5)
    return digest([envs.reset(), *(envs.step(np.array([0, 1, step // 3 % 2])) for step in range(90))])


INTERFACES = {
    "parallel": parallel,
    "aec": aec,
    "single": single,
    "next_step": functools.partial(vector, mode="next_step"),
    "same_step": functools.partial(vector, mode="same_step"),
    "sb3": sb3,
}
#: Each is a function from a market to a summary of what was played there.
PLAYS = INTERFACES | {
    name: functools.partial(simulated, policy) for name, policy in ({p: p for p in POLICIES} | OWN).items()
}

# What was stored, and the calls that go on with it.
TRAINING = {
    "steps": 3072,
    "eval_every": 1536,
    "eval_games": 50,
    "horizon": 40,
    "progress": False,
    "ppo": {"n_envs": 24, "n_steps": 16, "batch_size": 128},
}
TRAINING_RIVALS = ["greedy", "mine.py:steady"]
TOURNAMENT = "tournament thompson mine.py:steady firm.safetensors --horizon 60 --out tournament"
REPORT = "reproduce --only table-2 --n-games 10 --out report"
