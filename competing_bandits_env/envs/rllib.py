"""The market for RLlib."""

from collections.abc import Mapping
from typing import Any

from competing_bandits_env.envs.parallel import ParallelMarketEnv
from competing_bandits_env.extras import needs_install

with needs_install('pip install "ray[rllib]"'):
    from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv


class RLlibMarketEnv(ParallelPettingZooEnv):
    """Pass the class itself: `config.environment(RLlibMarketEnv, env_config=settings)`."""

    def __init__(self, env_config: Mapping[str, Any] | None = None) -> None:
        super().__init__(ParallelMarketEnv(**(env_config or {})))

    @property
    def games_played(self) -> int:
        return self.par_env.games_played

    def get_state(self) -> bytes:
        return self.par_env.get_state()

    def set_state(self, state: bytes) -> Any:
        return self.par_env.set_state(state)

    def render(self) -> Any:
        return self.par_env.render()
