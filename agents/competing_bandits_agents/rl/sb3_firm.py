"""Making a firm of any Stable-Baselines3 model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.firm import TrainedFirm, check_rival_count
from competing_bandits_agents.rl.network import EquivariantPolicy
from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import N_ARM_FEATURES, N_OWN_FEATURES
from competing_bandits_env.policy import BasePolicy, BatchPolicy, FirmsView


def from_sb3(model: Any, *, normalize: Any = None, deterministic: bool = True) -> BasePolicy:
    """A firm that plays an SB3 model: PPO, A2C, DQN, RecurrentPPO and the like.

    `make_policy(model)` calls this, so a model can also be passed wherever a policy can. A model with
    `EquivariantPolicy` becomes a compiled `TrainedFirm`, with a copy of its present weights.

    Args:
        model: A model trained on this market's observations.
        normalize: The `VecNormalize` that it was trained with. By default the model's own, which a model
            loaded from a file no longer has.
        deterministic: False samples from an actor-critic's distribution, with the market's seed.
    """
    if not hasattr(model, "policy") or not hasattr(model.action_space, "n"):
        raise refusal("model", model, "an SB3 model with discrete actions")
    normalize = normalize or model.get_vec_normalize_env()
    if normalize is None and model._last_original_obs is not None and _was_normalised(model):
        raise ValueError(
            "This model was trained on observations scaled by VecNormalize, which its file does not hold. "
            "Pass it: from_sb3(model, normalize=VecNormalize.load(path, env))."
        )
    if normalize is not None and not normalize.norm_obs:
        normalize = None
    firm: BasePolicy
    if isinstance(model.policy, EquivariantPolicy) and normalize is None and deterministic:
        firm = TrainedFirm(model.policy.actor.export())
    else:
        firm = SB3Firm(model.policy, normalize, deterministic)
    firm.label = type(model).__name__
    return firm


def _was_normalised(model: Any) -> bool:
    """Scaled observations are centred on zero, whereas the market's are never negative."""
    return model._last_obs is not None and bool((model._last_obs < 0).any())


class SB3Firm(BatchPolicy):
    """An SB3 policy network as a batched policy. A recurrent one keeps its state in the firm's memory."""

    def __init__(self, network: Any, normalize: Any, deterministic: bool) -> None:
        if not (deterministic or hasattr(network, "get_distribution")):
            raise refusal("deterministic", deterministic, "True for a model that is not an actor-critic")
        self._network, self._normalize, self._deterministic = network, normalize, deterministic
        self._n_arms = int(network.action_space.n)
        shape, private = network.observation_space.shape, self._n_arms * N_ARM_FEATURES + N_OWN_FEATURES
        if shape is None or len(shape) != 1 or shape[0] < private:
            raise refusal("The model's observation shape", shape, f"({private},) for {self._n_arms} arms")
        self._n_rivals_seen = shape[0] - private
        self.observation = "public" if self._n_rivals_seen else "private"
        lstm: tuple[int, ...] = getattr(network, "lstm_hidden_state_shape", (0, 0, 0))
        self._layers, self._units = lstm[0], lstm[2]

    def check_market(self, config: MarketConfig) -> None:
        if config.n_arms != self._n_arms:
            raise ValueError(
                f"Firm {self.label!r} was trained with n_arms={self._n_arms}, but this market has "
                f"n_arms={config.n_arms}. A model with EquivariantPolicy plays any number."
            )
        check_rival_count(self.label, self._n_rivals_seen, config)

    def memory_size(self, config: MarketConfig) -> int:
        return 2 * self._layers * self._units

    def act(self, firms: FirmsView) -> NDArray[np.int64]:
        import torch

        network, observations = self._network, firms.observation
        if self._normalize is not None:
            observations = self._normalize.normalize_obs(observations)
        if network.training:
            network.set_training_mode(False)
        inputs = torch.as_tensor(observations, device=network.device)
        with torch.no_grad():
            if self._layers:
                state = firms.memory.reshape(len(firms), 2, self._layers, self._units).transpose(1, 2, 0, 3)
                hidden = torch.as_tensor(state, dtype=torch.float32, device=network.device).contiguous()
                distribution, hidden = network.get_distribution(
                    inputs, tuple(hidden), inputs.new_zeros(len(firms))
                )
                state[:] = torch.stack(hidden).cpu().numpy()
            elif hasattr(network, "get_distribution"):
                distribution = network.get_distribution(inputs)
            else:
                return network._predict(inputs, deterministic=True).cpu().numpy()
        chances = distribution.distribution.probs.cpu().numpy()
        if self._deterministic:
            return chances.argmax(axis=1)
        return (chances[:, :-1].cumsum(axis=1) <= firms.random()[:, None]).sum(axis=1)
