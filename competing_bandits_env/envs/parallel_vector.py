"""Many markets with every firm an agent: one compiled call plays a round of each."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers.vector import NormalizeReward, RecordEpisodeStatistics
from numpy.typing import NDArray

from competing_bandits_env.envs.callers import under_construction
from competing_bandits_env.envs.vector import VectorMarketEnv


class ParallelVectorEnv(VectorMarketEnv):
    """`num_envs` copies of `parallel_env`, with arrays in place of its dictionaries. A step is one round.

    Observations are (markets, learners, features). Actions, rewards and infos are (markets, learners), and
    `terminated` and `truncated` are (markets,). `infos["served"]` tells whose action counted. After
    `reset(seed=s)`, market `i` plays the games of `parallel_env` after `reset(seed=s + i)`.

    Args:
        num_envs: The number of markets.
        rivals: As for `parallel_env`.
        autoreset_mode: `"next_step"` or `"same_step"`, as in Gymnasium.
        workers: Threads to share a step among, or None for all cores. A rival in Python keeps it to one.
        **settings: As for `parallel_env`.
    """

    _EVERY_ROUND = True

    def __init__(self, num_envs: int = 1, rivals: Any = None, **settings: Any) -> None:
        super().__init__(num_envs, rivals, **settings)
        self.possible_agents = [f"firm_{index}" for index in range(self.games.n_learners)]
        self.firm_observation_space, self.firm_action_space = super()._make_spaces()
        self.single_state_space = self._make_state_space()

    @property
    def metadata(self) -> dict[str, Any]:
        # These two read it when they are made. They would fail later, with an error about broadcasting.
        if wrapper := under_construction((NormalizeReward, RecordEpisodeStatistics)):
            raise ValueError(
                f"{type(wrapper).__name__} needs one reward for each copy, but vector_env pays each firm. "
                "Give it FirmSlots(envs), from competing_bandits_env.envs.firm_slots."
            )
        return self._metadata

    @metadata.setter
    def metadata(self, metadata: dict[str, Any]) -> None:
        self._metadata = metadata

    def _make_spaces(self) -> tuple[Any, Any]:
        observations, actions = super()._make_spaces()
        together: Any = spaces.Box(0.0, 1.0, (self.games.n_learners, self.observation_size), np.float32)
        together.market = observations.market
        return together, spaces.MultiDiscrete([actions.n] * self.games.n_learners)

    def _step_info(self, reports: NDArray[np.void]) -> dict[str, Any]:
        return {"served": reports["served"], "_served": self._everywhere.copy()}

    def state(self) -> NDArray[np.float32]:
        """(markets, features) Each market's `parallel_env().state()`."""
        return self._states()
