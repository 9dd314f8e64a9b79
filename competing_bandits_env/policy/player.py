"""Playing any policy in a user's own environment loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from competing_bandits_env.checks import check_choice, refusal
from competing_bandits_env.market.engine import ask, prepare_draws
from competing_bandits_env.market.state import (
    LEARNER,
    NO_ARM,
    Strategy,
    batch_at,
    firm_of,
    game_at,
    join_firm,
)
from competing_bandits_env.native.arrays import copy_into, part
from competing_bandits_env.native.compiler import kernel
from competing_bandits_env.native.structs import Struct, struct_at
from competing_bandits_env.native.table import Table, span_of
from competing_bandits_env.policy.base import BatchPolicy, Policy, check_policy
from competing_bandits_env.policy.drivers import BatchDriver
from competing_bandits_env.policy.drivers.plain import Seat
from competing_bandits_env.policy.registry import PolicyLike, make_policy
from competing_bandits_env.policy.replay import check_repeatable
from competing_bandits_env.policy.strategies import describe_strategy, policy_failure
from competing_bandits_env.usercode.pickling import Portable


class _Seat(Struct):
    """What a `Player` keeps beside the environment's own firm."""

    batch: int  # the address of the environment's
    index: int  # the firm's
    strategy: Sequence[Strategy]
    copy: NDArray[np.uint8]  # of the firm's part of the record, followed by the policy's memory
    memory: NDArray[np.float64]  # as of the last round in which the firm had a customer


_seat_at = struct_at(_Seat)


@kernel(int64, int64)
def _ask_compiled(address: int, counts: int) -> int:
    """Prepare a firm's draws, and ask a compiled policy. Its memory changes only if the round `counts`."""
    seat = _seat_at(address)
    game = game_at(batch_at(seat.batch), 0)
    prepare_draws(firm_of(game, seat.index))
    if not seat.strategy[0].function:
        return NO_ARM
    copy_into(
        part(seat.copy, 0, game.firm_size), part(game.firms, seat.index * game.firm_size, game.firm_size)
    )
    firm = join_firm(seat.copy, seat.strategy[0], game)
    copy_into(firm.memory, seat.memory)
    arm = ask(firm)
    if counts:
        copy_into(seat.memory, firm.memory)
    return arm


