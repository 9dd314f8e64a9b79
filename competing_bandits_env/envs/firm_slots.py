"""`vector_env` in the shapes that Gymnasium's vector wrappers expect."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from competing_bandits_env.checks import refusal
from competing_bandits_env.envs.parallel_vector import ParallelVectorEnv


class FirmSlots(VectorWrapper):
    """`vector_env` with a slot for each learner, and so with one reward in each slot.

    Slot `m * learners + f` is firm `f` of market `m`. Gymnasium's vector wrappers go around this one.
    """

    def __init__(self, env: ParallelVectorEnv) -> None:
        if not isinstance(env, ParallelVectorEnv):
            raise refusal("env", env, "a vector_env, with any other wrappers outside FirmSlots")
        super().__init__(env)
        self._shape = (env.num_envs, len(env.possible_agents))
        self.metadata = env.metadata
        self.single_observation_space = env.firm_observation_space
        self.single_action_space = env.firm_action_space
        self.observation_space = batch_space(env.firm_observation_space, self.num_envs)
        self.action_space = batch_space(env.firm_action_space, self.num_envs)

    @property
    def num_envs(self) -> int:  # type: ignore[override]
        return self._shape[0] * self._shape[1]

    @property
    def games_played(self) -> int:
        return self.env.games_played  # type: ignore[attr-defined]

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        """As for `vector_env`, but a `reset_mask` has an entry for each slot."""
        if options and "reset_mask" in options:
            mask = self._by_market("reset_mask", options["reset_mask"])
            if (mask != mask[:, :1]).any():
                raise refusal("reset_mask", mask.ravel(), "the same for all the firms of a market")
            options = options | {"reset_mask": mask[:, 0]}
        return tuple(map(self._by_slot, self.env.reset(seed=seed, options=options)))

    def get_state(self) -> bytes:
        return self.env.get_state()  # type: ignore[attr-defined]

    def set_state(self, state: bytes) -> Any:
        return tuple(map(self._by_slot, self.env.set_state(state)))  # type: ignore[attr-defined]

    def step(self, actions: ArrayLike) -> Any:
        """Play a round of each market."""
        return tuple(map(self._by_slot, self.env.step(self._by_market("the actions", actions))))

    def _by_market(self, name: str, values: ArrayLike) -> Any:
        if np.shape(values) != (self.num_envs,):
            raise refusal(f"The shape of {name}", np.shape(values), f"({self.num_envs},)")
        return np.reshape(values, self._shape)

    def _by_slot(self, values: Any) -> Any:
        if isinstance(values, dict):
            return {name: self._by_slot(each) for name, each in values.items()}
        if values.ndim > 1:
            return values.reshape(self.num_envs, *values.shape[2:])
        by_slot = values.repeat(self._shape[1])
        if values.dtype == object:  # the final observations of the markets that ended, and None for the rest
            for slot, market in enumerate(by_slot):
                by_slot[slot] = None if market is None else market[slot % self._shape[1]]
        return by_slot
