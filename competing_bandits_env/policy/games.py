"""A batch of games with policies in its seats. Every interface is a view of one."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.market import engine
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.crew import Crew
from competing_bandits_env.market.instances import call_instance, check_instance_repeats
from competing_bandits_env.market.limits import available_cores
from competing_bandits_env.market.markets import Markets
from competing_bandits_env.market.memory import (
    check_room,
    largest,
    make_room,
    new_tables,
    room_for,
    share_log,
)
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.readings import Readings
from competing_bandits_env.market.state import (
    IN_POLICY,
    LEARNER,
    MEANS,
    NEVER,
    NEW,
    OVER,
    PLAYING,
    Batch,
    Strategy,
)
from competing_bandits_env.native.table import Table
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, CompiledPolicy, check_policy
from competing_bandits_env.policy.drivers import BatchDriver, PlainDriver
from competing_bandits_env.policy.drivers.lookahead import Lookahead, can_look_ahead
from competing_bandits_env.policy.pools import Pool
from competing_bandits_env.policy.strategies import describe_strategy, policy_failure
from competing_bandits_env.policy.views import FirmColumns
from competing_bandits_env.usercode.pickling import Portable

# Arm-steps that one compiled call may play. Ctrl-C is noticed between calls.
_WORK_PER_CALL = 2**20
# Calls of Python policies within one step of several games, after which batched ones start to look ahead.
_STALL = 64
_BOUND = (
    "actions",
    "reports",
    "markets",
    "_askers",
    "_asked",
    "_n_asked",
    "_n_needing_means",
    "columns",
    "crew",
)


class Games(Readings):
    """Games played side by side in numbered slots.

    The first firms are learners, whose actions come through `actions`. Each later firm draws its policy
    for each game from its pool. `seat_learners` rotates that order.

    Args:
        observation: The learners'.
        trace_every: The rounds between the points of each game's trajectory, or a function from a config to
            that.
        steps_are_rounds: Whether a step is one round. Otherwise it lasts until a learner has a customer.
        details: Whether to keep what `own_counts` needs.

    Attributes:
        games: A table with a row for each slot. See `market.state.Game`.
        firms: A table of shape (slots, firms). See `market.state.Firm`.
        actions: The learners' next actions, slot by slot.
        plain: Asks all the plain policies, those of `Player`s included.
        reports: What the learners were last told. See `market.state.Report`.
    """

    def __init__(
        self,
        config: MarketConfig,
        pools: Sequence[Sequence[BasePolicy]],
        n_slots: int = 1,
        observation: str = "private",
        trace_every: int | Callable[[MarketConfig], int] = 0,
        steps_are_rounds: bool = False,
        details: bool = False,
    ) -> None:
        self.n_slots, self.n_learners = n_slots, config.n_firms - len(pools)
        self.pools = [pool if isinstance(pool, Pool) else Pool(pool) for pool in pools]
        distinct = {id(policy): policy for pool in pools for policy in pool}
        # Strategy 0 is the learner's.
        self.policies: list[Any] = [None, *distinct.values()]
        self._observation, self._trace_every, self._details = observation, trace_every, details
        self._room = self._checked_room([config])
        self.configs, (self.games, self.firms) = [config], new_tables(config, n_slots)
        make_room(self.games, self.firms, self._room)

        self.batch = batch = Table(Batch, 1)
        batch.link("games", self.games)
        batch["end_slot"][:] = n_slots
        batch.allocate(actions=n_slots * self.n_learners, reports=n_slots * self.n_learners)
        batch.allocate(asked=n_slots * config.n_firms)
        batch["n_learners"][:], batch["steps_are_rounds"][:] = self.n_learners, steps_are_rounds
        batch["budget"][:] = (
            _WORK_PER_CALL // max(config.n_arms, config.n_firms, 8) + 2 * n_slots * config.n_firms
        )
        batch["last_round"][:] = NEVER
        strategy_of = {key: index for index, key in enumerate(distinct, 1)}
        seats = [[0]] * self.n_learners + [[strategy_of[id(policy)] for policy in pool] for pool in pools]
        weights = [[1.0]] * self.n_learners + [np.cumsum(pool.weights) for pool in self.pools]
        batch.link("pools", np.concatenate(seats, dtype=np.int64))
        batch.link("pool_weights", np.concatenate(weights, dtype=np.float64))
        batch.link("pool_ends", np.cumsum([len(seat) for seat in seats], dtype=np.int64))
        self.seat_learners(0)
        self._workers = 1
        self._drivers = {i: BatchDriver(p) for i, p in enumerate(self.policies) if isinstance(p, BatchPolicy)}
        self.plain = PlainDriver(self.policies)
        self._bind()

    def _checked_room(self, configs: Sequence[MarketConfig]) -> Any:
        """Check that all can play these markets, and return the room that they need."""
        policies, rooms = self.policies[1:], []
        for instance in {id(config.instance): config.instance for config in configs}.values():
            if callable(instance):
                check_instance_repeats(instance, configs[0].n_arms)
        for config in configs:
            for policy in policies:
                check_policy(policy, config)
            memory = max((policy.memory_size(config) for policy in policies), default=0)
            seen = [
                p.observation for p in policies if not isinstance(p, CompiledPolicy) or p.reads_observation()
            ]
            sizes = [
                observation_size(config, each) for each in seen + [self._observation] * bool(self.n_learners)
            ]
            rooms.append(room_for(config, memory, max(sizes, default=0), self._every(config), self._details))
        check_room(largest(rooms), configs[0], self.n_slots)
        return largest(rooms)

    def _every(self, config: MarketConfig) -> int:
        return self._trace_every(config) if callable(self._trace_every) else self._trace_every

    def draw_settings_from(self, configs: Sequence[MarketConfig]) -> None:
        """Have each game that starts from now on play one of these markets. Games under way keep theirs."""
        room = largest([self._room, self._checked_room(configs)])
        check_room(room, configs[0], self.n_slots)
        in_play, places = np.unique(self.games["market"], return_inverse=True)
        configs = [self.configs[index] for index in in_play] + list(configs)
        described = self._describe(configs)  # which may fail to compile, so nothing has changed yet
        self._room, self.configs = room, configs
        self.games["market"][:], self.batch["first_market"][:] = places, len(in_play)
        make_room(self.games, self.firms, room)
        self._bind(described)

    def _bind(self, described: Any = None) -> None:
        """Set up all that is valid in this process alone: addresses, and views of the tables."""
        self.address, self.columns = self.batch.address, FirmColumns(self.firms, self.games)
        self.actions: NDArray[np.int64] = self.batch["actions"][0]
        self.reports: NDArray[np.void] = self.batch["reports"][0]
        self._asked, self._n_asked = self.batch["asked"][0], self.batch["n_asked"].data
        self._n_needing_means = self.batch["n_needing_means"].data
        for driver in self._drivers.values():
            driver.bind(self.configs[0], self.columns)
        self.plain.bind(self.configs[0], self.columns)
        self._askers = self._drivers
        share_log(self.games, self.firms)
        self.refresh_policies(described)

    def _describe(self, configs: Sequence[MarketConfig]) -> tuple[Markets, Table]:
        markets = Markets(configs, bool(self._room.firm["observation"]), list(map(self._every, configs)))
        strategies = Table(Strategy, len(configs), len(self.policies))
        strategies["waits_for"][:, 0] = LEARNER
        strategies["observation_size"][:, 0] = observation_size(configs[0], self._observation)
        for rows, config in zip(strategies.rows, configs, strict=True):
            for row, policy in zip(rows[1:], self.policies[1:], strict=True):
                describe_strategy(row, policy, config, markets)
        markets.table.link("strategies", strategies)
        return markets, strategies

    def refresh_policies(self, described: tuple[Markets, Table] | None = None) -> None:
        """Read the compiled policies' parameters again. Games under way go on with the new ones."""
        self.markets, strategies = described or self._describe(self.configs)
        rules, market = self.markets.table, self.games["market"]
        self.batch["markets"][0] = rules.address, len(self.configs)
        for field in ("function", "params"):
            self.firms[field][:] = strategies[field][market[:, None], self.firms["strategy"]]
        self.games["params"][:] = rules["choice_params"][market]
        self.firms["review_params"][:] = rules["review_params"][market, None]

    def __getstate__(self) -> dict[str, Any]:
        code = {name: getattr(self, name) for name in ("configs", "pools", "policies", "_drivers", "plain")}
        return {name: v for name, v in vars(self).items() if name not in (*_BOUND, *code)} | {
            "code": Portable(code)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.pop("code"), **state)
        self._bind()

    def use_threads(self, workers: int) -> None:
        """Share each call among threads, unless a policy is in Python."""
        self._workers = 1 if self._drivers or self.plain.policies else min(workers, available_cores())
        vars(self).pop("crew", None)

    @functools.cached_property
    def crew(self) -> Crew:
        return Crew(self.batch, self._workers)

    def set_limit(self, name: str, value: int) -> None:
        self.batch[name][:] = value

    def pay_for_satisfaction(self, wanted: bool) -> None:
        """Choose the learners' reward, from the next step on."""
        self.batch["pays_satisfaction"][:] = wanted
        self.firms["paid"][:] = self.firms["total_reward" if wanted else "won"]

    def seat_learners(self, seats: NDArray[np.int64] | int) -> None:
        """In games that start from now on, make firm `seats[slot]` the first learner."""
        self.games["first_learner"][:] = seats
        self._learner_rows = np.arange(self.n_slots) * self.config.n_firms + seats

    @contextlib.contextmanager
    def holding(self, slots: NDArray[np.bool_]) -> Iterator[None]:
        """Within this, a step leaves some games as they are, and pays their learners nothing."""
        self.games["held"][:] = slots
        self.reports["reward"][slots.repeat(self.n_learners)] = 0
        try:
            yield
        finally:
            self.games["held"][:] = 0

    def learner_observations(self, slots: Any, size: int) -> NDArray[np.float32]:
        """A copy of the start of the first learner's observation in each of `slots`."""
        observations = self.columns["observation"].take(self._learner_rows[slots], axis=0)
        return np.ascontiguousarray(observations[:, :size])

    def start(self, seed: ArrayLike, index: ArrayLike, slots: Any = slice(None)) -> None:
        """Put game number `index` of `seed` into each of `slots`. It begins with the next `play`."""
        self.plain.end_games()
        self.games["seed"][slots] = seed
        self.games["index"][slots] = index
        self.games["status"][slots] = NEW

    def play(self, stop: Callable[[], bool] | None = None) -> None:
        """Play until every game is over or waits for a learner, or until `stop()` is true."""
        with self.plain:
            self._play(stop)
        self.plain.catch_up()

    def _play(self, stop: Callable[[], bool] | None) -> None:
        run = self.crew.run if self._workers > 1 else functools.partial(engine.run.call, self.address)
        for calls in itertools.count():
            try:
                waiting = run(0)
            except Exception as error:
                raise self.failure(error) from None
            if not waiting or (stop and stop()):
                return
            if calls == _STALL and self._askers is self._drivers and self.n_learners and self.n_slots > 1:
                self._askers = {index: self._with_lookahead(each) for index, each in self._drivers.items()}
            self.answer()

    def _with_lookahead(self, driver: Any) -> Any:
        if can_look_ahead(driver.policy, self.configs, self._room.n_bytes):
            return Lookahead(driver, self.configs[0], self.batch, self.games, self.firms)
        return driver

    def play_until(self, last_round: int, stop: Callable[[], bool] | None = None) -> None:
        """Play games without learners up to a round. A later call goes on from there."""
        self.set_limit("last_round", last_round)
        status = self.games["status"]
        status[status == OVER] = PLAYING
        self.play(stop)

    def finish_step(self) -> None:
        """Complete a step for which `engine.run` left games waiting."""
        with self.plain:
            self.answer()
            self.play()

    def answer(self) -> None:
        """Supply what games wait for from Python."""
        if self._n_needing_means[0]:
            for slot in (self.games["status"] == MEANS).nonzero()[0]:
                config: Any = self.config_of(slot)
                key = self.games["key"].item(slot)
                self.games["first_means"][slot] = call_instance(config.instance, key, config.n_arms)
        if count := self._n_asked[0]:
            rows = self._asked[:count]
            if self.plain.policies and self.plain.act(rows.tolist()) == count:
                return
            is_mixed = len(self._drivers) > 1 or self.plain.policies
            strategies = self.columns["strategy"][rows] if is_mixed else None
            for strategy, driver in self._askers.items():
                if len(own := rows.copy() if strategies is None else rows[strategies == strategy]):
                    driver.act(own)

    def failure(self, error: Exception) -> Exception:
        """The error to show for one that came out of the compiled loop."""
        for slot, index in np.argwhere(self.firms["busy"]):
            firm = self.firms.rows[slot, index]
            if firm["busy"] == IN_POLICY:
                return policy_failure(error, self.policies[firm["strategy"]], firm)
            return self.config_of(slot).reputation_rule.failure(error, firm["answer"])
        for slot in self.games["busy"].nonzero()[0].tolist():
            return self.config_of(slot).choice_rule.failure(error, self.games["answer"][slot])
        return error
