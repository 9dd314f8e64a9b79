"""A permutation-equivariant policy for SB3: one small network shared by all arms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.observation import N_ARM_FEATURES, N_DRIFT_FEATURES, N_OWN_FEATURES
from competing_bandits_env.native.vectors import WIDTH

with needs_extra("train"):
    import torch
    from stable_baselines3.common.policies import ActorCriticPolicy
    from torch import Tensor, nn

# Features in [0, 1] are centred and stretched, so that small gaps between arms are learned early.
# `Actor.export` folds this into the weights.
_CENTRE, _STRETCH = 0.5, 4.0
_CRITIC_WIDTH = 64


class _MaxOverArms(torch.autograd.Function):
    """`amax` over the first axis. Its own gradient, made of boolean masks, takes several times as long."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        highest = values.amax(0)
        context.save_for_backward(values, highest)
        return highest

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        values, highest = context.saved_tensors
        winners = (values - highest).sign_().add_(1)
        return winners.mul_(gradient / winners.sum(0))


class Actor(nn.Module):
    """The network that forward.py compiles."""

    def __init__(self, n_arm_features: int, n_own_features: int) -> None:
        super().__init__()
        self.sense, self.embed = nn.Linear(n_arm_features, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.pool, self.ask = nn.Linear(WIDTH + n_own_features, WIDTH), nn.Linear(WIDTH, WIDTH)
        nn.init.normal_(self.ask.weight, std=0.01)
        nn.init.zeros_(self.ask.bias)
        # A feature that training never switches on, such as the head start's, then has no effect at all.
        nn.init.zeros_(self.pool.weight[:, WIDTH:])

    def forward(self, arms: Tensor, own: Tensor) -> Tensor:
        """`arms` is (arms, batch, features), and the logits (arms, batch): the first axis reduces fastest."""
        embeddings = self.embed(self.sense(arms).relu_()).relu_()
        query = self.ask(self.pool(torch.cat([_MaxOverArms.apply(embeddings), own * _STRETCH], 1)).relu_())
        return (embeddings * query).sum(2)

    def export(self) -> dict[str, NDArray[np.float32]]:
        """Weights for a `TrainedFirm`, which reads observations as they are."""
        weights = {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
        weights["sense.weight"] *= _STRETCH
        weights["sense.bias"] -= _CENTRE * weights["sense.weight"].sum(axis=1)
        weights["pool.weight"][:, WIDTH:] *= _STRETCH
        return weights


class _Critic(nn.Module):
    """Averages over the arms twice: evenly, and by the actor's chances, because its next arm matters most."""

    def __init__(self, n_arm_features: int, n_own_features: int) -> None:
        super().__init__()
        self.sense = nn.Linear(n_arm_features, WIDTH)
        self.judge = nn.Sequential(
            nn.Linear(2 * WIDTH + n_own_features, _CRITIC_WIDTH),
            nn.ReLU(inplace=True),
            nn.Linear(_CRITIC_WIDTH, _CRITIC_WIDTH),
            nn.ReLU(inplace=True),
        )

    def forward(self, arms: Tensor, own: Tensor, logits: Tensor) -> Tensor:
        favourite = self.sense((logits.detach().softmax(0).unsqueeze(2) * arms).sum(0)).relu_()
        return self.judge(torch.cat([favourite, self.sense(arms).relu_().mean(0), own], 1))


class _ActorCritic(nn.Module):
    """Stands in SB3's `mlp_extractor`, and gives logits in place of the actor's latent features."""

    def __init__(self, n_features: int, n_arms: int, n_hidden: int, drift: bool) -> None:
        super().__init__()
        n_senses = N_ARM_FEATURES + N_DRIFT_FEATURES * drift
        self._n_arms, self._drift, self._n_own = n_arms, drift, n_features - n_arms * n_senses - n_hidden
        if self._n_own < N_OWN_FEATURES:
            raise ValueError(f"{n_features} features are too few for an observation of {n_arms} arms.")
        self.actor, self.critic = Actor(n_senses, self._n_own), _Critic(n_senses, self._n_own + n_hidden)

    def _split(self, features: Tensor) -> tuple[Tensor, Tensor]:
        n_arms = self._n_arms
        arms, rest = (
            features[:, : n_arms * N_ARM_FEATURES].unflatten(1, (n_arms, -1)),
            features[:, n_arms * N_ARM_FEATURES :],
        )
        if self._drift:
            own, recent, others = rest.tensor_split(
                [N_OWN_FEATURES, N_OWN_FEATURES + n_arms * N_DRIFT_FEATURES], 1
            )
            arms, rest = torch.cat([arms, recent.unflatten(1, (n_arms, -1))], 2), torch.cat([own, others], 1)
        return (arms.transpose(0, 1).contiguous() - _CENTRE) * _STRETCH, rest

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        arms, rest = self._split(features)
        logits = self.actor(arms, rest[:, : self._n_own])
        return logits.T, self.critic(arms, (rest - _CENTRE) * _STRETCH, logits)

    def forward_actor(self, features: Tensor) -> Tensor:
        arms, rest = self._split(features)
        return self.actor(arms, rest[:, : self._n_own]).T

    def forward_critic(self, features: Tensor) -> Tensor:
        return self(features)[1]


class EquivariantPolicy(ActorCriticPolicy):
    """For PPO or A2C: `PPO(EquivariantPolicy, env)`.

    Reordering the arms reorders its logits and leaves its value unchanged. No weight depends on the number
    of arms, so `from_sb3` makes of it a firm that plays any number.

    Args:
        critic_features: How many features follow the observation for the critic's eyes only.
    """

    def __init__(self, *args: Any, critic_features: int = 0, **kwargs: Any) -> None:
        self.critic_features = critic_features
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        market = getattr(self.observation_space, "market", None) or getattr(self.action_space, "market", {})
        if market.get("view") == "raw":
            raise ValueError(
                "EquivariantPolicy scores each arm from its features, and view='raw' shows none. Leave view "
                "out, or use a recurrent policy."
            )
        drift = market.get("drift", False)
        network: Any = _ActorCritic(self.features_dim, int(self.action_space.n), self.critic_features, drift)  # type: ignore[attr-defined]
        self.mlp_extractor, self.action_net, self.value_net = (
            network,
            nn.Identity(),
            nn.Linear(_CRITIC_WIDTH, 1),
        )
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"critic_features": self.critic_features}

    @property
    def actor(self) -> Actor:
        return self.mlp_extractor.actor  # type: ignore[return-value]
