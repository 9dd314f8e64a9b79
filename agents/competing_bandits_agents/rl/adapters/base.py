"""What all firms share that play a user's torch network."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.adapters.preprocessing import preprocess
from competing_bandits_agents.rl.adapters.wrappers import market_in
from competing_bandits_agents.rl.forward import check_features
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import Layout, without_unread_features
from competing_bandits_env.market.steps import StepOptions
from competing_bandits_env.policy import BatchPolicy, FirmsView


def observed_size(market: dict[str, Any]) -> int:
    return Layout(market["n_arms"], market["n_rivals"], market["drift"], market.get("view")).size


def noted_market(env: Any) -> dict[str, Any] | None:
    """What the market within a wrapped environment notes on its observation space."""
    markets = market_in(env)
    return None if markets is None else markets._make_spaces()[0].market


class NetworkFirm(BatchPolicy):
    """A recurrent one keeps its state in the firm's memory.

    Args:
        market: What the environment of its training noted on its observation space.
        normalize: What turns the market's observations into the network's inputs, or False.
    """

    probed = False
    keeps_memory = True

    def __init__(self, network: Any, market: dict[str, Any], normalize: Any, deterministic: bool) -> None:
        self._network, self._market, self._deterministic = network, market, deterministic
        self._normalize = normalize
        self.observation = "public" if market["n_rivals"] else "private"
        self.step_options = StepOptions(market.get("view"), market.get("stride", 0.0))
        # In a multi-agent environment it chose an arm at the start of each step, whoever had the customer.
        self.every_round = bool(self.step_options.stride) and market["every_round"]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """It holds no state of a game, and torch cannot copy a network that has just run."""
        return copy.copy(self)

    def check_market(self, config: MarketConfig) -> None:
        if config.n_arms != self._market["n_arms"]:
            raise ValueError(
                f"Firm {self.label!r} was trained with n_arms={self._market['n_arms']}, but this market has "
                f"n_arms={config.n_arms}. A model with EquivariantPolicy plays any number."
            )
        check_features(self.label, self._market["n_rivals"], self._market["drift"], config)

    def _inputs(self, firms: FirmsView) -> NDArray[Any]:
        return preprocess(self._normalize, without_unread_features(firms.observation, self._market))

    def _pick(self, firms: FirmsView, chances: NDArray[Any]) -> NDArray[np.int64]:
        if self._deterministic:
            return chances.argmax(axis=1)
        return (chances[:, :-1].cumsum(axis=1) <= firms.random()[:, None]).sum(axis=1)
