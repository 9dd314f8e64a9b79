"""The native Gymnasium vector environment: all games advance in one compiled call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.checks import check_choice, check_count, check_seed, is_list, refusal
from competing_bandits_env.envs.base import RENDER_METADATA, MarketEnvBase, fixed
from competing_bandits_env.market.engine import REFUSED, REPORT, STEP
from competing_bandits_env.market.limits import MAX_ENVS, MAX_WORKERS, check_workers
from competing_bandits_env.market.state import INFO_FIELDS, Report
from competing_bandits_env.policy import PolicyLike

_MODES = {"next_step": AutoresetMode.NEXT_STEP, "same_step": AutoresetMode.SAME_STEP}
_INFO_KEYS = [(name, f"_{name}") for name in INFO_FIELDS]


class VectorMarketEnv(MarketEnvBase, VectorEnv):
    """`num_envs` copies of `CompetingBandits-v0`, as `gymnasium.make_vec` returns them.

    After `reset(seed=s)`, copy `i` plays the games that a single environment plays after `reset(seed=s + i)`.

    Args:
        num_envs: The number of copies.
        rivals: As for the single environment.
        autoreset_mode: `"next_step"` or `"same_step"`, or Gymnasium's `AutoresetMode` for either.
        workers: Threads to share a step among, or None for all cores. A rival in Python keeps it to one.
        **settings: As for the single environment.
    """

    _SETTABLE = (*MarketEnvBase._SETTABLE, "workers")

    autoreset_mode: AutoresetMode = fixed("autoreset_mode", lambda envs: envs._autoreset_mode)

    def __init__(
        self,
        num_envs: int = 1,
        rivals: Sequence[PolicyLike] | None = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        workers: int | None = 1,
        **settings: Any,
    ) -> None:
        self.num_envs = check_count("num_envs", num_envs, 1, MAX_ENVS)
        names = {alias: name for name, mode in _MODES.items() for alias in (mode, mode.value)}
        self._autoreset_mode = _MODES[
            check_choice("autoreset_mode", names.get(autoreset_mode, autoreset_mode), _MODES)
        ]
        self.metadata = {**RENDER_METADATA, "autoreset_mode": self.autoreset_mode}
        super().__init__(self.num_envs, rivals=rivals, **settings)
        self.workers = workers
        self._everywhere = np.ones(self.num_envs, bool)
        self._shape = (self.num_envs, *[self.games.n_learners] * self._EVERY_ROUND)
        self._observations_shape = (*self._shape, self.observation_size)
        self.single_observation_space, self.single_action_space = self._make_spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def workers(self) -> int | None:
        return self._workers

    @workers.setter
    def workers(self, workers: int | None) -> None:
        self._workers = check_workers(workers)
        self.games.use_threads(self._workers or MAX_WORKERS)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Start a new game in every copy, or in those where `options["reset_mask"]` is true.

        `options` may also hold new settings, as for `change_settings`.
        """
        slots = self._slots_to_reset(options)
        if options:
            self._apply(options)
        if not slots.all():
            self._copied_at = None  # a copy that restarts only some games is playing on
        seeds, indices = self._next_games(seed)
        self.game = int(seeds[0]), int(indices[0])
        with self._keeping_count():
            self.games.start(seeds[slots], indices[slots], slots)
            observations, reports = self.outcome()
        return observations, self._batched_info(reports, slots) | self._step_info(reports)

    def set_state(self, state: bytes) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Go on from what `get_state` returned. Like `reset`, it returns the observations and the infos."""
        self._restore(state)
        observations, reports = self.outcome()
        return observations, self._batched_info(reports) | self._step_info(reports)

    def _slots_to_reset(self, options: dict[str, Any] | None) -> NDArray[np.bool_]:
        if not options or "reset_mask" not in options:
            return self._everywhere
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise refusal("reset_mask", mask, f"a boolean array of shape ({self.num_envs},)")
        if not self._live and not mask.all():
            raise self._reset_needed("A partial reset")
        return mask

    def _next_games(self, seed: Any) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Each copy's next seed and game index."""
        games = self.games.games
        seeds, indices = games["seed"].copy(), games["index"] + 1
        if (first := self._new_seed(None if is_list(seed) else seed)) is not None:
            seeds, indices[:] = np.uint64(first) + np.arange(self.num_envs, dtype=np.uint64), 0
        if is_list(seed):
            if len(seed) != self.num_envs:
                raise refusal("seed", seed, f"one seed, or a list of {self.num_envs}")
            for slot, own in enumerate(seed):
                if own is not None:
                    seeds[slot], indices[slot] = check_seed(own), 0
            if seed[0] is not None:
                self._new_seed(seed[0])  # for `np_random` and its seed
        return seeds, indices

    def step(self, actions: ArrayLike) -> tuple[Any, ...]:
        """Advance every copy."""
        observations, reports = self.advance(actions)
        of_markets = reports[:, 0] if self._EVERY_ROUND else reports
        terminated, truncated = of_markets["terminated"].copy(), of_markets["truncated"].copy()
        if self._autoreset_mode is AutoresetMode.SAME_STEP and (ended := terminated | truncated).any():
            infos = self._restart_at_once(ended, observations, reports)
        else:
            infos = self._batched_info(reports)
        if self._render_mode == "human":
            self.render()
        infos |= self._step_info(reports)
        return observations, reports["reward"].copy(), terminated, truncated, infos

    def _step_info(self, reports: NDArray[np.void]) -> dict[str, Any]:
        """What describes the step, and so stays when the next game starts within it."""
        return {}

    def _restart_at_once(self, ended: Any, observations: Any, reports: Any) -> dict[str, Any]:
        final, final_reports = np.full(self.num_envs, None), np.zeros_like(reports)
        for slot, observation in zip(ended.nonzero()[0].tolist(), observations[ended], strict=True):
            final[slot] = observation
        final_reports[ended] = reports[ended]
        return self._batched_info(self.restart(ended)) | {
            "final_obs": final,
            "_final_obs": ended,
            "final_info": self._batched_info(final_reports, ended),
            "_final_info": ended.copy(),
        }

    def render(self) -> Any:
        """A frame for each copy. The window of the `"human"` mode shows the first."""
        if self.render_mode in (None, "human"):
            return self._render(0)
        return tuple(map(self._render, range(self.num_envs)))

    def advance(self, actions: ArrayLike, moving: NDArray[np.bool_] | None = None) -> tuple[Any, Any]:
        """Step every copy, or those that are `moving`. Return the observations and the reports."""
        if moving is not None:
            with self.games.pausing(~moving):
                return self.advance(actions)
        if not self._live:
            raise self._reset_needed()
        arms, runner = np.asarray(actions), self.games.runner
        if arms.shape != self._shape:
            each = "learner of each market" if self._EVERY_ROUND else "copy"
            raise refusal("The shape of the actions", arms.shape, f"{self._shape}: one arm for each {each}")
        if arms.dtype.kind not in "iu":
            raise refusal("The type of the actions", str(arms.dtype), "an integer type")
        runner.actions[:] = arms.ravel()
        outcome = self._new_outcome()
        try:
            waiting = runner.run(STEP)
        except Exception as error:
            raise self._failure(error) from None
        if waiting == REFUSED:
            place = np.argwhere((arms < 0) | (arms >= self.games.config.n_arms))[0].tolist()
            raise self._bad_action(f"actions{place}", arms[tuple(place)])
        if waiting:
            self._finish_step()
        return outcome

    def _new_outcome(self) -> tuple[NDArray[np.float32], NDArray[np.void]]:
        """Arrays for the engine to fill. They go to the user, so each step needs new ones."""
        observations = np.empty(self._observations_shape, np.float32)
        reports = np.empty(self._shape, Report.dtype)
        self.games.runner.write_to(reports.ravel(), observations.ravel())
        return observations, reports

    def outcome(self) -> tuple[NDArray[np.float32], NDArray[np.void]]:
        """Start any new games, and return the observations and the reports of all."""
        outcome, self._live = self._new_outcome(), False
        self.games.play(mode=REPORT)
        self._live = True
        return outcome

    def restart(self, ended: NDArray[np.bool_]) -> NDArray[np.void]:
        """Start the next game where the last step ended one, and return the reports as they then are.

        The first observations of those games are written into the ones that the step returned.
        """
        slots, games = ended.nonzero()[0], self.games
        # As bytes, because NumPy copies a structured array field by field.
        reports = games.runner.reports.view(np.uint8).copy().view(Report.dtype)
        games.runner.write_to(reports, games.runner.observations)
        games.start(games.games["seed"][slots], games.games["index"][slots] + 1, slots)
        self._finish_step()
        return reports.reshape(self._shape)

    def _batched_info(self, reports: NDArray[np.void], present: Any = None) -> dict[str, Any]:
        present = self._everywhere if present is None else present
        infos = {}
        for name, mask_name in _INFO_KEYS:
            infos[name], infos[mask_name] = reports[name], present.copy()
        return infos
