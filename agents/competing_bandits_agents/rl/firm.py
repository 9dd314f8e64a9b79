"""A trained firm: the weights of a learned index or of a network, and a record of where they came from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl import storage
from competing_bandits_agents.rl.forward import NetworkForm, check_known, in_present_layout
from competing_bandits_agents.rl.index import DOUBT, FEATURES, PREFIX, IndexForm
from competing_bandits_env.checks import check_choice, check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.steps import StepOptions
from competing_bandits_env.policy.base import CompiledPolicy

_KIND = "firm"
SHIPPED = Path(__file__).with_name("firms")


class TrainedFirm(CompiledPolicy):
    """Pulls the arm that its index or network scores highest. It plays any number of arms, without torch.

    Args:
        weights: Its arrays, by feature or layer.
        record: What is known of its training, such as `settings`, `rivals`, `seed` and `steps`.
        view: That of the environment in which a network learned: None or `"ranked"`.
        stride: That environment's stride.
        every_round: Whether that was a multi-agent environment, in which a firm with a stride chooses its arm
            at the start of each step, whoever has the customer.
    """

    def __init__(
        self,
        weights: Mapping[str, NDArray[Any]],
        record: Mapping[str, Any] | None = None,
        *,
        view: str | None = None,
        stride: float = 0.0,
        every_round: bool = False,
    ) -> None:
        view = None if view is None else check_choice("A trained firm's view", view, ["ranked"])
        self.step_options = StepOptions(view, check_number("stride", stride, 0, 1))
        self.every_round = bool(every_round and stride)  # without a stride, it would change no game
        self.weights = {name: np.array(array, np.float32) for name, array in weights.items()}
        self.record = dict(record or {})
        is_index = any(name.startswith(PREFIX) for name in weights)
        if is_index and self.options:
            raise ValueError(f"A learned index has no view and no stride; got {self.options}.")
        self.form = form = IndexForm(self.weights) if is_index else NetworkForm(self.weights)
        self.observation, self.observes = "public" if form.is_public else "private", form.observes
        self.skips_drift = not form.reads_drift
        shapes = {name: array.shape for name, array in self.weights.items()}
        if shapes != form.shapes:
            raise ValueError(f"A trained firm's weights must have the shapes {form.shapes}; got {shapes}.")
        if not all(np.isfinite(array).all() for array in self.weights.values()):
            raise ValueError("A trained firm's weights must be finite; some are NaN or infinite.")

    @property
    def layout(self) -> dict[str, Any]:
        """The features that it reads."""
        return self.form.layout

    @property
    def options(self) -> dict[str, Any]:
        """Those of `view`, `stride` and `every_round` that are not at their default."""
        options = self.step_options._asdict() | {"every_round": self.every_round}
        return {name: value for name, value in options.items() if value}

    def can_see(self, observation: str) -> bool:
        """Whether it can go on to learn from this kind of observation. An index can gain features."""
        return observation == self.observation or (
            observation == "public" and isinstance(self.form, IndexForm)
        )

    def made_of(self) -> list[Any]:
        return [TrainedFirm, sorted(self.weights.items()), *self.options.items()]

    def check_market(self, config: MarketConfig) -> None:
        self.form.check_market(self.label, config)

    def address(self) -> int:
        return self.form.address()

    def parameters(self, config: MarketConfig) -> NDArray[np.float64]:
        return self.form.parameters(self.weights, config)

    def memory_size(self, config: MarketConfig) -> int:
        return self.form.memory_size(config.n_arms)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, which `make_policy(path)` and the command line accept."""
        check_choice("The file's suffix", Path(path).suffix, [".safetensors"])
        storage.write(path, _KIND, self.weights, {**self.record, "layout": self.layout}, self.options)


def load_firm(path: str | os.PathLike[str]) -> TrainedFirm:
    """Read a firm that `train` or `TrainedFirm.save` wrote. It finds its features by their names."""
    weights, record = storage.read(path, _KIND)
    layout, options = record.pop("layout", None), record.pop(storage.OPTIONS, {})
    try:
        if "index" in layout:  # its weights have the features' names
            check_known("it", layout["index"], [*FEATURES, DOUBT])
        else:
            weights = in_present_layout(weights, layout)
        firm = TrainedFirm(weights, record, **options)
    except ValueError as error:
        raise ValueError(f"{path} cannot be played: {error}") from None
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not a firm saved by this package: {error!r}") from None
    file = Path(path).absolute()
    firm.label = file.parent.name if file.stem == _KIND else file.stem
    return firm


def _shipped(name: str) -> Any:
    def load() -> TrainedFirm:
        return load_firm(SHIPPED / f"{name}.safetensors")

    load.__name__ = name
    return load


ppo_heavy_tail = _shipped("ppo_heavy_tail")
ppo_uniform = _shipped("ppo_uniform")
ppo_needle_in_haystack = _shipped("ppo_needle_in_haystack")
generalist = _shipped("generalist")
drift_specialist = _shipped("drift_specialist")
