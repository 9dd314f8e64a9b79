"""The Gymnasium environment: one learner against rivals, and one step for each customer that it serves."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.envs.base import RENDER_METADATA, MarketEnvBase, info_of
from competing_bandits_env.market.engine import REFUSED, REPORT, STEP
from competing_bandits_env.policy import PolicyLike


class MarketEnv(MarketEnvBase, gymnasium.Env[Any, Any]):
    """`CompetingBandits-v0`. The learner is `firm_0`, and rounds that go to rivals run inside a step.

    Args:
        rivals: A policy for each other firm. A list of policies in place of one is a pool, from which that
            rival is drawn anew each episode. By default every rival plays `thompson`.
        **settings: Those of `MarketConfig`, and the other arguments that all the environments share.
    """

    metadata = dict(RENDER_METADATA)  # noqa: RUF012
    _BOUND = (*MarketEnvBase._BOUND, "_actions", "_observation", "_report")

    def __init__(self, rivals: Sequence[PolicyLike] | None = None, **settings: Any) -> None:
        super().__init__(1, rivals=rivals, **settings)
        self.observation_space, self.action_space = self._make_spaces()

    def _bind_arrays(self) -> None:
        super()._bind_arrays()
        self._actions = self.games.runner.actions.data
        self._observation = self.games.firms["observation"][0, 0, : self.observation_size]
        self._report = self.games.runner.reports

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Start game 0 of `seed`, or without a seed the next game of the last one.

        `options` may hold new settings, as for `change_settings`.
        """
        self._start_next_game(seed, options)
        self._np_random = self.np_random  # Gymnasium's checks read it directly
        if self._render_mode == "human":
            self.render()
        return self._observation.copy(), info_of(self._report.item())

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        """Serve a customer with this arm, then play on until the learner has another or the game ends."""
        if not self._live:
            raise self._reset_needed()
        try:
            self._actions[0] = action
        except (TypeError, ValueError):
            self._actions[0] = -1
        try:
            waiting = self._run(self._address, STEP, 0, 1)
        except Exception as error:
            raise self._failure(error) from None
        if waiting:
            if waiting == REFUSED:
                raise self._bad_action("The action", action)
            self._finish_step()
        report: Any = self._report.item()
        terminated, truncated = report[6], report[7]
        if terminated or truncated:
            self._live = False
        if self._render_mode == "human":
            self.render()
        return self._observation.copy(), report[0], terminated, truncated, info_of(report)

    def set_state(self, state: bytes) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Go on from what `get_state` returned. Like `reset`, it returns the observation and the info."""
        self._restore(state)
        self.games.play(mode=REPORT)
        report = self._report.item()
        self._live = not (report[6] or report[7])
        return self._observation.copy(), info_of(report)
