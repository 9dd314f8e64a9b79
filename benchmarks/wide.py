"""Time every feature on small and large inputs, on one core: python benchmarks/wide.py [SECTION ...]"""

import sys
from collections.abc import Iterator
from typing import Any

import gymnasium
from timing import (
    Job,
    own_batched,
    own_policy,
    parallel_steps,
    rates,
    show,
    simulated_rounds,
    single_steps,
    vector_steps,
)
from variants import SETTINGS, own_greedy

from competing_bandits_env import Player, competing_bandits_v0, compiled, tournament

ID = "CompetingBandits-v0"
EVEN = {"choice": "hardmax_random", "choice_epsilon": 1.0}
POLICIES = (
    *("greedy", "epsilon_greedy", "thompson", "bayes_index", "ucb", "kl_ucb", "bayes_ucb", "gittins"),
    *("boltzmann", "exp3", "discounted_index", "discounted_thompson", "explore_then_commit", "balanced"),
    *("balanced_elimination", "oracle", "random", "generalist", "drift_specialist", "ppo_heavy_tail"),
)

#: A row of a table: its name, and a job for each column.
Rows = Iterator[tuple[str, dict[str, Job]]]


def policies() -> Rows:
    """Rounds of `simulate`, with each policy against itself"""
    sizes = {2: 200, 10: 200, 100: 50, 1000: 10}
    for name in POLICIES:
        yield f"`{name}`", {f"{k} arms": simulated_rounds([name] * 2, n, n_arms=k) for k, n in sizes.items()}
    own = {"plain": (own_policy, 0.05), "batched": (own_batched, 5), "compiled": (compiled(own_policy), 1)}
    own["as an index"] = (own_greedy, 1)
    for name, (policy, scale) in own.items():
        jobs = {k: simulated_rounds([policy] * 2, max(int(n * scale), 4), n_arms=k) for k, n in sizes.items()}
        yield f"Your own greedy, {name}", {f"{k} arms": job for k, job in jobs.items()}


def markets() -> Rows:
    """Rounds of `simulate`, with greedy firms"""
    variants: dict[str, dict[str, Any]] = {
        "Defaults": {},
        "`hardmax_random`": {"choice": "hardmax_random"},
        "`softmax`": {"choice": "softmax"},
        "Externality 0.5, market scope": {"externality": 0.5},
        "Externality 0.5, firm scope": {"externality": 0.5, "externality_scope": "firm"},
        "Loyalty 0.05": {"loyalty": 0.05},
        "Data sharing 0.5": {"data_sharing": 0.5},
        "Drift 0.005": {"drift": 0.005},
        "Horizon 10⁶": {"horizon": 10**6},
        "Horizon 10⁶, window 10⁵": {"horizon": 10**6, "window": 10**5},
        "Trajectories": {"trajectories": True},
    }
    for name, settings in variants.items():
        games = 2 if "horizon" in settings else 200
        yield (
            name,
            {
                f"{n} firm{'s' * (n > 1)}": simulated_rounds(["greedy"] * n, games, **settings)
                for n in (1, 2, 10, 100)
            },
        )


def _repeat(call: Any, count: int) -> Job:
    def job() -> int:
        for _ in range(count):
            call()
        return count

    return job


def _aec_rounds(**settings: Any) -> Job:
    env = competing_bandits_v0.env(horizon=200, **settings)

    def job() -> int:
        env.reset()
        for _ in env.agent_iter():
            env.step(None if env.last()[2] else 0)
        return env.unwrapped.config.n_rounds

    return job


def _player_rounds(**settings: Any) -> Job:
    env = competing_bandits_v0.parallel_env(horizon=500, **settings)
    players = {firm: Player("thompson", env, firm) for firm in env.possible_agents}

    def job() -> int:
        observations, infos = env.reset()
        while env.agents:
            observations, *_, infos = env.step(
                {f: p.act(observations[f], infos[f]) for f, p in players.items()}
            )
        return env.config.n_rounds

    return job


def _frames(mode: str, **settings: Any) -> Job:
    env = competing_bandits_v0.parallel_env(render_mode=mode, **settings)
    parallel_steps(env, 1500)()
    return _repeat(env.render, 5)


