"""PPO with shared weights, in stretches that each depend only on the weights and their own seed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_agents.rl.network import EquivariantPolicy
from competing_bandits_agents.rl.recipe import Recipe
from competing_bandits_agents.rl.self_play import SelfPlayVecEnv
from competing_bandits_agents.rl.storage import Arrays
from competing_bandits_env.envs.sb3 import MarketVecEnv
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.limits import check_size
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.policy import BasePolicy

with needs_extra("train"):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import Logger

_PPO_ARGUMENTS = ("n_steps", "n_epochs", "clip_range", "vf_coef", "gamma", "gae_lambda", "ent_coef")
_ACTOR = "mlp_extractor.actor."


@contextmanager
def one_thread() -> Iterator[None]:
    """The network is too small to gain from threads, and its sums would depend on their number."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class _Monopoly(MarketVecEnv):
    """A monopolist always has the whole market, so it is paid its customers' mean reward."""

    def step_wait(self) -> tuple[Any, ...]:
        observations, rewards, *rest = super().step_wait()
        return observations, rewards / self.envs.config.n_rounds, *rest


def markets_for(
    recipe: Recipe, config: MarketConfig, rivals: Sequence[BasePolicy], n_envs: int
) -> MarketVecEnv:
    """Their observations are public, because a critic that sees the rivals takes luck out of advantages."""
    size = 8 * n_envs * recipe.ppo["n_steps"] * observation_size(config, "public")
    check_size("A PPO rollout", size, "Use fewer arms, or lower n_envs or n_steps.")
    options: dict[str, Any] = {"config": config, "observation": "public", "stride": recipe.ppo["stride"]}
    if config.n_firms == 1:
        return _Monopoly(n_envs, [], reward="satisfaction", **options)
    if recipe.self_play:
        return SelfPlayVecEnv(max(n_envs // config.n_firms, 1), reward="shaped", **options)
    return MarketVecEnv(n_envs, [rivals] * (config.n_firms - 1), reward="shaped", **options)


class Learner:
    """Learns in the markets that `markets_for` makes."""

    @one_thread()
    def __init__(self, recipe: Recipe, markets: Any) -> None:
        self._recipe, self._markets, ppo = recipe, markets, recipe.ppo
        self._stride, note = ppo["stride"], markets.observation_space.market
        n_hidden = note["n_rivals"] if recipe.observation == "private" else 0
        note["n_rivals"] -= n_hidden  # the note says what the actor sees
        self.games_played = 0
        rollout = markets.num_envs * ppo["n_steps"]
        self.model = PPO(
            EquivariantPolicy,
            markets,
            batch_size=rollout // max(round(rollout / ppo["batch_size"]), 1),  # so that batches are equal
            policy_kwargs={"critic_features": n_hidden},
            seed=self._seed(),
            device="cpu",
            **{name: ppo[name] for name in _PPO_ARGUMENTS},
        )
        self.model.lr_schedule = self._learning_rate
        self.model.set_logger(Logger(None, []))
        if isinstance(markets, SelfPlayVecEnv):
            markets.share(self.model)

    def _seed(self, *stretch: int) -> int:
        return int(np.random.SeedSequence(self._recipe.seed, spawn_key=stretch).generate_state(1)[0])

    def _learning_rate(self, _: float) -> float:
        step = max(self.steps - self.model.n_envs * self.model.n_steps, 0)  # where the rollout began
        return self._recipe.ppo["learning_rate"] * (1 - step / self._recipe.steps)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @one_thread()
    def learn_until(self, steps: int, on_rollout: Callable[[int], None]) -> None:
        """Learn from new games, in whole rollouts, until at least `steps` have been taken in all."""
        model = self.model
        model.set_random_seed(self._seed(model.num_timesteps))
        model.set_env(self._markets, force_reset=True)
        self._stride, played = self._recipe.ppo["stride"], self._markets.games_played
        while model.num_timesteps < steps:
            model.learn(1, reset_num_timesteps=False)
            on_rollout(model.num_timesteps)
        self.games_played += self._markets.games_played - played

    def firm(self) -> TrainedFirm:
        policy: Any = self.model.policy
        return TrainedFirm(policy.actor.export(), stride=self._stride)

    def state(self) -> Arrays:
        """The weights and the optimiser's moments."""
        policy = self.model.policy
        tensors = {f"weights/{name}": tensor for name, tensor in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"moments/{index}/{name}": tensor for name, tensor in moments.items()}
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def restore(self, state: Arrays, evaluation: Mapping[str, Any], ppo: Mapping[str, Any]) -> None:
        """Take up a checkpoint, given its last evaluation and the settings that it was trained with."""
        policy: Any = self.model.policy
        weights, optimizer = {}, policy.optimizer.state_dict()
        for key, array in state.items():
            kind, *names = key.split("/")
            if kind == "weights":
                weights[names[0]] = torch.tensor(array)
            else:
                optimizer["state"].setdefault(int(names[0]), {})[names[1]] = torch.tensor(array)
        self.model.num_timesteps, self._stride = evaluation["steps"], ppo.get("stride", 0.0)
        self.games_played = evaluation.get("games_played", 0)
        if "stride" in ppo:
            policy.load_state_dict(weights)
            policy.optimizer.load_state_dict(optimizer)
        else:  # releases up to 0.2.0 had another critic and another reward, so only the actor goes on
            policy.load_state_dict({name: weights[name] for name in weights if _ACTOR in name}, strict=False)
