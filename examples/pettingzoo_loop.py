"""The paper's duopoly in a PettingZoo loop, with reference policies."""

from competing_bandits_env import Player, competing_bandits_v0

env = competing_bandits_v0.parallel_env(instance="heavy_tail")
players = {"firm_0": Player("thompson", env, "firm_0"), "firm_1": Player("greedy", env, "firm_1")}

for game in range(5):
    observations, infos = env.reset(seed=0 if game == 0 else None)
    while env.agents:
        actions = {firm: players[firm].act(observations[firm], infos[firm]) for firm in env.agents}
        observations, rewards, terminations, truncations, infos = env.step(actions)
    print(
        f"game {game}:",
        {player.policy.label: infos[firm]["market_share"] for firm, player in players.items()},
    )
