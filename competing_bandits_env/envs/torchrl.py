"""The native TorchRL environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from competing_bandits_env.checks import check_names, check_seed, is_list, refusal
from competing_bandits_env.envs.parallel_vector import ParallelVectorEnv
from competing_bandits_env.envs.seeding import distant_seed
from competing_bandits_env.extras import needs_extra

with needs_extra("torchrl"):
    import torch
    from tensordict import TensorDict
    from torchrl.data import Bounded, Categorical, Composite, Unbounded
    from torchrl.envs import EnvBase

_ENDINGS = ("done", "terminated", "truncated")


class TorchRLMarketEnv(EnvBase):
    """`vector_env` for TorchRL. Its batch size is (markets,), and each group's is (markets, firms).

    A group has `observation`, `action`, `reward` and `served`, which tells whose last action counted. `done`,
    `terminated`, `truncated` and any `state` are at the root. A market that has ended stays so until it is
    reset. Different seeds share no games, and each market takes a new seed as soon as it is between games.

    Args:
        num_envs: The number of markets.
        groups: Each group's agents, such as `{"incumbent": ["firm_0"], "entrant": ["firm_1"]}`. By default
            all are in one group, `"firm"`.
        return_state: Whether to add `state`, for a centralised critic.
        seed: As for `set_seed`, or `reset(seed=...)`.
        device: Where the tensors go. The markets run on the CPU.
        **settings: As for `parallel_env`.

    Attributes:
        markets: The `vector_env` within.
    """

    def __init__(
        self,
        num_envs: int = 1,
        groups: Mapping[str, Sequence[str]] | None = None,
        *,
        return_state: bool = False,
        seed: int | None = None,
        device: Any = "cpu",
        **settings: Any,
    ) -> None:
        if "autoreset_mode" in settings:
            raise ValueError("autoreset_mode would have no effect: TorchRL resets the markets itself.")
        markets = ParallelVectorEnv(num_envs, **settings)
        super().__init__(device=device, batch_size=[num_envs])
        self.markets, self.return_state = markets, return_state
        self.group_map = _checked_groups(groups, markets.possible_agents)
        self._columns = {
            group: _columns([markets.possible_agents.index(agent) for agent in agents])
            for group, agents in self.group_map.items()
        }
        self._purpose = 0  # environments with one seed and different purposes share no games
        self._set_seed(seed)
        self._make_specs()

    def _make_specs(self) -> None:
        markets, size = self.markets, self.markets.observation_size

        def flags(*shape: int) -> Any:
            return Categorical(2, (*shape, 1), dtype=torch.bool)

        def by_group(specs: Any) -> Any:
            shapes = {group: (markets.num_envs, len(agents)) for group, agents in self.group_map.items()}
            groups = {group: Composite(specs(shape), shape=shape) for group, shape in shapes.items()}
            return Composite(groups, shape=self.batch_size)

        seen = by_group(lambda shape: {"observation": Bounded(0, 1, (*shape, size)), "served": flags(*shape)})
        if self.return_state:
            seen["state"] = Bounded(0, 1, (markets.num_envs, *markets.single_state_space.shape))
        self.full_observation_spec = seen.to(self.device)
        actions = by_group(lambda shape: {"action": Categorical(markets.games.config.n_arms, shape)})
        self.full_action_spec = actions.to(self.device)
        self.full_reward_spec = by_group(lambda shape: {"reward": Unbounded((*shape, 1))}).to(self.device)
        endings = {name: flags(markets.num_envs) for name in _ENDINGS}
        self.full_done_spec = Composite(endings, shape=self.batch_size).to(self.device)

    @property
    def games_played(self) -> int:
        """How many games have had their first step."""
        return self.markets.games_played

    def change_settings(self, ranges: Any = None, **settings: Any) -> None:
        """Change the market from each next episode on."""
        self.markets.change_settings(ranges, **settings)

    def _set_seed(self, seed: int | None) -> None:
        self._seed = None if seed is None else check_seed(seed)
        self._awaits_seed = np.full(self.markets.num_envs, seed is not None)
        self._seed_is_new = seed is not None

    def _start_games(self, options: dict[str, Any]) -> Any:
        """Reset the markets in `options["reset_mask"]`, or all. Any that await the last seed take it."""
        seeds, starting = None, self.markets._slots_to_reset(options)
        if self._seed is not None and (taking := self._awaits_seed & starting).any():
            first = distant_seed(self._seed, self._purpose)
            seeds = [first + market if takes else None for market, takes in enumerate(taking)]
        observations, _ = self.markets.reset(seed=seeds, options=options)
        self._awaits_seed &= ~starting
        return observations

    def _seed_unplayed_games(self) -> None:
        """Replace the games that have not begun, because a collector does not reset after `set_seed`."""
        self._seed_is_new = False
        unplayed = self._awaits_seed & (self.markets.games.rounds() == 0)
        if self.markets.game is not None and unplayed.any():
            self._start_games({"reset_mask": unplayed})

    def _reset(self, tensordict: Any = None, options: Any = None, seed: Any = None, **settings: Any) -> Any:
        if seed is not None:
            self._set_seed(seed)
        options = {**(options or {}), **settings}
        if tensordict is not None and (mask := tensordict.get("_reset", None)) is not None:
            options["reset_mask"] = mask.reshape(-1).numpy(force=True)
        observations = self._start_games(options)
        reports = self.markets.games.runner.reports.reshape(len(observations), -1)
        reports["terminated"] = reports["truncated"] = False  # TorchRL keeps its own for the other markets
        return self._outcome(observations, reports, with_rewards=False)

    def get_state(self) -> bytes:
        """The games under way, as bytes that `set_state` takes."""
        waiting = np.flatnonzero(self._awaits_seed).tolist()
        return self.markets._save([self._seed, waiting, self._seed_is_new] if waiting else None)

    def set_state(self, state: bytes) -> Any:
        """Go on from what `get_state` returned. Like `reset`, it returns a tensordict to act on."""
        self._seed, waiting, self._seed_is_new = self.markets._restore(state) or (self._seed, [], False)
        self._awaits_seed = np.isin(np.arange(self.markets.num_envs), waiting)
        return self._outcome(*self.markets.outcome(), with_rewards=False)

    def _step(self, tensordict: Any) -> Any:
        markets = self.markets
        actions = np.empty((markets.num_envs, len(markets.possible_agents)), np.int64)
        for group, columns in self._columns.items():
            actions[:, columns] = self._arms(tensordict.get((group, "action")), group)
        moving = tensordict.get("_step", None)
        moving = None if moving is None else moving.reshape(-1).numpy(force=True)
        if self._seed_is_new:
            self._seed_unplayed_games()
        if np.count_nonzero(ended := markets.games.ended()):
            moving = ~ended if moving is None else moving & ~ended
        return self._outcome(*markets.advance(actions, moving), with_rewards=True)

    def _arms(self, action: Any, group: str) -> Any:
        shape = (self.markets.num_envs, len(self.group_map[group]))
        if action is None or action.shape != shape or action.is_floating_point():
            given = action if action is None else f"{action.dtype} of shape {tuple(action.shape)}"
            raise refusal(f"({group!r}, 'action')", given, f"integers of shape {shape}, and not one-hot")
        return action.numpy(force=True)

    def _outcome(self, observations: Any, reports: Any, with_rewards: bool) -> Any:
        arrays = {"observation": observations, "served": reports["served"][..., None].copy()}
        if with_rewards:
            arrays["reward"] = reports["reward"][..., None].astype(np.float32)
        root = {name: reports[name][:, :1].copy() for name in _ENDINGS[1:]}
        root["done"] = root["terminated"] | root["truncated"]
        if self.return_state:
            root["state"] = self.markets.state()
        groups = {
            group: self._tensors({name: array[:, columns] for name, array in arrays.items()}, 2)
            for group, columns in self._columns.items()
        }
        return self._tensors(root, 1, **groups)

    def _tensors(self, arrays: dict[str, Any], n_batch_axes: int, **nested: Any) -> Any:
        """TensorDict's usual constructor checks each entry, which would take longer than the round."""
        tensors: Any = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
        size = next(iter(tensors.values())).shape[:n_batch_axes]
        return TensorDict._new_unsafe(tensors | nested, size, self.device)

    def render(self) -> Any:
        """The first market, as `render_mode` says."""
        return self.markets._render(0)

    def close(self, **options: Any) -> None:
        self.markets.close()
        super().close(**options)


def _checked_groups(groups: Any, agents: list[str]) -> dict[str, list[str]]:
    if groups is None:
        return {"firm": list(agents)}
    allowed = f"a dictionary of lists that has each of {', '.join(agents)} once"
    if not isinstance(groups, Mapping) or not all(is_list(each) and len(each) for each in groups.values()):
        raise refusal("groups", groups, allowed)
    members = [agent for each in groups.values() for agent in each]
    check_names("agent", members, agents)
    if sorted(members) != sorted(agents):
        raise refusal("groups", groups, allowed)
    for name in groups.keys() & {*_ENDINGS, "state", "next"}:
        raise ValueError(f"A group cannot be called {name!r}, which is a key of TorchRL's.")
    return {name: list(each) for name, each in groups.items()}


def _columns(indices: list[int]) -> Any:
    """A slice where one will do, since that copies nothing."""
    run = range(indices[0], indices[0] + len(indices))
    return slice(run.start, run.stop) if indices == list(run) else indices