def environments() -> Rows:
    """Calls a second; for the AEC form and `Player`, whole rounds"""
    sizes = {"Defaults": {}, "1000 arms": {"n_arms": 1000}, "100 firms": {"n_firms": 100}}
    parallel = competing_bandits_v0.parallel_env
    makers = {
        "`parallel_env().step`": lambda **size: parallel_steps(parallel(**size), 2000),
        "The same with `Player`s of `thompson`": _player_rounds,
        "`parallel_env().reset`": lambda **size: _repeat(parallel(**size).reset, 200),
        "`env()`, AEC": _aec_rounds,
        "`gymnasium.make(...).step`": lambda **size: single_steps(gymnasium.make(ID, **EVEN, **size), 3000),
        "`render`, `ansi`": lambda **size: _frames("ansi", **size),
        "`render`, `rgb_array`": lambda **size: _frames("rgb_array", **size),
    }
    for name, make in makers.items():
        yield name, {column: make(**size) for column, size in sizes.items()}


def vectors() -> Rows:
    """Learner steps of `make_vec`, with half the customers going to the rival"""
    rivals = {"`greedy`": "greedy", "`thompson`": "thompson", "`ppo_heavy_tail`": "ppo_heavy_tail"}
    for name, rival in (rivals | {"Your own, batched": own_batched}).items():
        steps = {1: 2000, 32: 1000, 1024: 200, 100_000: 25}
        envs = {n: gymnasium.make_vec(ID, n, rivals=[rival], warm_start=0, **EVEN) for n in steps}
        yield name, {f"{n:,} env{'s' * (n > 1)}": vector_steps(envs[n], count) for n, count in steps.items()}


def many_markets() -> Rows:
    """Customers of `vector_env`, with every firm a learner, by the number of markets"""
    for n_firms in (2, 10, 100):
        jobs = {}
        for n_markets in (1, 32, 1024, min(100_000, 10**6 // n_firms)):
            envs = competing_bandits_v0.vector_env(n_markets, n_firms=n_firms, warm_start=0)
            name = f"{n_markets:,}" if n_markets <= 1024 else "100,000 (10,000 of 100 firms)"
            jobs[name] = vector_steps(envs, min(max(10**6 // (n_markets * n_firms), 4), 2000))
        yield f"{n_firms} firms", jobs


def variants() -> Rows:
    """Steps of each environment under the variants. The vector ones have 1,024 copies"""
    for settings in ({}, *SETTINGS):
        name = ", ".join(f"`{key}={value!r}`" for key, value in settings.items()) or "Defaults"
        with_rival = EVEN | {"rivals": ["greedy"]} | settings
        if "choice" in settings:
            del with_rival["choice_epsilon"]
        jobs = {
            "`parallel_env`": parallel_steps(competing_bandits_v0.parallel_env(**settings), 3000),
            "`gymnasium.make`": single_steps(gymnasium.make(ID, **with_rival), 3000),
            "`make_vec`": vector_steps(gymnasium.make_vec(ID, 1024, **with_rival), 100),
            "`vector_env`": vector_steps(competing_bandits_v0.vector_env(1024, **settings), 100),
        }
        yield name, jobs


def _tournament_rounds(n_policies: int, n_firms: int) -> Job:
    def job() -> int:
        played = tournament(POLICIES[:n_policies], 100, workers=1, n_firms=n_firms, horizon=500)
        played.pure_equilibria()
        return sum(
            result.n_games * result.config.n_rounds
            for each in played.evidence.results.values()
            for result in each
        )

    return job


def tournaments() -> Rows:
    """Rounds of `tournament`, with 100 short games of each line-up and the time to solve it"""
    for n_policies in (2, 3):
        yield (
            f"{n_policies} policies",
            {f"{n} firms": _tournament_rounds(n_policies, n) for n in (2, 3, 4, 5)},
        )


def main() -> None:
    for section in (policies, markets, environments, vectors, many_markets, variants, tournaments):
        if sys.argv[1:] and section.__name__ not in sys.argv:
            continue
        for index, (name, jobs) in enumerate(section()):
            if index == 0:
                print(f"\n{section.__doc__}:\n\n| | {' | '.join(jobs)} |\n|---|{'---|' * len(jobs)}")
            print(f"| {name} | {' | '.join(map(show, rates(jobs, 3).values()))} |", flush=True)


if __name__ == "__main__":
    main()
