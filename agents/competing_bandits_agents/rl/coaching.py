"""What `train` changes about the environment so that PPO learns fast. A trained firm needs none of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from competing_bandits_env.envs.sb3 import MarketVecEnv, empty_infos
from competing_bandits_env.extras import needs_extra

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecEnvWrapper

CRITIC_FEATURES = 5  # about the strongest rival
_REGRET_SCALE = 0.1  # brings returns to about the size of a market share


class Coach(VecEnvWrapper):
    """Gives PPO a clearer signal than one win or loss in 2,000 steps.

    - The critic also sees the strongest rival, which takes luck out of advantages.
    - Long episodes are cut short at random, and the critic's value stands in for the rest. Most games are
      decided early, so a winner would otherwise fill nearly all samples with rounds that teach little.
    - While `competing`, the reward is minus the share of the market lost to rivals during the step. It sums
      to the market share less 1, but arrives when the harm is done.
    - Otherwise the reward is minus the arm's regret, and the end of a game counts as a cut. This teaches a
      good bandit algorithm quickly, for the competition to refine.

    Attributes:
        value_after: The discounted value of some observations. Set it before the first step.
    """

    venv: MarketVecEnv
    value_after: Callable[[NDArray[np.float32]], NDArray[np.float32]]

    def __init__(self, venv: MarketVecEnv, patience: float) -> None:
        """After `t` rounds of competition, each step is cut with chance 1 / (patience + t)."""
        size = venv.envs.observation_size + CRITIC_FEATURES
        space: Any = spaces.Box(0, 1, (size,), np.float32)
        space.market = venv.observation_space.market  # type: ignore[attr-defined]
        super().__init__(venv, space)
        self.patience, self.competing = patience, True
        self._slots, self._rng = np.arange(self.num_envs), np.random.default_rng()

    def seed(self, seed: int | None = None) -> Any:
        self._rng = np.random.default_rng(seed)
        return self.venv.seed(seed)

    def reset(self) -> NDArray[np.float32]:
        return self._for_critic(self.venv.reset())

    def step_wait(self) -> tuple[Any, ...]:
        envs, lost = self.venv.envs, self._customers_lost()
        regret = self._regret(self.venv.actions)
        observations, reports = self.venv.advance()
        over, played = reports["terminated"] | reports["truncated"], envs.games.competition_rounds()
        cut = ~over & (played > 0) & (self._rng.random(self.num_envs) * (self.patience + played) < 1)
        dones = over | cut
        if self.competing:
            rewards = (lost - self._customers_lost()) / envs.config.horizon
        else:
            rewards, cut = -_REGRET_SCALE * regret, dones
        if cut.any():
            # SB3 would do this for a truncated episode, but with one network call for each.
            rewards[cut] += self.value_after(self._for_critic(observations[cut], cut))
        if dones.any():
            envs.restart(dones)
        return self._for_critic(observations), rewards.astype(np.float32), dones, empty_infos(len(dones))

    def _customers_lost(self) -> NDArray[np.int64]:
        games = self.venv.envs.games
        return games.competition_rounds() - games.customers_won()[self._slots, games.learner_seats()]

    def _regret(self, arms: NDArray[np.int64]) -> NDArray[np.float64]:
        """What the learner expects to lose by these arms, against the arm with the highest mean."""
        games = self.venv.envs.games
        worths = games.worths(games.learner_seats())
        return worths[self._slots, games.means().argmax(axis=1)] - worths[self._slots, arms]

    def _for_critic(self, observations: NDArray[np.float32], slots: Any = slice(None)) -> NDArray[np.float32]:
        games = self.venv.envs.games
        rows, own, order = self._slots[slots], games.learner_seats()[slots], np.arange(len(observations))
        reputations = games.reputations()[slots]
        own_reputation = reputations[order, own]
        reputations[order, own] = -1
        rival = reputations.argmax(axis=1)
        rival_reputation = np.maximum(reputations[order, rival], 0)
        lead = own_reputation - rival_reputation
        features = [
            rival_reputation,
            0.5 + np.tanh(8 * lead) / 2,
            0.5 + lead / 2,
            games.window_fills()[rows, rival],
            games.means()[rows, games.last_arms()[rows, rival]],
        ]
        return np.concatenate([observations, np.array(features).T], axis=1, dtype=np.float32)
