"""PPO on the coached market, in stretches that each depend only on the weights and their own seed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.coaching import CRITIC_FEATURES, Coach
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

_PPO_ARGUMENTS = ("n_steps", "n_epochs", "clip_range", "vf_coef")


@contextmanager
def one_thread() -> Iterator[None]:
    """The network is too small to gain from threads, and its sums would depend on their number."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Learner:
    @one_thread()
    def __init__(self, recipe: Recipe, config: MarketConfig, rivals: Sequence[BasePolicy]) -> None:
        self._recipe, ppo = recipe, recipe.ppo
        rollout_bytes = 8 * ppo["n_envs"] * ppo["n_steps"] * observation_size(config, recipe.observation)
        check_size("A PPO rollout", rollout_bytes, "Use fewer arms, or lower n_envs or n_steps.")
        market: dict[str, Any] = {"config": config, "observation": recipe.observation}
        if recipe.self_play:
            markets: MarketVecEnv = SelfPlayVecEnv(max(ppo["n_envs"] // config.n_firms, 1), **market)
        else:
            markets = MarketVecEnv(ppo["n_envs"], [rivals] * (config.n_firms - 1), **market)
        self.coach = Coach(markets, ppo["patience"])
        self.coach.value_after = self._value_after
        rollout = markets.num_envs * ppo["n_steps"]
        self.model = PPO(
            EquivariantPolicy,
            self.coach,
            batch_size=rollout // max(round(rollout / ppo["batch_size"]), 1),  # so that batches are equal
            policy_kwargs={"critic_features": CRITIC_FEATURES},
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
        step = self.model.num_timesteps - self.model.n_envs * self.model.n_steps  # where the rollout began
        stage = self._recipe.stage(max(step, 0))
        return stage.learning_rate * (stage.end - max(step, 0)) / max(stage.end - stage.start, 1)

    def _value_after(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.no_grad():
            return (
                self.model.gamma
                * self.model.policy.predict_values(torch.as_tensor(observations)).numpy()[:, 0]
            )

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @one_thread()
    def learn_until(self, steps: int, on_rollout: Callable[[int], None]) -> None:
        """Learn from new games, in whole rollouts, until at least `steps` have been taken in all."""
        model = self.model
        model.set_random_seed(self._seed(model.num_timesteps))
        model.set_env(self.coach, force_reset=True)
        while model.num_timesteps < steps:
            stage = self._recipe.stage(model.num_timesteps)
            self.coach.competing, model.ent_coef = stage.competing, stage.ent_coef
            model.gamma = model.rollout_buffer.gamma = stage.gamma
            model.rollout_buffer.gae_lambda = stage.gae_lambda
            model.learn(1, reset_num_timesteps=False)
            on_rollout(model.num_timesteps)

    def firm(self) -> TrainedFirm:
        policy: Any = self.model.policy
        return TrainedFirm(policy.actor.export())

    def state(self) -> Arrays:
        """The weights and the optimiser's moments."""
        policy = self.model.policy
        tensors = {f"weights/{name}": tensor for name, tensor in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"moments/{index}/{name}": tensor for name, tensor in moments.items()}
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def restore(self, state: Arrays, steps: int) -> None:
        policy, weights = self.model.policy, {}
        optimizer = policy.optimizer.state_dict()
        for key, array in state.items():
            kind, *names = key.split("/")
            if kind == "weights":
                weights[names[0]] = torch.tensor(array)
            else:
                optimizer["state"].setdefault(int(names[0]), {})[names[1]] = torch.tensor(array)
        policy.load_state_dict(weights)
        policy.optimizer.load_state_dict(optimizer)
        self.model.num_timesteps = steps
