"""Making a firm of any Stable-Baselines3 model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_agents.rl.network import EquivariantPolicy
from competing_bandits_agents.rl.network_firm import NetworkFirm
from competing_bandits_agents.rl.sb3_inputs import trained_market, training_normaliser
from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, FirmsView


def from_sb3(
    model: Any, *, normalize: Any = None, deterministic: bool = True, every_round: bool | None = None
) -> BasePolicy:
    """A firm that plays an SB3 model as its `predict` did in training: PPO, DQN, RecurrentPPO and so on.

    `make_policy(model)` calls this, so a model can also be passed wherever a policy can. A model with
    `EquivariantPolicy` becomes a compiled `TrainedFirm`, with a copy of its present weights. One whose
    observations or actions passed through a wrapper that changes them is refused.

    Args:
        model: A model trained on this market's observations.
        normalize: The `VecNormalize` that it was trained with, or False to say that it had none. By default
            the model's own, which a model loaded from a file no longer has.
        deterministic: False samples from an actor-critic's distribution, with the market's seed.
        every_round: Whether a recurrent model stepped in every round, as through PettingZoo, or only for its
            own customers. By default its observation space tells.
    """
    if not hasattr(model, "policy") or not hasattr(model.action_space, "n"):
        raise refusal("model", model, "an SB3 model with discrete actions")
    market = trained_market(model)
    normalize = training_normaliser(model, normalize, market)
    firm: BasePolicy
    if _is_plain_equivariant(model.policy) and normalize is None and deterministic:
        firm = TrainedFirm(model.policy.actor.export())
    else:
        firm = SB3Firm(model.policy, market, normalize, deterministic, every_round)
    firm.label = type(model).__name__
    return firm


def _is_plain_equivariant(network: Any) -> bool:
    """A user's subclass or features extractor computes something that the compiled pass does not."""
    return (
        type(network) is EquivariantPolicy
        and type(network.pi_features_extractor).__name__ == "FlattenExtractor"
    )


class SB3Firm(NetworkFirm):
    def __init__(
        self,
        network: Any,
        market: dict[str, Any],
        normalize: Any,
        deterministic: bool,
        every_round: bool | None,
    ) -> None:
        if not (deterministic or hasattr(network, "get_distribution")):
            raise refusal("deterministic", deterministic, "True for a model that is not an actor-critic")
        super().__init__(network, market, deterministic)
        self._normalize = normalize
        lstm: tuple[int, ...] = getattr(network, "lstm_hidden_state_shape", (0, 0, 0))
        self._layers, self._units = lstm[0], lstm[2]
        self.every_round = bool(self._layers) and (
            market["every_round"] if every_round is None else every_round
        )

    def made_of(self) -> list[Any]:
        network, scaling = self._network, self._normalize
        statistics = scaling and [
            scaling.obs_rms.mean,
            scaling.obs_rms.var,
            scaling.clip_obs,
            scaling.epsilon,
        ]
        layers = [type(module) for module in network.modules()]
        return [
            SB3Firm,
            layers,
            dict(network.state_dict()),
            statistics,
            self._deterministic,
            self.every_round,
        ]

    def memory_size(self, config: MarketConfig) -> int:
        return 2 * self._layers * self._units

    def act(self, firms: FirmsView) -> NDArray[np.int64]:
        import torch

        network, observations = self._network, self._observations(firms)
        if self._normalize is not None:
            observations = self._normalize.normalize_obs(observations)
        if self._deterministic and not self._layers:
            return network.predict(observations, deterministic=True)[0]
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
            else:
                distribution = network.get_distribution(inputs)
        return self._pick(firms, distribution.distribution.probs.cpu().numpy())
