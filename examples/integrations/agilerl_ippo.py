"""AgileRL's IPPO. Its fitness in self-play is the same in every game, so a fixed rival must judge it."""

import functools

from agilerl.algorithms import IPPO
from agilerl.training.train_multi_agent_on_policy import train_multi_agent_on_policy

from competing_bandits_env import Agent, benchmark, competing_bandits_v0


def trained(**market):
    env = competing_bandits_v0.parallel_env(scenario="Tiny", **market)
    firms = env.possible_agents
    spaces = list(map(env.observation_space, firms)), list(map(env.action_space, firms))
    population = [IPPO(*spaces, agent_ids=firms, learn_step=300)]
    brief = {"max_steps": 600, "evo_steps": 300, "eval_loop": 20, "verbose": False}
    (model,), fitness = train_multi_agent_on_policy(
        env, "Tiny", "IPPO", population, sum_scores=False, **brief
    )
    print(f"Fitness of {firms}, in customers won of 10: {fitness}")
    return model


trained(rivals=["greedy"])  # this fitness can guide AgileRL's evolution
model = trained()  # this one is always 10, though each firm learns from its own reward


def choose(observations, state, starts):
    actions, *_ = model.get_action(dict.fromkeys(model.agent_ids, observations[:, 0]))
    return actions["firm_0"].reshape(-1, 1), None


print(benchmark(Agent(choose, functools.partial(competing_bandits_v0.vector_env, 100)), scenarios=["Tiny"]))
