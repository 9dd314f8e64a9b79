"""A trained firm: the weights of an equivariant network, and a record of where they came from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl import forward, storage
from competing_bandits_env.checks import check_choice
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import (
    ARM_FEATURES,
    DRIFT_FEATURES,
    N_OWN_FEATURES,
    OWN_FEATURES,
)
from competing_bandits_env.policy.base import CompiledPolicy

_KIND = "firm"
_SHIPPED = Path(__file__).with_name("firms")


def check_features(label: str, n_rivals_seen: int, reads_drift: bool, config: MarketConfig) -> None:
    """Refuse a market that lacks a feature which a firm reads."""
    if n_rivals_seen not in (0, config.n_firms - 1):
        raise ValueError(
            f"Firm {label!r} was trained on public observations with n_firms={n_rivals_seen + 1}, "
            f"but this market has n_firms={config.n_firms}."
        )
    if reads_drift and not config.drift:
        raise ValueError(
            f"Firm {label!r} reads {', '.join(DRIFT_FEATURES)}, which only a market with drift has."
        )


class TrainedFirm(CompiledPolicy):
    """Pulls the arm that its network scores highest. It plays any number of arms, and needs no torch.

    Attributes:
        weights: The network's arrays, by layer.
        record: What is known of its training, such as `settings`, `rivals`, `seed` and `steps`.
    """

    def __init__(self, weights: Mapping[str, NDArray[Any]], record: Mapping[str, Any] | None = None) -> None:
        self.weights = {name: np.array(array, np.float32) for name, array in weights.items()}
        self.record = dict(record or {})
        n_own = self.weights.get("pool.weight", np.zeros(0)).size // forward.WIDTH - forward.WIDTH
        self._n_rivals_seen = max(n_own - N_OWN_FEATURES, 0)
        self._reads_drift = self.weights.get("sense.weight", np.zeros(0)).size > forward.WIDTH * len(
            ARM_FEATURES
        )
        self.observation = "public" if self._n_rivals_seen else "private"
        shapes = {name: array.shape for name, array in self.weights.items()}
        expected = forward.weight_shapes(N_OWN_FEATURES + self._n_rivals_seen, self._reads_drift)
        if shapes != expected:
            raise ValueError(f"A trained firm's weights must have the shapes {expected}; got {shapes}.")
        if not all(np.isfinite(array).all() for array in self.weights.values()):
            raise ValueError("A trained firm's weights must be finite; some are NaN or infinite.")

    @property
    def layout(self) -> dict[str, Any]:
        """The observation that the network reads."""
        return {
            "arm": [*ARM_FEATURES, *(DRIFT_FEATURES if self._reads_drift else ())],
            "own": list(OWN_FEATURES),
            "rival_reputations": self._n_rivals_seen,
        }

    def made_of(self) -> list[Any]:
        return [TrainedFirm, sorted(self.weights.items())]

    def check_market(self, config: MarketConfig) -> None:
        check_features(self.label, self._n_rivals_seen, self._reads_drift, config)

    def address(self) -> int:
        return (forward.choose_with_drift if self._reads_drift else forward.choose).address

    def parameters(self, config: MarketConfig) -> NDArray[np.float64]:
        return forward.pack(self.weights)

    def memory_size(self, config: MarketConfig) -> int:
        return forward.memory_size(config.n_arms)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, which `make_policy(path)` and the command line accept."""
        check_choice("The file's suffix", Path(path).suffix, [".safetensors"])
        storage.write(path, _KIND, self.weights, {**self.record, "layout": self.layout})


def load_firm(path: str | os.PathLike[str]) -> TrainedFirm:
    """Read a firm that `train` or `TrainedFirm.save` wrote."""
    weights, record = storage.read(path, _KIND)
    layout = record.pop("layout", None)
    firm = TrainedFirm(weights, record)
    if layout != firm.layout:
        raise ValueError(f"{path} reads the observation layout {layout}, but the market gives {firm.layout}.")
    file = Path(path).absolute()
    firm.label = file.parent.name if file.stem == _KIND else file.stem
    return firm


def ppo_heavy_tail() -> TrainedFirm:
    return load_firm(_SHIPPED / "ppo_heavy_tail.safetensors")


def ppo_uniform() -> TrainedFirm:
    return load_firm(_SHIPPED / "ppo_uniform.safetensors")


def ppo_needle_in_haystack() -> TrainedFirm:
    return load_firm(_SHIPPED / "ppo_needle_in_haystack.safetensors")
