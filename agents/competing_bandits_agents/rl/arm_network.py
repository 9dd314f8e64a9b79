"""One small network that all the arms share, in plain torch. forward.py is its compiled twin."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from competing_bandits_agents.rl.notes import note_of, observed_size
from competing_bandits_env.checks import refusal
from competing_bandits_env.extras import needs_install
from competing_bandits_env.market.observation import N_ARM_FEATURES, N_DRIFT_FEATURES, N_OWN_FEATURES
from competing_bandits_env.native.vectors import WIDTH

with needs_install("pip install torch"):
    import torch
    from torch import Tensor, nn

# Features in [0, 1] are centred and stretched, so that small gaps between arms are learned early.
# `Actor.export` folds this into the weights.
_CENTRE, _STRETCH = 0.5, 4.0


def stretched(features: Tensor) -> Tensor:
    return (features - _CENTRE) * _STRETCH


class MaxOverArms(torch.autograd.Function):
    """`amax` over the first axis. Its own gradient, made of boolean masks, takes several times as long."""

    generate_vmap_rule = True

    @staticmethod
    def forward(values: Tensor) -> Tensor:
        return values.amax(0)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Tensor], highest: Tensor) -> None:
        context.save_for_backward(*inputs, highest)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        values, highest = context.saved_tensors
        winners = (values - highest).sign_().add_(1)
        return winners * (gradient / winners.sum(0))


class Actor(nn.Module):
    """The layers, for observations of `n_features`. Any that are not an arm's count as the firm's own."""

    def __init__(self, n_features: int, n_arms: int, market: dict[str, Any]) -> None:
        super().__init__()
        if market.get("view") == "raw":
            raise ValueError(
                "This network scores each arm from its features, and view='raw' shows none. Leave view out, "
                "or use a recurrent policy."
            )
        self.n_arms, self._drift = n_arms, market.get("drift", False)
        self.n_senses = N_ARM_FEATURES + N_DRIFT_FEATURES * self._drift
        self.n_own = n_features - n_arms * self.n_senses
        if self.n_own < N_OWN_FEATURES:
            raise ValueError(f"{n_features} features are too few for an observation of {n_arms} arms.")
        self.sense, self.embed = nn.Linear(self.n_senses, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.pool, self.ask = nn.Linear(WIDTH + self.n_own, WIDTH), nn.Linear(WIDTH, WIDTH)
        nn.init.normal_(self.ask.weight, std=0.01)
        nn.init.zeros_(self.ask.bias)
        # A feature that training never switches on, such as the head start's, then has no effect at all.
        nn.init.zeros_(self.pool.weight[:, WIDTH:])

    def split(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The arms' features as (arms, batch, features), which reduces fastest, and then the rest."""
        arms, rest = features.tensor_split([self.n_arms * N_ARM_FEATURES], 1)
        arms = arms.unflatten(1, (self.n_arms, N_ARM_FEATURES))
        if self._drift:
            ends = [N_OWN_FEATURES, N_OWN_FEATURES + self.n_arms * N_DRIFT_FEATURES]
            own, recent, others = rest.tensor_split(ends, 1)
            arms = torch.cat([arms, recent.unflatten(1, (self.n_arms, N_DRIFT_FEATURES))], 2)
            rest = torch.cat([own, others], 1)
        return stretched(arms.transpose(0, 1).contiguous()), rest

    def score(self, arms: Tensor, rest: Tensor) -> Tensor:
        """The scores as (arms, batch), from what `split` returns."""
        embeddings = self.embed(self.sense(arms).relu_()).relu_()
        summary = torch.cat([MaxOverArms.apply(embeddings), rest[:, : self.n_own] * _STRETCH], 1)
        return (embeddings * self.ask(self.pool(summary).relu_())).sum(2)

    def forward(self, observations: Tensor) -> Tensor:
        scores = self.score(*self.split(observations.reshape(-1, observations.shape[-1])))
        return scores.T.reshape(*observations.shape[:-1], self.n_arms)

    def export(self) -> dict[str, NDArray[np.float32]]:
        """Weights for a `TrainedFirm`, which reads observations as they are."""
        weights = {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
        weights["sense.weight"] *= _STRETCH
        weights["sense.bias"] -= _CENTRE * weights["sense.weight"].sum(axis=1)
        weights["pool.weight"][:, WIDTH:] *= _STRETCH
        return weights


class ArmNetwork(Actor):
    """A torch module that scores each arm with shared weights: from (..., features) to (..., arms).

    Reordering the arms reorders the scores, so what it learns about one arm holds for all. Use the scores as
    logits or as Q-values, and their mean as a state's value. `from_torch` makes of it a compiled firm, which
    can be saved and plays any number of arms.

    Args:
        env: Any of our environments, wrapped or not, or the observation space of one firm in it.
    """

    def __init__(self, env: Any) -> None:
        market = getattr(env, "market", None) if isinstance(env, spaces.Space) else note_of(env)
        if market is None:
            raise refusal("env", env, "one of our environments, or the observation space of one firm in it")
        self._n_features = observed_size(market)
        super().__init__(self._n_features, market["n_arms"], market)

    def forward(self, observations: Tensor) -> Tensor:
        if observations.shape[-1] != self._n_features:
            wanted = f"(..., {self._n_features}), as its environment gives them"
            raise refusal("The shape of the observations", tuple(observations.shape), wanted)
        return super().forward(observations)
