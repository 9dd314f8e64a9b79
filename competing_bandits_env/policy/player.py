"""Playing any policy in a user's own environment loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from competing_bandits_env.checks import check_choice, refusal
from competing_bandits_env.market.engine import ask, prepare_draws
from competing_bandits_env.market.state import LEARNER, NO_ARM, Firm, Game, Strategy
from competing_bandits_env.native.compiler import kernel
from competing_bandits_env.native.structs import Struct, copy_struct, struct_at, with_length
from competing_bandits_env.native.table import Table
from competing_bandits_env.policy.base import BatchPolicy, Policy, check_policy
from competing_bandits_env.policy.drivers import BatchDriver
from competing_bandits_env.policy.drivers.plain import Seat
from competing_bandits_env.policy.registry import PolicyLike, make_policy
from competing_bandits_env.policy.replay import check_repeatable
from competing_bandits_env.policy.strategies import describe_strategy, policy_failure
from competing_bandits_env.usercode.pickling import Portable


class _Seat(Struct):
    """What a `Player` keeps beside the environment's own firm."""

    strategy: Strategy
    firm: Firm  # a copy of that firm, with the policy's memory
    memory: NDArray[np.float64]
    trial: NDArray[np.float64]  # stands in for the memory in a round that goes to a rival


_seat_at, _game_at = struct_at(_Seat), struct_at(Game)


@kernel(int64, int64, int64, int64)
def _ask_compiled(seat_address: int, game_address: int, index: int, counts: int) -> int:
    """Prepare a firm's draws, and ask a compiled policy. Its memory changes only if the round `counts`."""
    seat, game = _seat_at(seat_address), _game_at(game_address)
    firm, strategy = seat.firm, seat.strategy
    game.firms[index].round = game.round
    prepare_draws(game.firms[index])
    if not strategy.function:
        return NO_ARM
    copy_struct(firm, game.firms[index])
    firm.function, firm.params, firm.memory = strategy.function, strategy.params, seat.memory
    firm.observation = with_length(firm.observation, strategy.observation_size)
    firm.best_arm = game.best_arm if strategy.told_best_arm else NO_ARM
    if not counts:
        firm.memory = trial = seat.trial
        for slot in range(len(trial)):
            trial[slot] = seat.memory[slot]
    return ask(firm)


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
        self._every_round = getattr(self.policy, "every_round", False)
        if self._every_round and not hasattr(self._env, "possible_agents"):
            raise refusal(
                "env", env, f"a PettingZoo one, since policy {self.policy.label!r} acts in every round"
            )
        self._driver = BatchDriver(self.policy) if isinstance(self.policy, BatchPolicy) else None
        self._seat = Table(_Seat, 1)
        self._game: Any = None
        self._round = self._customers = self._answer = -1
        self._plain_seat: Seat | None = None
        self._seat_anew()
        check_repeatable([self.policy], self._env.games.configs)

    def _seat_anew(self) -> None:
        config = self._env.games.config_of(0)
        check_policy(self.policy, config)
        size = self.policy.memory_size(config)
        self._seat.allocate(memory=size, trial=size)
        self._bind()

    def _bind(self) -> None:
        games = self._env.games
        self._markets, self._config = games.markets, games.config_of(0)
        describe_strategy(self._seat["strategy"][0], self.policy, self._config, self._markets)
        self._addresses = self._seat.address, games.games.address, self._index
        self._observation = games.firms["observation"][0, self._index, : self._env.observation_size]
        self._report = games.reports[self._index : self._index + 1]
        self._turn = [games.games[name].data for name in ("status", "first_server", "last_server")]
        if self._driver:
            self._driver.bind(self._config, games.columns)
        if self._plain_seat:
            self._plain_seat.bind(games.columns)

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_markets", "_config", "_addresses", "_observation", "_report", "_turn")
        code = ("policy", "_driver", "_plain_seat")
        state = {name: value for name, value in vars(self).items() if name not in bound + code}
        return state | {"code": Portable({name: getattr(self, name) for name in code})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.pop("code"), **state)
        self._bind()

    def act(self, observation: NDArray[np.float32], info: Mapping[str, Any]) -> int:
        """The firm's action, given the observation and info that it last received."""
        if self._game is not self._env.game or self._game is None:
            self._start_game()
        elif self._markets is not self._env.games.markets:  # new settings may have moved the game's arrays
            self._bind()
        _, _, round_number, customers, last_arm, _, _ = self._report.item()
        self._check_own(observation, info, (round_number, customers, last_arm))
        if round_number == self._round:
            return self._answer
        status, first, last = self._turn
        serves = status[0] == LEARNER and first[0] <= self._index <= last[0]
        is_new = customers != self._customers  # a new game, a firm that forgot, or customers that it missed
        if is_new and not (self._round >= 0 and getattr(self.policy, "keeps_memory", False)):
            self._seat["memory"][:] = 0
        try:
            arm = _ask_compiled.call(*self._addresses, serves)
        except Exception as error:
            raise policy_failure(error, self.policy, self._seat["firm"][0]) from None
        if isinstance(self.policy, Policy):
            self._plain_seat = None if is_new else self._plain_seat
            arm = self._ask_plain(self.policy) if serves else max(last_arm, 0)
        elif self._driver:
            arms, memory = self._driver.ask(np.array([self._index]), self._seat["memory"].copy())
            arm = int(arms[0])
            if serves or self._every_round:
                self._seat["memory"][:] = memory
        self._round, self._customers, self._answer = round_number, customers + serves, arm
        return arm

    def _start_game(self) -> None:
        if self._env.game is None:
            raise self._env._reset_needed("act")
        if self._markets is not self._env.games.markets or self._config is not self._env.games.config_of(0):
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
            self._plain_seat = self._plain_seat or driver.new_seat(policy, self._index)
            return driver.ask(self._plain_seat)
