"""The market as a BenchMARL task."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from competing_bandits_env.envs.torchrl import TorchRLMarketEnv
from competing_bandits_env.extras import needs_install

with needs_install('pip install "torchrl==0.11.1" hydra-core tqdm && pip install --no-deps benchmarl'):
    from benchmarl.environments.common import TaskClass
    from torchrl.data import Composite


def _first_seed(seed: int | None, purpose: int) -> int:
    """Markets take successive seeds, so experiments with seeds 0 and 1 would otherwise share their games."""
    return int(
        np.random.SeedSequence(seed, spawn_key=[purpose]).generate_state(1, np.uint64)[0] >> np.uint64(2)
    )


class MarketTask(TaskClass):
    """Takes the keywords of `TorchRLMarketEnv`, such as `scenario`, `groups` and any setting."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(str(settings.get("scenario") or "competing_bandits").upper(), settings)
        self._markets(1, 0, "cpu")  # so that a slip is refused here

    def _markets(self, num_envs: int, seed: int, device: Any) -> TorchRLMarketEnv:
        return TorchRLMarketEnv(num_envs, seed=seed, device=device, **{"return_state": True} | self.config)

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], Any]:
        return partial(self._markets, num_envs, _first_seed(seed, 0), device)

    def get_env_transforms(self, env: Any) -> list[Any]:
        # BenchMARL gives one seed for training and evaluation, and passes only the evaluation's markets here.
        env._set_seed(_first_seed(env._next_seed, 1))
        return []

    def observation_spec(self, env: Any) -> Any:
        specs = env.full_observation_spec_unbatched
        seen = {
            group: Composite(observation=specs[group, "observation"], shape=specs[group].shape)
            for group in env.group_map
        }
        return Composite(seen)

    def state_spec(self, env: Any) -> Any:
        return Composite(state=env.full_observation_spec_unbatched["state"]) if env.return_state else None

    def action_spec(self, env: Any) -> Any:
        return env.full_action_spec_unbatched

    def info_spec(self, env: Any) -> None:
        return None

    def action_mask_spec(self, env: Any) -> None:
        return None

    def group_map(self, env: Any) -> dict[str, list[str]]:
        return env.group_map

    def max_steps(self, env: Any) -> int:
        markets = env.markets
        longest = max(config.n_rounds for config in markets.games.configs)
        return min(filter(None, (longest, markets.max_cycles, markets.max_episode_steps)))

    def supports_discrete_actions(self) -> bool:
        return True

    def supports_continuous_actions(self) -> bool:
        return False

    def has_render(self, env: Any) -> bool:
        return env.markets.render_mode == "rgb_array"

    @staticmethod
    def render_callback(experiment: Any, env: Any, data: Any) -> Any:
        return env.render()

    @staticmethod
    def env_name() -> str:
        return "competing_bandits"
