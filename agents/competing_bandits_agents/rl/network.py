"""The network that all the arms share, as a policy for SB3."""

from typing import Any

from competing_bandits_env.extras import needs_extra
from competing_bandits_env.native.vectors import WIDTH

with needs_extra("train"):
    import torch
    from stable_baselines3.common.policies import ActorCriticPolicy
    from torch import Tensor, nn

from competing_bandits_agents.rl.arm_network import Actor, MaxOverArms, stretched

_CRITIC_WIDTH = 64


class _Critic(nn.Module):
    """Pools the arms twice: the highest is what a firm can offer now, and the mean what it may yet find."""

    def __init__(self, n_arm_features: int, n_own_features: int) -> None:
        super().__init__()
        self.sense = nn.Linear(n_arm_features, WIDTH)
        self.judge = nn.Sequential(
            nn.Linear(2 * WIDTH + n_own_features, _CRITIC_WIDTH),
            nn.ReLU(inplace=True),
            nn.Linear(_CRITIC_WIDTH, _CRITIC_WIDTH),
            nn.ReLU(inplace=True),
        )

    def forward(self, arms: Tensor, own: Tensor) -> Tensor:
        sensed = self.sense(arms).relu_()
        return self.judge(torch.cat([MaxOverArms.apply(sensed), sensed.mean(0), own], 1))


class _ActorCritic(nn.Module):
    """Stands in SB3's `mlp_extractor`, and gives logits in place of the actor's latent features."""

    def __init__(self, actor: Actor, n_hidden: int) -> None:
        super().__init__()
        self.actor, self.critic = actor, _Critic(actor.n_senses, actor.n_own + n_hidden)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        arms, rest = self.actor.split(features)
        return self.actor.score(arms, rest).T, self.critic(arms, stretched(rest))

    def forward_actor(self, features: Tensor) -> Tensor:
        return self.actor(features)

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
        actor = Actor(self.features_dim - self.critic_features, int(self.action_space.n), market)  # type: ignore[attr-defined]
        network: Any = _ActorCritic(actor, self.critic_features)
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
