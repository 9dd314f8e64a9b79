"""Asking Python policies for their arms."""

import copy
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, Policy
from competing_bandits_env.policy.views import FirmColumns, FirmsView, FirmView


def bad_arm(policy: BasePolicy, arm: Any, n_arms: int) -> ValueError:
    return refusal(f"The arm from policy {policy.label!r}", arm, f"a whole number from 0 to {n_arms - 1}")


class PlainDriver:
    """Keeps a copy of a plain policy for each firm that plays it."""

    def __init__(self, policy: Policy, config: MarketConfig, columns: FirmColumns) -> None:
        self._policy, self._columns = policy, columns
        self._observation_size = observation_size(config, policy.observation)
        self._seats: dict[int, tuple[Policy, FirmView]] = {}

    def act(self, rows: NDArray[np.int64]) -> None:
        """Set the action of firms that are each about to serve their next customer."""
        columns = self._columns
        last_arm, last_reward, action = columns["last_arm"], columns["last_reward"], columns["action"]
        for row in rows.tolist():
            arm = last_arm.item(row)
            if arm < 0:
                self.restart(row)
            else:
                self.learn(row, arm, last_reward.item(row))
            action[row] = self.ask(row)

    def restart(self, row: int) -> None:
        self._seats[row] = copy.deepcopy(self._policy), FirmView(self._columns, row, self._observation_size)

    def learn(self, row: int, arm: int, reward: int) -> None:
        self._seats[row][0].learn(arm, reward)

    def ask(self, row: int) -> int:
        policy, view = self._seats[row]
        answer = policy.act(view)
        try:
            arm = operator.index(answer)
        except TypeError:
            arm = -1
        if not 0 <= arm < view.n_arms:
            raise bad_arm(policy, answer, view.n_arms)
        return arm


class BatchDriver:
    def __init__(self, policy: BatchPolicy, config: MarketConfig, columns: FirmColumns) -> None:
        self._policy, self._columns = policy, columns
        self._observation_size = observation_size(config, policy.observation)
        self._memory_size = policy.memory_size(config)

    def act(self, rows: NDArray[np.int64]) -> None:
        """Set the action of firms that are each about to serve their next customer."""
        view = FirmsView(self._columns, rows, self._observation_size, self._memory_size)
        arms = np.asarray(self._policy.act(view))
        if arms.shape != rows.shape:
            name = f"The shape of the arms from policy {self._policy.label!r}"
            raise refusal(name, arms.shape, f"{rows.shape}: one arm for each firm")
        if arms.dtype.kind not in "iu":
            raise bad_arm(self._policy, arms[0], view.n_arms)
        outside = arms.astype(np.uint64) >= view.n_arms  # a negative arm wraps round to a huge one
        if outside.any():
            raise bad_arm(self._policy, arms[outside][0], view.n_arms)
        self._columns["action"][rows] = arms
        if self._memory_size:
            self._columns["memory"][rows, : self._memory_size] = view.memory


def make_driver(policy: BasePolicy | None, config: MarketConfig, columns: FirmColumns) -> Any:
    """The driver for a Python policy. None for a compiled policy or a learner."""
    if isinstance(policy, Policy):
        return PlainDriver(policy, config, columns)
    return BatchDriver(policy, config, columns) if isinstance(policy, BatchPolicy) else None
