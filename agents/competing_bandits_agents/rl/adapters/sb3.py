"""Making a firm of any Stable-Baselines3 model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl import notes
from competing_bandits_agents.rl.adapters import preprocessing
from competing_bandits_agents.rl.adapters.base import NetworkFirm
from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_agents.rl.network import EquivariantPolicy
from competing_bandits_agents.rl.notes import Note, observed_size
from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, FirmsView

_WITH_ENV = "from_sb3(model, env=...), with an environment like that of its training, wrapped or not."


def from_sb3(
    model: Any,
    *,
    env: Any = None,
    normalize: Any = None,
    deterministic: bool = True,
    every_round: bool | None = None,
) -> BasePolicy:
    """A firm that plays an SB3 model as its `predict` did in training: PPO, DQN, RecurrentPPO and so on.

    `make_policy(model)` calls this, so a model can also be passed wherever a policy can. The firm has the
    view and the stride of the training. A model with `EquivariantPolicy` becomes a compiled `TrainedFirm`,
    with a copy of its present weights.

    Args:
        model: A model trained on this market.
        env: An environment like that of its training. It is needed if the model's spaces do not tell, or if
            the model went on to learn with another view or stride.
        normalize: What the network saw: False for the market's own observations, the `VecNormalize` of its
            training, or a function from an array of shape (firms, features) to its inputs. It is needed for a
            model that was loaded from a file, or trained behind a wrapper that is not known to be harmless.
        deterministic: False samples from an actor-critic's distribution, with the market's seed.
        every_round: Whether a recurrent model stepped in every round, as through PettingZoo, or only for its
            own customers. By default its spaces tell.
    """
    if not hasattr(model, "policy") or not hasattr(model.action_space, "n"):
        raise refusal("model", model, "an SB3 model with discrete actions")
    normalize, market = _normaliser(model, normalize), _trained_market(model, env)
    if every_round is not None:
        market = market | {"every_round": bool(every_round)}
    _check_spaces(model, market, normalize)
    firm: BasePolicy
    if _is_plain_equivariant(model.policy, market) and normalize is False and deterministic:
        firm = TrainedFirm(model.policy.actor.export(), **notes.options_in(market))
    else:
        firm = SB3Firm(model.policy, market, normalize, deterministic)
    firm.label = type(model).__name__
    return firm


def _normaliser(model: Any, given: Any) -> Any:
    env = model.get_env()
    # A model keeps the very space of the environment that it was made with. A loaded one has a copy.
    made_there = env is not None and model.observation_space is env.observation_space
    if given is None and not made_there:
        raise ValueError(
            "This model was loaded from a file or given another environment, so nothing shows which wrappers "
            "it was trained behind. Pass it through from_sb3(model, normalize=...)."
            f" {preprocessing.HOW_TO_SAY}"
        )
    normalize = preprocessing.preprocessing(env, given)
    if model.num_timesteps:
        preprocessing.check_scaling(env if made_there else None, normalize)
        if made_there and preprocessing.is_scaler(normalize) and not preprocessing.scalers_in(env):
            raise ValueError("This model was trained on unscaled observations, so leave normalize out.")
    return normalize


def _trained_market(model: Any, env: Any) -> Note:
    """What a model reads is in its own note. It may have gone on to learn with other options."""
    own, present = notes.saved_note(model), notes.note_of(model.get_env())
    if env is not None:
        given = notes.required_note(env)
        return (own or given) | {name: given[name] for name in ("view", "stride", "every_round")}
    if own and present and notes.options_in(own) != notes.options_in(present):
        raise ValueError(
            f"This model was made with {notes.options_in(own)}, but its environment now has "
            f"{notes.options_in(present)}. Say which it learned with: {_WITH_ENV}"
        )
    if market := own or present:
        return market
    raise ValueError(
        "This model's spaces do not say which features, view and stride it was trained with: a wrapper made "
        f"both anew, or an earlier release saved it. Use {_WITH_ENV}"
    )


def _critic_features(model: Any) -> int:
    return getattr(model.policy, "critic_features", 0)


def _check_spaces(model: Any, market: Note, normalize: Any) -> None:
    actions, size = model.action_space, observed_size(market)
    if (actions.n, actions.start) != (market["n_arms"], 0):
        raise ValueError(
            f"This model's actions are {actions}, so a wrapper turned them into arms. Train without it, or "
            "write a @batched policy that does the same."
        )
    space = model.observation_space
    tried = preprocessing.checked_copy(normalize, size)
    *rest, last = preprocessing.preprocess(tried, np.full((1, size), 0.5, np.float32)).shape
    if (shape := (*rest[1:], last + _critic_features(model))) != space.shape:
        raise ValueError(
            f"This model observes {space}, but its firm would get inputs of shape {shape}. "
            "If a wrapper made the inputs from one observation, pass a function that does so as normalize=."
        )
    if normalize is False and ((space.low != 0).any() or (space.high != 1).any()):
        raise ValueError(
            f"This model observes {space}, so a wrapper rescaled the market's observations. Pass a function "
            "that does the same as normalize=."
        )


def _is_plain_equivariant(network: Any, market: Note) -> bool:
    """A user's subclass or features extractor computes something that the compiled pass does not."""
    return (
        type(network) is EquivariantPolicy
        and type(network.pi_features_extractor).__name__ == "FlattenExtractor"
        and market["features"] == notes.layout_in(market).names()
    )


class SB3Firm(NetworkFirm):
    def __init__(self, network: Any, market: Note, normalize: Any, deterministic: bool) -> None:
        if not (deterministic or hasattr(network, "get_distribution")):
            raise refusal("deterministic", deterministic, "True for a model that is not an actor-critic")
        super().__init__(network, market, normalize, deterministic)
        lstm: tuple[int, ...] = getattr(network, "lstm_hidden_state_shape", (0, 0, 0))
        self._layers, self._units = lstm[0], lstm[2]
        self.every_round |= bool(self._layers) and market["every_round"]

    def made_of(self) -> list[Any]:
        network = self._network
        statistics = preprocessing.made_of(self._normalize, observed_size(self._market))
        layers = [type(module) for module in network.modules()]
        return [
            SB3Firm,
            layers,
            dict(network.state_dict()),
            statistics,
            self._deterministic,
            self.every_round,
            *self._options(),
        ]

    def memory_size(self, config: MarketConfig) -> int:
        return 2 * self._layers * self._units

    def act(self, firms: FirmsView) -> NDArray[np.int64]:
        import torch

        network, observations = self._network, self._inputs(firms)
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
