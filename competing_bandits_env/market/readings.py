"""What code outside the market may ask of a batch of games. Each answer has a row for each slot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.externality import EXTRA_WEIGHTS, count_tastes
from competing_bandits_env.market.layout import Columns
from competing_bandits_env.market.observation import observe
from competing_bandits_env.market.runner import Runner
from competing_bandits_env.market.state import COMPETITION, LEARNER, OVER, batch_at, firm_of, game_at
from competing_bandits_env.native.compiler import kernel

Floats = NDArray[np.float64]


@kernel(int64, int64)
def _observe_rivals(address: int, n_slots: int) -> int:
    """Bring the observations of the firms that are not learners up to date."""
    batch = batch_at(address)
    for slot in range(n_slots):
        game = game_at(batch, slot)
        for index in range(batch.n_learners, game.n_firms):
            observe(firm_of(game, index), index)
    return 0


class Readings:
    n_slots: int
    runner: Runner
    games: Columns
    firms: Columns
    configs: list[MarketConfig]
    pools: Sequence[Sequence[Any]]
    policies: list[Any]

    @property
    def config(self) -> MarketConfig:
        """The market of the games that start next, or one of them."""
        return self.configs[-1]

    def config_of(self, slot: int) -> MarketConfig:
        return self.configs[self.games["market"].item(slot)]

    def _setting(self, read: Any) -> NDArray[Any]:
        if len(self.configs) <= self.n_slots:
            return np.array([read(config) for config in self.configs])[self.games["market"]]
        return np.array([read(self.configs[market]) for market in self.games["market"].tolist()])

    def reputations(self) -> Floats:
        """(slots, firms)"""
        return self.games["reputations"].copy()

    def customers_won(self) -> NDArray[np.int64]:
        """(slots, firms) In the competition."""
        return self.firms["won"].astype(np.int64)

    def market_shares(self) -> Floats:
        """(slots, firms) The customers won so far, over the horizon."""
        return self.firms["won"] / self._setting(lambda config: config.horizon)[:, None]

    def rounds(self) -> NDArray[np.int64]:
        """(slots,) Those played so far, in all phases."""
        return self.games["round"].astype(np.int64)

    def ended(self) -> NDArray[np.bool_]:
        """(slots,)"""
        return self.games["status"] == OVER

    def is_between_steps(self) -> bool:
        """False if an error or Ctrl-C has left a game in the middle of a step."""
        is_settled = self.ended() | (self.games["status"] == LEARNER)
        return bool(is_settled.all() and not self.games["busy"].any())

    def competition_rounds(self) -> NDArray[np.int64]:
        """(slots,) Those played so far."""
        return (self.rounds() - self.games["phase_start"]) * (self.games["phase"] == COMPETITION)

    def competition_rewards(self) -> NDArray[np.int64]:
        """(slots,) All customers' rewards, once the competition has begun."""
        return self.firms["total_reward"].sum(axis=1, dtype=np.int64) - self.games["reward_before"]

    def entered(self) -> NDArray[np.bool_]:
        """(slots, firms) Whether a firm can be chosen by the next competition customer."""
        entry = self._setting(lambda config: config.entry or (0,) * config.n_firms)
        return entry <= self.competition_rounds()[:, None]

    def means(self) -> Floats:
        """(slots, arms) The true means now."""
        return self.games["means"].copy()

    def first_means(self) -> Floats:
        """(slots, arms) The true means at the start."""
        return self.games["first_means" if self.config.drift else "means"].copy()

    def last_arms(self) -> NDArray[np.int64]:
        """(slots, firms) -1 before a firm's first customer."""
        return self.firms["last_arm"].astype(np.int64)

    def own_counts(self) -> list[NDArray[np.int64]]:
        """Pulls and rewards, each (slots, firms, arms), of the firms' own customers in all phases."""
        return np.split(
            np.concatenate([self.firms["pulls"], self.firms["successes"]], 2) + self.firms["uncounted"], 2, 2
        )

    def liking_chances(self) -> Floats:
        """(slots, tastes, arms) Each arm's chance of being liked. There are 0, 1 or n_firms tastes."""
        n_arms, n_tastes = self.config.n_arms, count_tastes(self.config)
        size = n_arms + EXTRA_WEIGHTS
        weights = self.games["taste_weights"][:, : n_tastes * size].reshape(self.n_slots, n_tastes, size)
        return weights[..., :n_arms] / np.maximum(weights[..., :n_arms].sum(axis=-1, keepdims=True), 1e-300)

    def drawn_rivals(self) -> NDArray[np.bool_]:
        """(slots, policies) For each pool of several policies in turn, which of them is playing."""
        first, place = (
            self.config.n_firms - len(self.pools),
            {id(p): at for at, p in enumerate(self.policies)},
        )
        parts: list[NDArray[Any]] = [
            self.firms["strategy"][:, [first + seat]] == [place[id(policy)] for policy in pool]
            for seat, pool in enumerate(self.pools)
            if len(pool) > 1
        ]
        return np.concatenate([np.zeros((self.n_slots, 0), bool), *parts], axis=1)

    def features(self) -> NDArray[np.float32]:
        """(slots, firms, features) A view of the observations that the firms would have with no `view`."""
        return self.firms["features" if self.runner.records.layout.lengths["features"] else "observation"]

    def state_size(self, observation_size: int) -> int:
        return sum(part.shape[1] for part in self._state_parts(observation_size))

    def states(self, observation_size: int) -> NDArray[np.float32]:
        """(slots, features) See `ParallelMarketEnv.state`."""
        if self.pools:
            _observe_rivals.call(self.runner.address, self.n_slots)
        return np.concatenate(self._state_parts(observation_size), axis=1, dtype=np.float32)

    def _state_parts(self, observation_size: int) -> list[NDArray[Any]]:
        n_slots = self.n_slots
        parts: list[NDArray[Any]] = [
            self.features()[..., :observation_size].reshape(n_slots, -1),
            self.market_shares(),
            self.games["means"],
        ]
        if self.config.externality is not None:
            parts.append(self.liking_chances().reshape(n_slots, -1))
        if self.config.entry:
            parts.append(self.entered())
        return [*parts, self.drawn_rivals()] if self.pools else parts
