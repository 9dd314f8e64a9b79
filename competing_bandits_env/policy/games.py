"""A batch of games with policies in its seats. Every interface is a view of one."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.engine import CONTINUE
from competing_bandits_env.market.instances import call_instance, check_instance_repeats
from competing_bandits_env.market.layout import Lengths, RecordLayout, Records, longest
from competing_bandits_env.market.limits import available_cores
from competing_bandits_env.market.markets import describe_rules
from competing_bandits_env.market.readings import Readings
from competing_bandits_env.market.runner import Runner
from competing_bandits_env.market.state import (
    IN_CHOICE_RULE,
    MEANS,
    NEVER,
    NEW,
    OVER,
    PLAYING,
    Rules,
    Strategy,
)
from competing_bandits_env.market.steps import REWARDS
from competing_bandits_env.native.table import Table, span_of
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, check_policy, observation_size_of
from competing_bandits_env.policy.drivers import BatchDriver, PlainDriver
from competing_bandits_env.policy.drivers.lookahead import Lookahead, can_look_ahead
from competing_bandits_env.policy.pools import Pool
from competing_bandits_env.policy.strategies import Learner, describe_strategy, lengths_for, policy_failure
from competing_bandits_env.policy.views import FirmColumns
from competing_bandits_env.usercode.pickling import Portable

# Calls of Python policies within one step of several games, after which batched ones start to look ahead.
_STALL = 64
_BOUND = ("games", "firms", "runner", "columns", "_askers")  # what `_bind` sets up


class Games(Readings):
    """Games played side by side in numbered slots.

    The first firms are learners, whose actions come through `runner.actions`. Each later firm draws its
    policy for each game from its pool. `seat_learners` rotates that order.

    Args:
        learner: How the learners see and act.
        trace_every: The rounds between the points of each game's trajectory, or a function from a config to
            that.
        details: Whether to keep what `own_counts` needs.

    Attributes:
        records: All that changes in the games. `games` and `firms` are its views.
        plain: Asks all the plain policies, those of `Player`s included.
        settings: The fields of `market.state.Batch` that describe the games.
    """

    def __init__(
        self,
        config: MarketConfig,
        pools: Sequence[Sequence[BasePolicy]],
        n_slots: int = 1,
        learner: Learner | None = None,
        trace_every: int | Callable[[MarketConfig], int] = 0,
        details: bool = False,
    ) -> None:
        self.n_slots, self.n_learners = n_slots, config.n_firms - len(pools)
        self.pools: list[Pool] = [pool if isinstance(pool, Pool) else Pool(pool) for pool in pools]
        distinct = {id(policy): policy for pool in pools for policy in pool}
        self.policies: list[Any] = [None, *distinct.values()]  # strategy 0 is the learners'
        self.learner = learner = learner or Learner()
        self._trace_every, self._details = trace_every, details
        self._in_state = learner.observation if learner.multi_agent else None
        self._workers = 1

        strategy_of = {key: index for index, key in enumerate(distinct, 1)}
        seats = [[0]] * self.n_learners + [[strategy_of[id(policy)] for policy in pool] for pool in pools]
        weights = [[1.0]] * self.n_learners + [itertools.accumulate(pool.weights) for pool in self.pools]
        self.settings: dict[str, Any] = {
            "pools": list(itertools.chain(*seats)),
            "pool_weights": list(itertools.chain(*weights)),
            "pool_ends": list(itertools.accumulate(map(len, seats))),
            "n_learners": self.n_learners,
            "observation_size": observation_size_of(learner, config),
            "steps_are_rounds": learner.multi_agent and not learner.every_round,
            "reward": 0,
            "max_steps": 0,
            "last_round": NEVER,
            "first_market": 0,
        }
        self._check_markets([config])
        layout = RecordLayout(config.n_firms, self.lengths(config))
        layout.check_size(config, n_slots)
        self.configs, self.records = [config], Records(layout, n_slots)
        self._drivers = {i: BatchDriver(p) for i, p in enumerate(self.policies) if isinstance(p, BatchPolicy)}
        self.plain = PlainDriver(self.policies)
        self._bind(self._describe(self.configs, layout))

    def _check_markets(self, configs: Sequence[MarketConfig]) -> None:
        for instance in {id(config.instance): config.instance for config in configs}.values():
            if callable(instance):
                check_instance_repeats(instance, configs[0].n_arms)
        for config, policy in itertools.product(configs, self.policies[1:]):
            check_policy(policy, config)

    def _strategies(self) -> dict[int, BasePolicy]:
        learners = {0: self.learner} if self.n_learners else {}
        return learners | dict(enumerate(self.policies[1:], 1))

    def _every(self, config: MarketConfig) -> int:
        return self._trace_every(config) if callable(self._trace_every) else self._trace_every

    def lengths(self, config: MarketConfig) -> Lengths:
        """Those of the arrays that a game of this market uses."""
        policies = list(self._strategies().values())
        return lengths_for(config, policies, bool(self._in_state), self._every(config), self._details)

    def _describe(self, configs: Sequence[MarketConfig], layout: RecordLayout) -> Table:
        """The `Rules` of each market. This compiles whatever they need, and so may fail."""
        markets, strategies = Table(Rules, len(configs)), Table(Strategy, len(configs), len(self.policies))
        for place, config in enumerate(configs):
            lengths = self.lengths(config)
            markets.fill(place, describe_rules(config, layout, lengths, self._every(config)))
            for index, policy in self._strategies().items():
                fields = describe_strategy(policy, config, layout, lengths, self._in_state)
                strategies.fill((place, index), fields)
        markets.point_rows_at("strategies", strategies)
        return markets

    def _bind(self, markets: Table, reports: Any = None) -> None:
        """Set up all that is valid in this process alone: addresses, and views of the records."""
        self.games, self.firms = self.records.games, self.records.firms
        self.runner = Runner(self.records, markets, self.settings, self._workers)
        if reports is not None:
            self.runner.reports[:] = reports
        self.columns = FirmColumns(self.records, self.configs)
        self.plain.bind(self.configs[0], self.columns)
        for driver in self._drivers.values():
            driver.bind(self.configs[0], self.columns)
        self._askers = self._drivers
        self.saved_header: bytes | None = None  # saved_states.py keeps it here

    def draw_settings_from(self, configs: Sequence[MarketConfig]) -> None:
        """Have each game that starts from now on play one of these markets. Games under way keep theirs."""
        self._check_markets(configs)
        in_play, places = np.unique(self.games["market"], return_inverse=True)
        self._set_markets(self.records, [self.configs[index] for index in in_play], configs)
        self.games["market"][:] = places

    def replace_records(self, records: Records, earlier: Sequence[MarketConfig]) -> None:
        """Go on with other games. Their markets are the `earlier` ones, followed by those of new games."""
        self._check_markets(earlier)
        self._set_markets(records, earlier, self.configs[self.settings["first_market"] :])

    def _set_markets(
        self, records: Records, earlier: Sequence[MarketConfig], later: Sequence[MarketConfig]
    ) -> None:
        old, configs = records.layout, [*earlier, *later]
        layout = RecordLayout(old.n_firms, longest([old.lengths, *map(self.lengths, later)]))
        layout.check_size(later[0], self.n_slots)
        markets = self._describe(configs, layout)  # nothing has changed yet
        self.records = records if layout.lengths == old.lengths else records.moved_to(layout)
        self.configs, self.settings["first_market"] = configs, len(earlier)
        self._bind(markets, self.runner.reports)

    def refresh_policies(self) -> None:
        """Read the compiled policies' parameters again. Games under way go on, with empty memories."""
        self.firms["memory"][:] = 0
        self._bind(self._describe(self.configs, self.records.layout), self.runner.reports)

    def __getstate__(self) -> dict[str, Any]:
        code = {name: getattr(self, name) for name in ("configs", "pools", "policies", "_drivers", "plain")}
        state = {name: value for name, value in vars(self).items() if name not in (*_BOUND, *code)}
        return state | {"code": Portable(code), "reports": self.runner.reports}

    def __setstate__(self, state: dict[str, Any]) -> None:
        reports = state.pop("reports")
        vars(self).update(state.pop("code"), **state)
        self._bind(self._describe(self.configs, self.records.layout), reports)

    def use_threads(self, workers: int) -> None:
        """Share each call among threads, unless a policy is in Python."""
        self._workers = (
            1 if workers == 1 or self._drivers or self.plain.policies else min(workers, available_cores())
        )
        self._bind(self.runner.markets, self.runner.reports)

    def set_limit(self, name: str, value: int) -> None:
        self.runner.table[name][:] = self.settings[name] = value
        self._askers, self.saved_header = self._drivers, None  # both were made with the old settings

    def set_reward(self, name: str) -> None:
        """Choose the learners' reward, from the next step on."""
        if REWARDS.index(name) != self.settings["reward"]:
            self.set_limit("reward", REWARDS.index(name))
            earned = self.firms["total_reward" if name == "satisfaction" else "won"]
            self.firms["paid"][:] = self.market_shares() if name == "shaped" else earned

    def seat_learners(self, seats: NDArray[np.int64] | int) -> None:
        """In games that start from now on, make firm `seats[slot]` the first learner."""
        self.games["first_learner"][:] = seats

    @contextlib.contextmanager
    def pausing(self, slots: NDArray[np.bool_]) -> Iterator[None]:
        """Within this, a step leaves some games as they are, and pays their learners nothing."""
        paused, field = np.ascontiguousarray(slots, bool).reshape(self.n_slots), self.runner.table["paused"]
        field[0] = span_of(paused)
        try:
            yield
        finally:
            field[0] = 0, 0

    def start(self, seed: ArrayLike, index: ArrayLike, slots: Any = slice(None)) -> None:
        """Put game number `index` of `seed` into each of `slots`. It begins with the next `play`."""
        self.plain.end_games()
        self.games["seed"][slots] = seed
        self.games["index"][slots] = index
        self.games["status"][slots] = NEW

    def play(self, stop: Callable[[], bool] | None = None, mode: int = CONTINUE) -> None:
        """Play until every game is over or waits for a learner, or until `stop()` is true."""
        with self.plain:
            self._play(stop, mode)
        self.plain.catch_up()

    def _play(self, stop: Callable[[], bool] | None, mode: int) -> None:
        for calls in itertools.count():
            try:
                waiting = self.runner.run(CONTINUE if calls else mode)
            except Exception as error:
                raise self.failure(error) from None
            if not waiting or (stop and stop()):
                return
            if calls == _STALL and self._askers is self._drivers and self.n_learners and self.n_slots > 1:
                self._askers = {index: self._with_lookahead(each) for index, each in self._drivers.items()}
            self.answer()

    def _with_lookahead(self, driver: Any) -> Any:
        if can_look_ahead(driver.policy, self.configs, self.records.layout):
            return Lookahead(driver, self.configs, self.runner, self.settings)
        return driver

    def play_until(self, last_round: int, stop: Callable[[], bool] | None = None) -> None:
        """Play games without learners up to a round. A later call goes on from there."""
        self.set_limit("last_round", last_round)
        status = self.games["status"]
        status[status == OVER] = PLAYING
        self.play(stop)

    def finish_step(self) -> None:
        """Complete a step for which the engine left games waiting."""
        with self.plain:
            self.answer()
            self.play()

    def answer(self) -> None:
        """Supply what games wait for from Python."""
        runner = self.runner
        if runner.needs_means[0]:
            runner.needs_means[0] = 0
            for slot in (self.games["status"] == MEANS).nonzero()[0]:
                config: Any = self.config_of(slot)
                key = self.games["game_key"].item(slot)
                self.games["means"][slot] = call_instance(config.instance, key, config.n_arms)
        if count := runner.n_asked[0]:
            rows = runner.asked[:count]
            if self.plain.policies and self.plain.act(rows.tolist()) == count:
                return
            is_mixed = len(self._drivers) > 1 or self.plain.policies
            strategies = self.columns["strategy"][rows] if is_mixed else None
            for strategy, driver in self._askers.items():
                if len(own := rows.copy() if strategies is None else rows[strategies == strategy]):
                    driver.act(own)

    def failure(self, error: Exception) -> Exception:
        """The error to show for one that came out of the compiled loop."""
        for slot in self.games["busy"].nonzero()[0].tolist():
            busy, answer, config = (
                self.games["busy"].item(slot),
                self.games["answer"].item(slot),
                self.config_of(slot),
            )
            if busy > 0:
                return policy_failure(error, self.policies[busy], answer, config.n_arms)
            return (config.choice_rule if busy == IN_CHOICE_RULE else config.reputation_rule).failure(
                error, answer
            )
        return error
