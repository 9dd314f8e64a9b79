"""The PettingZoo AEC environment: the firms give their arms in turn, then the round is played."""

from typing import Any

from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from competing_bandits_env.envs.base import OPTIONS
from competing_bandits_env.envs.parallel import Observation, ParallelMarketEnv
from competing_bandits_env.market.config import SETTINGS


class AECMarketEnv(parallel_to_aec_wrapper):
    """`ParallelMarketEnv` in turn-taking form, with the same keywords."""

    env: ParallelMarketEnv

    def __init__(self, **settings: Any) -> None:
        super().__init__(ParallelMarketEnv(**settings))
        self.agents: list[str] = []

    def change_settings(self, ranges: Any = None, **settings: Any) -> None:
        self.env.change_settings(ranges, **settings)

    def observe(self, agent: str) -> Observation:
        if self.env.game is None:
            raise self.env._reset_needed("observe")
        return self._observations[agent].copy()

    def last(self, observe: bool = True) -> tuple[Any, ...]:
        if not self.agents:
            raise self.env._reset_needed("last")
        *outcome, info = super().last(observe)
        return *outcome, info.copy()

    def step(self, action: Any) -> None:
        """Take the selected firm's arm. A bad one is refused on that firm's turn, which it keeps."""
        if not self.agents:
            raise self.env._reset_needed()
        if self.env.agents:
            action = self.env.check_action(self.agent_selection, action)
        elif action is not None:
            raise ValueError(
                f"The game has ended, so {self.agent_selection}'s action must be None; got {action!r}."
            )
        super().step(action)


def _forwarded(name: str) -> property:
    return property(lambda self: getattr(self.env, name), lambda self, value: setattr(self.env, name, value))


for _name in {*SETTINGS, *OPTIONS, "np_random"}:
    setattr(AECMarketEnv, _name, _forwarded(_name))
