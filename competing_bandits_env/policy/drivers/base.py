"""What the drivers of plain and batched policies share."""

import contextlib
from collections.abc import Iterator
from typing import Any

from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.policy.base import BasePolicy
from competing_bandits_env.policy.views import FirmColumns
from competing_bandits_env.usercode.copies import MAX_COPIED_BYTES, Copier
from competing_bandits_env.usercode.reach import Reach

OWN_DRAWS = "random(), beta() or normal()"


def bad_arm(policy: BasePolicy, arm: Any, n_arms: int) -> ValueError:
    return refusal(f"The arm from policy {policy.label!r}", arm, f"a whole number from 0 to {n_arms - 1}")


class Driver:
    """Reading a policy's code cannot show all that it does, so a few of its calls are also watched."""

    _copier: Copier

    def __init__(self, policy: Any) -> None:
        self.policy, self._calls = policy, 0

    def bind(self, config: MarketConfig, columns: FirmColumns) -> None:
        """Seat the policy at a table of firms. A copy of the driver needs this again."""
        self._columns, self._observation_size = columns, observation_size(config, self.policy.observation)

    def __getstate__(self) -> dict[str, Any]:
        return {"policy": self.policy, "_calls": self._calls}

    def _is_watched(self) -> bool:
        """True for calls 1, 2, 4, 8 and so on, so that watching costs next to nothing."""
        self._calls += 1
        return self._calls & (self._calls - 1) == 0

    def _read(self, with_logs: bool = False) -> None:
        self._copier = Copier(self.policy, with_logs)
        if unseeded := self._copier.reach.names.bare_calls & {"default_rng", "RandomState", "Random"}:
            raise ValueError(
                f"Policy {self.policy.label!r} calls {unseeded.pop()}() with no seed as it plays, so the "
                f"market's seed would not fix its games. Draw from the firm's {OWN_DRAWS}."
            )

    @contextlib.contextmanager
    def _watching_large_variables(self) -> Iterator[None]:
        digests = [Reach(variable.get()).digest for variable in self._copier.large]
        yield
        for variable, digest in zip(self._copier.large, digests, strict=True):
            if Reach(variable.get()).digest != digest:
                raise ValueError(
                    f"Policy {self.policy.label!r} changes {variable.name}, which all firms share because "
                    f"it is over {MAX_COPIED_BYTES / 1e6:g} MB. Keep it in self, set in __init__, or in "
                    "memory."
                )
