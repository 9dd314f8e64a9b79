"""The market as EPyMARL's `gymma` takes it: a Gymnasium environment with an entry for each firm."""

import gymnasium
from gymnasium.spaces import Tuple

from competing_bandits_env import competing_bandits_v0


class Market(gymnasium.Env):
    def __init__(self, **settings):
        self.market = competing_bandits_v0.parallel_env(**settings)
        self.firms = self.market.possible_agents
        self.n_agents = len(self.firms)
        self.observation_space = Tuple(map(self.market.observation_space, self.firms))
        self.action_space = Tuple(map(self.market.action_space, self.firms))

    def reset(self, *, seed=None, options=None):
        return tuple(self.market.reset(seed, options)[0].values()), {}

    def step(self, actions):
        observations, rewards, *endings, _ = self.market.step(dict(zip(self.firms, actions, strict=True)))
        terminated, truncated = (all(each.values()) for each in endings)
        return tuple(observations.values()), list(rewards.values()), terminated, truncated, {}


# Gymnasium's checker would warn of the list of rewards.
gymnasium.register("Market-v0", Market, kwargs={"scenario": "Medium"}, disable_env_checker=True)

if __name__ == "__main__":
    env = gymnasium.make("Market-v0")
    time_limit = env.unwrapped.market.config.n_rounds
    env = gymnasium.wrappers.TimeLimit(env, time_limit)
    env.reset(seed=0)
    _, rewards, terminated, _, _ = zip(*(env.step([0, 1]) for _ in range(time_limit)), strict=True)
    print(
        f"time_limit={time_limit}, ended: {terminated[-1]}, won: {list(map(sum, zip(*rewards, strict=True)))}"
    )
