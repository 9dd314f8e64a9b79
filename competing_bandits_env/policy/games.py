"""A batch of games with policies in its seats. Every interface is a view of one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.market import engine
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.instances import call_instance, check_instance_repeats
from competing_bandits_env.market.memory import allocate_batch
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import LEARNER, MEANS, NEW, OVER, PLAYING, Strategy
from competing_bandits_env.native.table import Table
from competing_bandits_env.policy.base import BasePolicy, check_policy
from competing_bandits_env.policy.drivers import make_driver
from competing_bandits_env.policy.registry import needed_observation
from competing_bandits_env.policy.strategies import describe_strategy, policy_failure
from competing_bandits_env.policy.views import FirmColumns
from competing_bandits_env.usercode.parcel import Parcel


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
        self.pools = [list(pool) for pool in pools]
        distinct = {id(policy): policy for pool in pools for policy in pool}
        for policy in distinct.values():
            check_policy(policy, config)
        if callable(config.instance):
            check_instance_repeats(config.instance, config.n_arms)
        # Strategy 0 is the learner's.
        self.policies: list[BasePolicy | None] = [None, *distinct.values()]
        self._learner_size = observation_size(config, observation)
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
        self.columns = FirmColumns(self.firms)
        self._drivers = {
            index: driver for index, policy in enumerate(self.policies) if (driver := make_driver(policy))
        }
        self._bind()

    def _bind(self) -> None:
        """Set up all that is valid in this process alone: addresses, and views of the tables."""
        self.address = self.batch.address
        self.actions: NDArray[np.int64] = self.batch["actions"][0]
        self.reports: NDArray[np.void] = self.batch["reports"][0]
        self._asked, self._n_asked = self.batch["asked"][0], self.batch["n_asked"].data
        self._n_needing_means = self.batch["n_needing_means"].data
        for driver in self._drivers.values():
            driver.bind(self.config, self.columns)
        self.refresh_policies()

    def refresh_policies(self) -> None:
        """Read the compiled policies' parameters again. Games under way go on with the new ones."""
        strategies = Table(Strategy, len(self.policies))
        strategies["waits_for"][0], strategies["observation_size"][0] = LEARNER, self._learner_size
        self._parameters = [
            describe_strategy(row, policy, self.config)
            for row, policy in zip(strategies.rows, self.policies, strict=True)
            if policy is not None
        ]
        self.batch.link("strategies", strategies)
        for field in ("function", "params"):
            self.firms[field][:] = strategies[field][self.firms["strategy"]]

    def __getstate__(self) -> dict[str, Any]:
        bound = ("actions", "reports", "_asked", "_n_asked", "_n_needing_means")
        code = {name: getattr(self, name) for name in ("config", "pools", "policies", "_drivers")}
        return {name: v for name, v in vars(self).items() if name not in (*bound, *code)} | {
            "code": Parcel(code)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.pop("code"), **state)
        self._bind()

    def set_rule(self, name: str, value: int) -> None:
        self.batch["rules"][name] = value

    def pay_for_satisfaction(self, wanted: bool) -> None:
        """Choose the learners' reward, from the next step on."""
        self.set_rule("pays_satisfaction", wanted)
        self.firms["paid"][:] = self.firms["total_reward" if wanted else "won"]

    def seat_learners(self, seats: NDArray[np.int64] | int) -> None:
        """In games that start from now on, make firm `seats[slot]` the first learner."""
        self.games["first_learner"][:] = seats
        self._learner_rows = np.arange(self.n_slots) * self.config.n_firms + seats

    def learner_observations(self, slots: Any, size: int) -> NDArray[np.float32]:
        """A copy of the start of the first learner's observation in each of `slots`."""
        observations = self.columns["observation"].take(self._learner_rows[slots], axis=0)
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
        while True:
            try:
                waiting = run(self.address, 0)
            except Exception as error:
                raise self.failure(error) from None
            if not waiting or (stop and stop()):
                return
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
        if self._n_needing_means[0] and callable(instance := self.config.instance):
            for slot in (self.games["status"] == MEANS).nonzero()[0]:
                key = self.games["key"].item(slot)
                self.games["means"][slot] = call_instance(instance, key, self.config.n_arms)
        if count := self._n_asked[0]:
            rows = self._asked[:count]
            strategies = self.columns["strategy"][rows] if len(self._drivers) > 1 else None
            for strategy, driver in self._drivers.items():
                if len(own := rows.copy() if strategies is None else rows[strategies == strategy]):
                    driver.act(own)

    def failure(self, error: Exception) -> Exception:
        """The error to show for one that came out of the compiled loop."""
        for firm in self.firms.rows[self.firms["busy"] != 0]:
            if policy := self.policies[firm["strategy"]]:
                return policy_failure(error, policy, firm)
        return error
