"""The market as a BenchMARL task."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from competing_bandits_env.envs.parallel import ParallelMarketEnv
from competing_bandits_env.extras import needs_install

with needs_install('pip install "torchrl==0.11.1" hydra-core tqdm && pip install --no-deps benchmarl'):
    from benchmarl.environments import PettingZooClass
    from torchrl.envs import PettingZooWrapper, SerialEnv


def _one_market(settings: dict[str, Any], seed: int | None, device: Any) -> Any:
    market = ParallelMarketEnv(**settings)
    return PettingZooWrapper(market, categorical_actions=True, return_state=True, seed=seed, device=device)


class MarketTask(PettingZooClass):
    """All firms as one group, `"firm"`, with `state()` for critics. Takes `parallel_env`'s keywords."""

    def __init__(self, **settings: Any) -> None:
        super().__init__("COMPETING_BANDITS", settings)
        market = ParallelMarketEnv(**settings)
        self._agents, self._rounds = market.possible_agents, market.max_cycles or market.config.n_rounds
        self._batches_made = 0

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], Any]:
        # BenchMARL gives one seed to every copy, for training and evaluation alike, so all would play the
        # same games. Building the batch here lets each have its own.
        self._batches_made += 1
        seeds = np.random.SeedSequence(seed, spawn_key=[self._batches_made]).generate_state(num_envs).tolist()
        return partial(SerialEnv, num_envs, [partial(_one_market, self.config, own, device) for own in seeds])

    def _single(self) -> Any:
        return _one_market(self.config, 0, None)

    # The parent reads these from one unbatched environment.
    def observation_spec(self, env: Any) -> Any:
        return super().observation_spec(self._single()).to(env.device)

    def info_spec(self, env: Any) -> Any:
        return super().info_spec(self._single()).to(env.device)

    def state_spec(self, env: Any) -> Any:
        return super().state_spec(self._single()).to(env.device)

    def action_spec(self, env: Any) -> Any:
        return env.full_action_spec_unbatched

    def action_mask_spec(self, env: Any) -> None:
        return None

    def group_map(self, env: Any) -> dict[str, list[str]]:
        return {"firm": list(self._agents)}

    def max_steps(self, env: Any) -> int:
        return self._rounds

    def supports_discrete_actions(self) -> bool:
        return True

    def has_state(self) -> bool:
        return True

    def has_render(self, env: Any) -> bool:
        return False

    @staticmethod
    def env_name() -> str:
        return "competing_bandits"
