"""A batch of games with policies in its seats. Every interface is a view of one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.market import engine
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.instances import call_instance
from competing_bandits_env.market.memory import allocate_batch
from competing_bandits_env.market.state import (
    BAD_ARM,
    LEARNER,
    MEANS,
    NEW,
    OVER,
    PLAYING,
    PYTHON_POLICY,
    Strategy,
)
from competing_bandits_env.native.table import Table
from competing_bandits_env.policy.base import BasePolicy, CompiledPolicy
from competing_bandits_env.policy.drivers import bad_arm, make_driver
from competing_bandits_env.policy.registry import needed_observation
from competing_bandits_env.policy.views import FirmColumns


class Games:
    """Games of one market, played side by side in numbered slots.

    The first firms are learners, whose actions come through `actions`. Each later firm draws its policy
    for each game from its pool. `seat_learners` rotates that order.

    Attributes:
        games: A table with a row for each slot. See `market.state.Game`.
        firms: A table of shape (slots, firms). See `market.state.Firm`.
        traces: Each game's trajectory, with a point after every `trace_every` rounds. Empty if that is 0.
        actions: The learners' next actions, slot by slot.
        reports: What the learners were last told. See `market.state.Report`.
    """

    def __init__(
        self,
        config: MarketConfig,
        pools: Sequence[Sequence[BasePolicy]],
        n_slots: int = 1,
        observation: str = "private",
        trace_every: int = 0,
    ) -> None:
        self.config, self.n_slots, self.n_learners = config, n_slots, config.n_firms - len(pools)
        distinct = {id(policy): policy for pool in pools for policy in pool}
        for policy in distinct.values():
            policy.check_market(config)
        # Strategy 0 is the learner's.
        self.policies: list[BasePolicy | None] = [None, *distinct.values()]
        observation = "public" if observation == "public" else needed_observation(distinct.values())
        memory_size = max((policy.memory_size(config) for policy in distinct.values()), default=0)
        self.batch, self.games, self.firms, self.tastes, self.traces = allocate_batch(
            config, n_slots, self.n_learners, observation, memory_size, trace_every
        )
        strategy_of = {key: index for index, key in enumerate(distinct, 1)}
        seats = [[0]] * self.n_learners + [[strategy_of[id(policy)] for policy in pool] for pool in pools]
        self.batch.link("pools", np.concatenate(seats, dtype=np.int64))
        self.batch.link("pool_ends", np.cumsum([len(seat) for seat in seats], dtype=np.int64))
        self.trace_every = trace_every
        self.seat_learners(0)
        self._columns = FirmColumns(self.firms)
        self._drivers = {
            index: driver
            for index, policy in enumerate(self.policies)
            if (driver := make_driver(policy, config, self._columns))
        }
        self._bind()

    def _bind(self) -> None:
        """Set up all that is valid in this process alone: addresses, and views of the tables."""
        self.address = self.batch.address
        self.actions: NDArray[np.int64] = self.batch["actions"][0]
        self.reports: NDArray[np.void] = self.batch["reports"][0]
        self.refresh_policies()

    def refresh_policies(self) -> None:
        """Read the compiled policies' parameters again. Games under way go on with the new ones."""
        strategies = Table(Strategy, len(self.policies))
        self._parameters = [
            _describe_strategy(strategies.rows[i], p, self.config) for i, p in enumerate(self.policies)
        ]
        self.batch.link("strategies", strategies)
        for field in ("function", "params"):
            self.firms[field][:] = strategies[field][self.firms["strategy"]]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("actions", "reports")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def set_rule(self, name: str, value: int) -> None:
        self.batch["rules"][name] = value

    def seat_learners(self, seats: NDArray[np.int64] | int) -> None:
        """In games that start from now on, make firm `seats[slot]` the first learner."""
        self.games["first_learner"][:] = seats
        self._learner_rows = np.arange(self.n_slots) * self.config.n_firms + seats

    def learner_observations(self, slots: Any, size: int) -> NDArray[np.float32]:
        """A copy of the start of the first learner's observation in each of `slots`."""
        observations = self._columns["observation"].take(self._learner_rows[slots], axis=0)
        return np.ascontiguousarray(observations[:, :size])

    def liking_chances(self) -> NDArray[np.float64]:
        """Each arm's chance of being liked: (slots, tastes, arms). There are 0, 1 or n_firms tastes."""
        weights = self.tastes["weights"][..., : self.config.n_arms]
        return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)

    def start(self, seed: ArrayLike, index: ArrayLike, slots: Any = slice(None)) -> None:
        """Put game number `index` of `seed` into each of `slots`. It begins with the next `play`."""
        self.games["seed"][slots] = seed
        self.games["index"][slots] = index
        self.games["status"][slots] = NEW

    def play(self, stop: Callable[[], bool] | None = None) -> None:
        """Play until every game is over or waits for a learner, or until `stop()` is true."""
        run = engine.run.call
        while run(self.address, 0) and not (stop and stop()):
            self.answer()

    def play_until(self, last_round: int) -> None:
        """Play games without learners up to a round. A later call goes on from there."""
        self.set_rule("last_round", last_round)
        status = self.games["status"]
        status[status == OVER] = PLAYING
        self.play()

    def finish_step(self) -> None:
        """Complete a step for which `engine.run` left games waiting."""
        self.answer()
        self.play()

    def answer(self) -> None:
        """Supply what games wait for from Python."""
        status = self.games["status"]
        highest = status[status < NEW].max(initial=PLAYING)
        if highest <= LEARNER:
            return
        if highest >= BAD_ARM:
            self._check_compiled_arms()
            self._call_instance()
        slots = (status == PYTHON_POLICY).nonzero()[0]
        rows = self._waiting_firms(slots)
        strategies = self._columns["strategy"][rows]
        for strategy, driver in self._drivers.items():
            asked = rows[strategies == strategy]
            if len(asked):
                driver.act(asked)
        status[slots] = PLAYING

    def _waiting_firms(self, slots: NDArray[np.int64]) -> NDArray[np.int64]:
        """The rows of the firms that have a customer in these games."""
        n_firms, first = self.config.n_firms, self.games["first_server"][slots]
        rows = slots * n_firms + first
        warm = self.games["last_server"][slots] != first
        if warm.any():
            rows = np.concatenate([rows[~warm], (rows[warm, None] + np.arange(n_firms)).ravel()])
        return rows

    def _check_compiled_arms(self) -> None:
        for row in self._waiting_firms((self.games["status"] == BAD_ARM).nonzero()[0]):
            policy, arm = self.policies[self._columns["strategy"][row]], self._columns["action"][row]
            if isinstance(policy, CompiledPolicy) and not 0 <= arm < self.config.n_arms:
                raise bad_arm(policy, arm, self.config.n_arms)

    def _call_instance(self) -> None:
        instance = self.config.instance
        if callable(instance):
            for slot in (self.games["status"] == MEANS).nonzero()[0]:
                key = self.games["key"].item(slot)
                self.games["means"][slot] = call_instance(instance, key, self.config.n_arms)


def _describe_strategy(row: Any, policy: BasePolicy | None, config: MarketConfig) -> NDArray[np.float64]:
    """Fill in one `Strategy`. Keep the returned parameters alive for as long as it is used."""
    parameters = np.zeros(0)
    if isinstance(policy, CompiledPolicy):
        parameters = np.array(policy.parameters(config), np.float64).ravel()
        row["waits_for"], row["function"] = PLAYING, policy.address()
        row["observes"], row["told_best_arm"] = policy.observes, policy.told_best_arm
    else:
        row["waits_for"], row["observes"] = (LEARNER, False) if policy is None else (PYTHON_POLICY, True)
    row["params"] = (parameters.ctypes.data, len(parameters))
    return parameters
