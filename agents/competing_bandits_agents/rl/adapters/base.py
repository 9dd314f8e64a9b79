"""What all firms share that play a user's torch network."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.adapters.preprocessing import preprocess
from competing_bandits_agents.rl.forward import check_features
from competing_bandits_agents.rl.notes import Note, input_columns, layout_in, options_in
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.steps import StepOptions
from competing_bandits_env.policy import BatchPolicy, FirmsView


class NetworkFirm(BatchPolicy):
    """A recurrent one keeps its state in the firm's memory.

    Args:
        market: What the environment of its training noted on its spaces.
        normalize: What turns the market's observations into the network's inputs, or False.
    """

    probed = False
    keeps_memory = True

    def __init__(self, network: Any, market: Note, normalize: Any, deterministic: bool) -> None:
        self._network, self._market, self._deterministic = network, market, deterministic
        self._normalize = normalize
        self.observation = "public" if market["n_rivals"] else "private"
        self.step_options = StepOptions(market["view"], market["stride"])
        self.every_round = options_in(market)["every_round"]
        # By the size of the observation, since it may also play a market with drift that it does not read.
        layouts = [layout_in(market), layout_in(market)._replace(drift=market["view"] != "raw")]
        self._columns = {layout.size: input_columns(market, layout) for layout in layouts}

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

    def _options(self) -> list[Any]:
        """The end of `made_of`, which is empty for a network without a view or a stride."""
        return [self.step_options] * any(self.step_options)

    def _inputs(self, firms: FirmsView) -> NDArray[Any]:
        seen = firms.observation
        return preprocess(self._normalize, seen.take(self._columns[seen.shape[1]], axis=1))

    def _pick(self, firms: FirmsView, chances: NDArray[Any]) -> NDArray[np.int64]:
        if self._deterministic:
            return chances.argmax(axis=1)
        return (chances[:, :-1].cumsum(axis=1) <= firms.random()[:, None]).sum(axis=1)