class Player:
    """Plays a policy as one firm of a PettingZoo or Gymnasium environment, through any number of resets.

    The policy plays the games that it would in `simulate`. In a round that goes to a rival it still gives an
    arm, but keeps no trace of having been asked. A plain policy is not asked then, and repeats its last arm.

    Args:
        policy: Anything that `make_policy` accepts.
        env: The environment, wrapped or not.
        agent: The firm to play. Each firm needs a `Player` of its own.
    """

    def __init__(self, policy: PolicyLike, env: Any, agent: str = "firm_0") -> None:
        self.policy, self._env = make_policy(policy), getattr(env, "unwrapped", env)
        if getattr(getattr(self._env, "games", None), "n_slots", 0) != 1:
            raise refusal("env", env, "one market. In a vector environment, give the policy in rivals=")
        learners = [f"firm_{index}" for index in range(self._env.games.n_learners)]
        self._agent, self._index = agent, learners.index(check_choice("agent", agent, learners))
        if self.policy.observation == "public" != self._env.observation:
            raise refusal("observation", self._env.observation, f"'public' for policy {self.policy.label!r}")
        if (wanted := self.policy.step_options) != self._env.games.learner.step_options:
            raise ValueError(
                f"Policy {self.policy.label!r} plays with view={wanted.view!r} and stride={wanted.stride:g}, "
                "so its Player needs an environment with those. In any other, give the policy in rivals=."
            )
        self._every_round = getattr(self.policy, "every_round", False)
        if wanted.stride and self._env.games.learner.multi_agent and not self._every_round:
            allowed = f"a Gymnasium one, since policy {self.policy.label!r} learned its stride in one"
            raise refusal("env", env, f"{allowed}. In any other, give the policy in rivals=")
        if self._every_round and not hasattr(self._env, "possible_agents"):
            raise refusal(
                "env", env, f"a PettingZoo one, since policy {self.policy.label!r} acts in every round"
            )
        self._driver = BatchDriver(self.policy) if isinstance(self.policy, BatchPolicy) else None
        self._game: Any = None
        self._round = self._customers = self._answer = -1
        self._plain_seat: Seat | None = None
        self._seat_anew()
        check_repeatable([self.policy], self._env.games.configs)

    def _seat_anew(self) -> None:
        config = self._env.games.config_of(0)
        check_policy(self.policy, config)
        self._memory = np.zeros((1, self.policy.memory_size(config)))
        self._bind()

    def _bind(self) -> None:
        games = self._env.games
        self._runner, self._config, layout = games.runner, games.config_of(0), games.records.layout
        fields = describe_strategy(self.policy, self._config, layout, games.lengths(self._config))
        strategy, self._seat = Table(Strategy, 1, 1), Table(_Seat, 1)
        strategy.fill((0, 0), fields | {"memory": (layout.firm_size, self._memory.size)})
        self._seat.fill(0, {"batch": games.runner.address, "index": self._index})
        self._seat.point_rows_at("strategy", strategy)
        self._seat.allocate("copy", layout.firm_size + self._memory.nbytes)
        self._seat["memory"][0], self._row = span_of(self._memory), games.columns.row(0, self._index)
        self._observation = games.firms["observation"][0, self._index, : self._env.observation_size]
        self._turn = [games.games[name] for name in ("status", "first_server", "last_server")]
        if self._driver:
            self._driver.bind(self._config, games.columns)
        if self._plain_seat:
            self._plain_seat.bind(games.columns)

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_runner", "_config", "_seat", "_observation", "_turn")
        code = ("policy", "_driver", "_plain_seat")
        state = {name: value for name, value in vars(self).items() if name not in bound + code}
        return state | {"code": Portable({name: getattr(self, name) for name in code})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.pop("code"), **state)
        self._memory = self._memory.copy()  # unpickling may give a read-only array
        self._bind()

    def act(self, observation: NDArray[np.float32], info: Mapping[str, Any]) -> int:
        """The firm's action, given the observation and info that it last received."""
        if self._game is not self._env.game or self._game is None:
            self._start_game()
        if self._runner is not self._env.games.runner:  # new settings may have moved the records
            self._bind()
        round_number, customers, last_arm = self._runner.reports.item(self._index)[1:4]
        self._check_own(observation, info, (round_number, customers, last_arm))
        if round_number == self._round:
            return self._answer
        status, first, last = self._turn
        serves = status.item() == LEARNER and first.item() <= self._index <= last.item()
        is_new = customers != self._customers  # a new game, a firm that forgot, or customers that it missed
        if is_new and not (self._round >= 0 and getattr(self.policy, "keeps_memory", False)):
            self._memory[:] = 0
        try:
            arm = _ask_compiled.call(self._seat.address, serves)
        except Exception as error:
            answer = self._env.games.games["answer"].item()
            raise policy_failure(error, self.policy, answer, self._config.n_arms) from None
        if isinstance(self.policy, Policy):
            self._plain_seat = None if is_new else self._plain_seat
            arm = self._ask_plain(self.policy) if serves else max(last_arm, 0)
        elif self._driver:
            arms, memory = self._driver.ask(np.array([self._row]), self._memory.copy())
            arm = int(arms[0])
            if serves or self._every_round:
                self._memory[:] = memory
        self._round, self._customers, self._answer = round_number, customers + serves, arm
        return arm

    def _start_game(self) -> None:
        if self._env.game is None:
            raise self._env._reset_needed("act")
        if self._config is not self._env.games.config_of(0):
            self._seat_anew()
        self._game, self._round, self._customers = self._env.game, -1, -1

    def _check_own(self, observation: Any, info: Any, expected: tuple[int, int, int]) -> None:
        try:
            told = info["round"], info["customers"], info["last_arm"]
        except (KeyError, TypeError, IndexError):
            raise refusal("info", info, "the info that the environment returned for this firm") from None
        if told != expected or np.asarray(observation, np.float32).tobytes() != self._observation.tobytes():
            raise ValueError(
                f"This Player plays {self._agent}, but was given an observation or info that is not "
                f"{self._agent}'s latest. Make a Player(policy, env, agent) for each firm, and pass what the "
                "environment returned, unchanged."
            )

    def _ask_plain(self, policy: Policy) -> int:
        with self._env.games.plain as driver:
            self._plain_seat = self._plain_seat or driver.new_seat(policy, self._row)
            return driver.ask(self._plain_seat)
