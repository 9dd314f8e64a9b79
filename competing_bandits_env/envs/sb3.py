"""The native Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from competing_bandits_env.checks import check_names, check_seed, refusal, suggestion
from competing_bandits_env.envs.base import OPTIONS, info_of
from competing_bandits_env.envs.parallel_vector import ParallelVectorEnv
from competing_bandits_env.envs.vector import VectorMarketEnv
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import SETTINGS
from competing_bandits_env.policy import PolicyLike

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecEnv

SAME_STEP: dict[str, Any] = {"autoreset_mode": AutoresetMode.SAME_STEP}


def empty_infos(count: int) -> list[dict[str, Any]]:
    return list(map(dict.copy, repeat({}, count)))


class MarketVecEnv(VecEnv):
    """`num_envs` copies of `CompetingBandits-v0` for SB3, advanced in one compiled call.

    It plays the same games as the Gymnasium vector environment, and takes the same arguments. To save time
    a copy's info is empty until its episode ends; then it has the single environment's keys and SB3's own.
    """

    _OF_ONE = "single"  # how `envs` names the spaces of one slot

    def __init__(
        self, num_envs: int = 1, rivals: Sequence[PolicyLike] | None = None, **settings: Any
    ) -> None:
        self._wrap(VectorMarketEnv(num_envs, rivals, **SAME_STEP | settings))

    def _wrap(self, envs: VectorMarketEnv) -> None:
        if envs.autoreset_mode is not AutoresetMode.SAME_STEP:
            raise refusal("autoreset_mode", "next_step", "'same_step', the only one that SB3 has")
        self.envs, self._learners = envs, envs.games.n_learners
        spaces = (getattr(envs, f"{self._OF_ONE}_{kind}_space") for kind in ("observation", "action"))
        super().__init__(envs.num_envs * self._learners, *spaces)
        self.metadata = envs.metadata

    @property
    def games_played(self) -> int:
        """How many games have had their first step."""
        return self.envs.games_played

    def reset(self) -> NDArray[np.float32]:
        if any(options != self._options[0] for options in self._options):
            raise ValueError("The copies share one batch, so set_options must give all the same options.")
        observations, _ = self.envs.reset(seed=self._seeds[:: self._learners], options=self._options[0])
        self.reset_infos = list(map(info_of, self.envs.games.runner.reports.tolist()))
        self._reset_seeds()
        self._reset_options()
        return observations.reshape(self.num_envs, -1)

    def get_state(self) -> bytes:
        """The games under way, as bytes that `set_state` takes."""
        return self.envs.get_state()

    def set_state(self, state: bytes) -> NDArray[np.float32]:
        """Go on from what `get_state` returned. Like `reset`, it returns the observations."""
        observations, _ = self.envs.set_state(state)
        self.reset_infos = list(map(info_of, self.envs.games.runner.reports.tolist()))
        self._reset_seeds()
        return observations.reshape(self.num_envs, -1)

    def step_async(self, actions: NDArray[Any]) -> None:
        self.actions = actions

    def advance(self) -> tuple[Any, Any]:
        """Play the pending actions, and return the observations and the reports."""
        return self.envs.advance(self.actions)

    def step_wait(self) -> tuple[Any, ...]:
        envs, (by_market, reports) = self.envs, self.advance()
        dones = reports["terminated"] | reports["truncated"]
        observations, infos = by_market.reshape(self.num_envs, -1), empty_infos(self.num_envs)
        if ended := dones.nonzero()[0].tolist():
            for slot in ended:
                infos[slot] = info_of(reports.item(slot)) | {
                    "terminal_observation": observations[slot].copy(),
                    "TimeLimit.truncated": not reports["terminated"].item(slot),
                }
            first = envs.restart(dones[:: self._learners])
            for slot in ended:
                self.reset_infos[slot] = info_of(first.item(slot))
        return observations, reports["reward"].astype(np.float32), dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Any]:
        images = self.envs.render() or [None] * self.envs.num_envs
        return [image for image in images for _ in range(self._learners)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        name = f"{self._OF_ONE}_{attr_name}" if attr_name.endswith("_space") else attr_name
        return [getattr(self.envs, name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._check_all(f"set_attr({attr_name!r})", indices)
        if not hasattr(self.envs, attr_name) and suggestion(attr_name, (*SETTINGS, *OPTIONS)):
            check_names("setting", [attr_name], (*SETTINGS, *OPTIONS))
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        if method_name == "render":
            images = self.get_images()
            return [images[index] for index in self._get_indices(indices)]
        self._check_all(f"env_method({method_name!r})", indices)
        return [getattr(self.envs, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _check_all(self, call: str, indices: Any) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise ValueError(
                f"The copies share one batch, so {call} applies to all; got indices={indices!r}."
            )


class MultiAgentVecEnv(MarketVecEnv):
    """`vector_env` for SB3, with its arguments. A step is a round, and all the learners share one model.

    Slot `m * learners + f` is firm `f` of market `m`. After `seed(s)`, that market plays the games of
    `parallel_env` seeded with `s + m`.
    """

    _OF_ONE = "firm"

    def __init__(
        self, n_markets: int = 1, rivals: Sequence[PolicyLike] | None = None, **settings: Any
    ) -> None:
        self._wrap(ParallelVectorEnv(n_markets, rivals, **SAME_STEP | settings))

    def seed(self, seed: int | None = None) -> list[int | None]:
        first = check_seed(seed)
        self._seeds = [first + slot // self._learners for slot in range(self.num_envs)]
        return self._seeds

    def advance(self) -> tuple[Any, Any]:
        if np.shape(self.actions) != (self.num_envs,):
            raise refusal("The shape of the actions", np.shape(self.actions), f"({self.num_envs},)")
        observations, reports = self.envs.advance(np.reshape(self.actions, (-1, self._learners)))
        return observations, reports.ravel()
