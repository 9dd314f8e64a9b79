"""The numbers that define a training run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from competing_bandits_env.checks import MAX_SEED, check_count, check_names, check_number
from competing_bandits_env.market.limits import MAX_GAMES

FIRM_FILE, CHECKPOINT_FILE, CURVE_FILE = "firm.safetensors", "checkpoint.safetensors", "learning_curve.png"

#: `Coach` describes `patience` and the two stages. In each stage the learning rate falls linearly to zero.
DEFAULT_PPO = {
    "n_envs": 512,
    "n_steps": 64,
    "n_epochs": 1,
    "batch_size": 2048,
    "clip_range": 0.2,
    "vf_coef": 1.0,
    "patience": 40,
    "bandit_fraction": 0.5,
    "bandit_learning_rate": 3e-3,
    "bandit_gamma": 0.96,
    "bandit_gae_lambda": 0.5,
    "bandit_ent_coef": 0.04,
    "market_learning_rate": 5e-4,
    "market_gamma": 0.999,
    "market_gae_lambda": 0.8,
    # Late in a game no arm changes who wins, so a larger bonus would erase what the first stage taught.
    "market_ent_coef": 0.001,
}
_COUNTS = {
    "n_envs": 2,
    "n_steps": 1,
    "n_epochs": 1,
    "batch_size": 2,
    "patience": 1,
}  # with their least values
_FRACTIONS = ("gamma", "gae_lambda", "fraction")


class Stage(NamedTuple):
    competing: bool
    start: int
    end: int
    learning_rate: float
    gamma: float
    gae_lambda: float
    ent_coef: float


@dataclass
class Recipe:
    """`train` documents the fields."""

    steps: int = 6 * 2**20
    seed: int = 0
    eval_every: int = 2**20
    eval_games: int = 2000
    self_play: bool = False
    observation: str = "private"
    ppo: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.steps = check_count("steps", self.steps, 1, 10**12)
        self.seed = check_count("seed", self.seed, 0, MAX_SEED)
        self.eval_every = check_count("eval_every", self.eval_every, 1, 10**12)
        self.eval_games = check_count("eval_games", self.eval_games, 2, MAX_GAMES)
        check_names("ppo setting", self.ppo, DEFAULT_PPO)
        self.ppo = {
            name: _check_hyperparameter(name, value) for name, value in {**DEFAULT_PPO, **self.ppo}.items()
        }

    def stage(self, step: int) -> Stage:
        """The stage that a step is in, with its hyperparameters."""
        switch = round(self.ppo["bandit_fraction"] * self.steps)
        name, start, end = ("bandit", 0, switch) if step < switch else ("market", switch, self.steps)
        return Stage(name == "market", start, end, *(self.ppo[f"{name}_{key}"] for key in Stage._fields[3:]))

    def describe(self, settings: Mapping[str, Any], rivals: list[str]) -> dict[str, Any]:
        """All that decides the run's outcome, as it reads back from JSON."""
        record = {**asdict(self), "settings": settings, "rivals": rivals}
        return json.loads(
            json.dumps(record, default=lambda instance: getattr(instance, "__qualname__", "callable"))
        )


def _check_hyperparameter(name: str, value: Any) -> float:
    if name in _COUNTS:
        return check_count(name, value, _COUNTS[name], 2**16)
    return check_number(name, value, 0, 1 if name.endswith(_FRACTIONS) else 100)
