"""The PettingZoo AEC environment: the firms give their arms in turn, then the round is played."""

from typing import Any

from pettingzoo.utils import AgentSelector
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from competing_bandits_env.envs.base import OPTIONS
from competing_bandits_env.envs.parallel import Observation, ParallelMarketEnv
from competing_bandits_env.market.config import SETTINGS

#: What PettingZoo's wrapper knows of a round.
_TURN = (
    *("agents", "agent_selection", "_skip_agent_selection", "_actions"),
    *("rewards", "_cumulative_rewards", "terminations", "truncations"),
)


class AECMarketEnv(parallel_to_aec_wrapper):
    """`ParallelMarketEnv` in turn-taking form, with the same keywords."""

    env: ParallelMarketEnv

    def __init__(self, **settings: Any) -> None:
        super().__init__(ParallelMarketEnv(**settings))
        self.agents: list[str] = []

    def change_settings(self, ranges: Any = None, **settings: Any) -> None:
        self.env.change_settings(ranges, **settings)

    def get_state(self) -> bytes:
        """The game under way, with the arms that have been given in this round."""
        return self.env._save({name: vars(self).get(name) for name in _TURN} if self.env.game else None)

    def set_state(self, state: bytes) -> None:
        """Go on from what `get_state` returned here, or in `parallel_env`."""
        turn = self.env._restore(state)
        self._observations, infos = self.env._restored_outcome()
        agents = self.env.agents[:]
        self.agents, self._actions, self.agent_selection = (
            agents,
            dict.fromkeys(agents),
            self.possible_agents[0],
        )
        self.terminations, self.truncations = dict.fromkeys(agents, False), dict.fromkeys(agents, False)
        self.rewards, self._cumulative_rewards = dict.fromkeys(agents, 0), dict.fromkeys(agents, 0)
        self.__dict__.update(turn or {})
        self.infos = {agent: infos[agent] for agent in self.agents}
        self._agent_selector = AgentSelector(self.possible_agents)
        for _ in range(self.possible_agents.index(self.agent_selection) + 1):
            self._agent_selector.next()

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


for _name in {*SETTINGS, *OPTIONS, "np_random", "games_played"}:
    setattr(AECMarketEnv, _name, _forwarded(_name))
