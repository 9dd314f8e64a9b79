"""The PettingZoo parallel environment: one step is one round."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from competing_bandits_env.checks import check_names, refusal
from competing_bandits_env.envs.base import RENDER_METADATA, MarketEnvBase, info_of
from competing_bandits_env.market.engine import REFUSED, REPORT, STEP

Observation = NDArray[np.float32]


class ParallelMarketEnv(MarketEnvBase, ParallelEnv):
    """The market with every firm as an agent: `firm_0`, `firm_1` and so on.

    Args:
        rivals: A policy, or a pool, for each of the last firms, which are then not agents. Unless `n_firms`
            is given, they leave one agent.
        **settings: Those of `MarketConfig`, and the other arguments that all the environments share.
    """

    metadata = {"name": "competing_bandits_v0", "is_parallelizable": True, **RENDER_METADATA}  # noqa: RUF012
    _EVERY_ROUND = True
    _BOUND = (*MarketEnvBase._BOUND, "_actions", "_observations", "_reports")

    def __init__(self, rivals: Any = None, **settings: Any) -> None:
        super().__init__(1, rivals=rivals, **settings)
        self.possible_agents = [f"firm_{index}" for index in range(self.games.n_learners)]
        self.agents: list[str] = []
        self.observation_spaces, self.action_spaces = {}, {}
        for agent in self.possible_agents:
            self.observation_spaces[agent], self.action_spaces[agent] = self._make_spaces()
        self._all_false = dict.fromkeys(self.possible_agents, False)
        self.state_space = self._make_state_space()

    def _bind_arrays(self) -> None:
        super()._bind_arrays()
        # A memoryview takes any kind of integer, refuses the rest, and is the fastest way into an array.
        self._actions = self.games.runner.actions.data
        self._observations = list(self.games.firms["observation"][0, :, : self.observation_size])
        self._reports = self.games.runner.reports

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], dict[str, dict[str, Any]]]:
        """Start game 0 of `seed`, or without a seed the next game of the last one.

        `options` may hold new settings, as for `change_settings`.
        """
        self._start_next_game(seed, options)
        return self._first_outcome()

    def set_state(self, state: bytes) -> tuple[dict[str, Observation], dict[str, dict[str, Any]]]:
        """Go on from what `get_state` returned. Like `reset`, it returns the observations and the infos."""
        self._restore(state)
        return self._restored_outcome()

    def _restored_outcome(self) -> tuple[dict[str, Observation], dict[str, dict[str, Any]]]:
        self.games.play(mode=REPORT)
        return self._first_outcome()

    def _first_outcome(self) -> tuple[dict[str, Observation], dict[str, dict[str, Any]]]:
        self.agents = self.possible_agents[:]
        observations, _, _, _, infos = self._outcome()
        return observations, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Play one round. Every firm gives an arm; only those with a customer take effect."""
        if not self._live:
            raise self._reset_needed()
        slots, index = self._actions, 0
        try:
            for agent in self.possible_agents:
                slots[index] = actions[agent]
                index += 1
        except (LookupError, TypeError, ValueError):
            index = -1
        if index < 0 or len(actions) != index:
            raise self._refusal(actions)
        try:
            waiting = self._run(self._address, STEP, 0, 1)
        except Exception as error:
            raise self._failure(error) from None
        if waiting:
            if waiting == REFUSED:
                raise self._refusal(actions)
            self._finish_step()
        return self._outcome()

    def _outcome(self) -> tuple[dict[str, Any], ...]:
        observations, rewards, infos = {}, {}, {}
        reports = self._reports.tolist()
        for agent, observation, report in zip(self.possible_agents, self._observations, reports):  # noqa: B905
            observations[agent] = observation.copy()
            rewards[agent] = report[0]
            infos[agent] = info_of(report)
        if self._render_mode == "human":
            self.render()
        has_terminated, is_truncated = report[6], report[7]
        if not (has_terminated or is_truncated):
            return observations, rewards, self._all_false.copy(), self._all_false.copy(), infos
        self._live, self.agents = False, []
        terminated = dict.fromkeys(self.possible_agents, has_terminated)
        truncated = dict.fromkeys(self.possible_agents, is_truncated)
        return observations, rewards, terminated, truncated, infos

    def check_action(self, agent: str, action: Any) -> int:
        try:
            arm = operator.index(action)
        except TypeError:
            arm = -1
        if not 0 <= arm < self.games.config.n_arms:
            raise self._bad_action(f"The action of {agent}", action)
        return arm

    def _refusal(self, actions: Any) -> ValueError:
        """Raise or return the error that says what is wrong with the actions."""
        if isinstance(actions, Mapping):
            check_names("agent", actions, self.possible_agents)
            for agent in self.possible_agents:
                if agent not in actions:
                    allowed = f"an arm from 0 to {self.games.config.n_arms - 1}"
                    return ValueError(
                        f"The action of {agent} is missing. Every firm needs {allowed} each round."
                    )
                self.check_action(agent, actions[agent])
        return refusal(
            "actions", actions, f"a dict with an arm for each of {', '.join(self.possible_agents)}"
        )

    def state(self) -> Observation:
        """The full view, for centralised critics.

        Every firm's observation, then the firms' market shares, then the true means. With externalities come
        each arm's chance of being liked (for each firm in turn, if the scope is `"firm"`); with late entry,
        which firms have entered; and for each pool of rivals, a 1 for the policy drawn and 0 for the others.
        """
        return self._states()[0]
