"""What code outside the market may ask of a batch of games. Each answer has a row for each slot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.engine import batch_at
from competing_bandits_env.market.externality import EXTRA_WEIGHTS, count_tastes
from competing_bandits_env.market.state import COMPETITION
from competing_bandits_env.native.compiler import kernel
from competing_bandits_env.native.structs import call_at, with_length
from competing_bandits_env.native.table import Table

Floats = NDArray[np.float64]


@kernel(int64, int64)
def _observe_rivals(address: int, size: int) -> int:
    """Give the firms that are not learners an observation of the learners' size."""
    batch = batch_at(address)
    for slot in range(len(batch.games)):
        game = batch.games[slot]
        rules = batch.markets[game.market]
        for index in range(batch.n_learners, game.n_firms):
            firm = game.firms[index]
            own, firm.observation = firm.observation, with_length(firm.observation, size)
            call_at(rules.observe, (game, rules, index))
            firm.observation = own
    return 0


class Readings:
    batch: Table
    games: Table
    firms: Table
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
        return np.array([read(config) for config in self.configs])[self.games["market"]]

    def reputations(self) -> Floats:
        """(slots, firms)"""
        return self.games["reputations"].copy()

    def window_fills(self) -> Floats:
        """(slots, firms) The fraction of each firm's window that holds reviews."""
        return self.firms["window_fill"] / self._setting(lambda config: config.window)[:, None]

    def customers_won(self) -> NDArray[np.int64]:
        """(slots, firms) In the competition."""
        return self.firms["won"].copy()

    def competition_rounds(self) -> NDArray[np.int64]:
        """(slots,) Those played so far."""
        return (self.games["round"] - self.games["phase_start"]) * (self.games["phase"] == COMPETITION)

    def competition_rewards(self) -> NDArray[np.int64]:
        """(slots,) All customers' rewards, once the competition has begun."""
        return self.firms["total_reward"].sum(axis=1) - self.games["reward_before"]

    def entered(self) -> NDArray[np.bool_]:
        """(slots, firms) Whether a firm can be chosen by the next competition customer."""
        entry = self._setting(lambda config: config.entry or (0,) * config.n_firms)
        return entry <= self.competition_rounds()[:, None]

    def means(self) -> Floats:
        """(slots, arms) The true means now."""
        return self.games["means"].copy()

    def last_arms(self) -> NDArray[np.int64]:
        """(slots, firms) -1 before a firm's first customer."""
        return self.firms["last_arm"].copy()

    def learner_seats(self) -> NDArray[np.int64]:
        """(slots,) Which firm is the first learner."""
        return self.games["first_learner"].copy()

    def own_counts(self) -> list[NDArray[np.int64]]:
        """Pulls and rewards, each (slots, firms, arms), of the firms' own customers in all phases."""
        return np.split(
            np.concatenate([self.firms["pulls"], self.firms["successes"]], 2) + self.firms["uncounted"], 2, 2
        )

    def liking_chances(self) -> Floats:
        """(slots, tastes, arms) Each arm's chance of being liked. There are 0, 1 or n_firms tastes."""
        n_arms, n_tastes = self.config.n_arms, count_tastes(self.config)
        size = n_arms + EXTRA_WEIGHTS
        weights = self.games["taste_weights"][:, : n_tastes * size].reshape(
            len(self.games.rows), n_tastes, size
        )
        return weights[..., :n_arms] / np.maximum(weights[..., :n_arms].sum(axis=-1, keepdims=True), 1e-300)

    def worths(self, seats: NDArray[np.int64]) -> Floats:
        """(slots, arms) The chance that each arm rewards the next customer of one firm in each slot."""
        if self.config.externality is None:
            return self.means()
        chances = self.liking_chances()
        return self.means() * chances[np.arange(len(seats)), np.minimum(seats, chances.shape[1] - 1)]

    def drawn_rivals(self) -> NDArray[np.bool_]:
        """(slots, policies) For each pool of several policies in turn, which of them is playing."""
        first, place = (
            self.config.n_firms - len(self.pools),
            {id(p): at for at, p in enumerate(self.policies)},
        )
        parts = [
            self.firms["strategy"][:, [first + seat]] == [place[id(policy)] for policy in pool]
            for seat, pool in enumerate(self.pools)
            if len(pool) > 1
        ]
        return np.concatenate([np.zeros((len(self.games.rows), 0), bool), *parts], axis=1)

    def state_size(self, observation_size: int) -> int:
        return sum(part.shape[1] for part in self._state_parts(observation_size))

    def states(self, observation_size: int) -> NDArray[np.float32]:
        """(slots, features) See `ParallelMarketEnv.state`."""
        if self.pools:
            _observe_rivals.call(self.batch.address, observation_size)
        return np.concatenate(self._state_parts(observation_size), axis=1, dtype=np.float32)

    def _state_parts(self, observation_size: int) -> list[NDArray[Any]]:
        n_slots, firms = len(self.games.rows), self.firms
        parts = [
            firms["observation"][..., :observation_size].reshape(n_slots, -1),
            firms["won"] / firms["horizon"].clip(1),
            self.games["means"],
        ]
        if self.config.externality is not None:
            parts.append(self.liking_chances().reshape(n_slots, -1))
        if self.config.entry:
            parts.append(self.entered())
        return [*parts, self.drawn_rivals()] if self.pools else parts
