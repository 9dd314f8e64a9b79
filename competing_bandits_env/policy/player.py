"""Playing any policy in a user's own environment loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from competing_bandits_env.checks import check_choice, refusal
from competing_bandits_env.market.engine import prepare_draws
from competing_bandits_env.market.memory import allocate_firms
from competing_bandits_env.market.observation import (
    N_ARM_FEATURES,
    PHASE,
    REPUTATION,
    WINDOW_FILL,
    arm_counts,
    observation_size,
)
from competing_bandits_env.market.rules import learn
from competing_bandits_env.market.state import COMPETITION, NO_ARM, WARM_START, Firm
from competing_bandits_env.native.compiler import kernel
from competing_bandits_env.native.structs import call_at, struct_at
from competing_bandits_env.policy.base import CompiledPolicy
from competing_bandits_env.policy.drivers import PlainDriver, bad_arm, make_driver
from competing_bandits_env.policy.registry import PolicyLike, make_policy
from competing_bandits_env.policy.views import FirmColumns

_firm_at = struct_at(Firm)
_FIRM_BYTES = Firm.dtype.itemsize
_FIRST_ROW = np.zeros(1, np.int64)


@kernel(int64, int64, int64, int64, int64)
def _follow(address: int, window: int, round_number: int, arm: int, reward: int) -> int:
    """Update the firm at `address` from its observation and any new customer, and ask a compiled policy.

    A second firm follows it in memory. That one keeps the policy's memory as it was before the last ask,
    which is restored if the customer went elsewhere.
    """
    firm, backup = _firm_at(address), _firm_at(address + _FIRM_BYTES)
    source, target = backup.memory, firm.memory
    if arm != NO_ARM:
        learn(firm, arm, reward)
        source, target = target, source
    for index in range(len(source)):
        target[index] = source[index]
    own = firm.observation[firm.n_arms * N_ARM_FEATURES :]
    # Back to whole numbers first, so that the policy sees the very reputation that the market holds.
    fill = np.rint(np.float64(own[WINDOW_FILL]) * window)
    firm.reputation = np.rint(own[REPUTATION] * fill) / max(fill, 1.0)
    firm.phase = WARM_START * (own[PHASE + WARM_START] > 0) + COMPETITION * (own[PHASE + COMPETITION] > 0)
    firm.round = round_number
    prepare_draws(firm, round_number)
    return call_at(firm.function, firm) if firm.function else NO_ARM


class Player:
    """Plays a policy as one firm of a PettingZoo or Gymnasium environment, from what `step` returns.

    It follows the environment through resets. It takes from the environment only the settings, the seed for
    the policy's own draws and, for the oracle alone, the best arm.

    Args:
        policy: Anything that `make_policy` accepts.
        env: The environment, wrapped or not.
        agent: The firm to play.
    """

    def __init__(self, policy: PolicyLike, env: Any, agent: str = "firm_0") -> None:
        self.policy, self._env = make_policy(policy), env.unwrapped
        config, seen = self._env.config, self._env.observation
        learners = [f"firm_{index}" for index in range(self._env.games.n_learners)]
        self._seat = learners.index(check_choice("agent", agent, learners))
        self.policy.check_market(config)
        if self.policy.observation == "public" != seen:
            raise refusal("observation", seen, f"'public' for policy {self.policy.label!r}")
        self._shape = (observation_size(config, seen),)
        self._firms = allocate_firms(config, seen, self.policy.memory_size(config), 2)
        self._driver = make_driver(self.policy, config, FirmColumns(self._firms))
        self._game, self._customers = None, 0
        self._bind()

    def _bind(self) -> None:
        self._address, self._observation = self._firms.address, self._firms["observation"][0]
        if isinstance(self.policy, CompiledPolicy):
            self._firms.link("params", np.array(self.policy.parameters(self._env.config), np.float64).ravel())
            self._firms["function"][0] = self.policy.address()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def act(self, observation: NDArray[np.float32], info: Mapping[str, Any]) -> int:
        """The firm's action, given the observation and info that it last received."""
        config, driver = self._env.config, self._driver
        if np.shape(observation) != self._shape:
            raise refusal("The observation's shape", np.shape(observation), str(self._shape))
        try:
            customers, arm, reward = int(info["customers"]), int(info["last_arm"]), int(info["last_reward"])
            round_number = int(info["round"])
        except (KeyError, TypeError):
            raise refusal("info", info, "the info that the environment returned for this firm") from None
        if not NO_ARM <= arm < config.n_arms:
            raise refusal("info['last_arm']", arm, f"from -1 to {config.n_arms - 1}")
        self._observation[:] = observation
        if self._game is not self._env.game or not 0 <= customers - self._customers <= 1:
            self._restart(customers, arm, reward)
        if customers == self._customers:
            arm = NO_ARM
        self._customers = customers
        action = _follow.call(self._address, config.window, round_number, arm, reward)
        if isinstance(driver, PlainDriver):
            if arm != NO_ARM:
                driver.learn(0, arm, reward)
            return driver.ask(0)
        if driver is not None:
            driver.act(_FIRST_ROW)
            return self._firms["action"].item(0)
        if not 0 <= action < config.n_arms:
            raise bad_arm(self.policy, action, config.n_arms)
        return action

    def _restart(self, customers: int, last_arm: int, last_reward: int) -> None:
        """Start afresh from the observation's counts: a new game, a firm that forgot, or missed rounds."""
        firms, games = self._firms, self._env.games
        self._game, self._customers = self._env.game, customers
        firms["pulls"][0], firms["successes"][0] = arm_counts(self._observation, games.config.n_arms)
        firms["customers"][0], firms["last_arm"][0], firms["last_reward"][0] = (
            customers,
            last_arm,
            last_reward,
        )
        firms["memory"][:] = 0
        firms["key"][0] = games.firms["key"][0, self._seat]
        told = isinstance(self.policy, CompiledPolicy) and self.policy.told_best_arm
        firms["best_arm"][0] = games.games["best_arm"][0] if told else NO_ARM
        if isinstance(self._driver, PlainDriver):
            self._driver.restart(0)
