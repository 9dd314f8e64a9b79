"""The numbers that define a training run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from competing_bandits_env.checks import MAX_SEED, check_choice, check_count, check_names, check_number
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.experiments.storage.tables import setting_text
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.limits import MAX_GAMES
from competing_bandits_env.market.observation import OBSERVATIONS

FIRM_FILE, CHECKPOINT_FILE = "firm.safetensors", "checkpoint.safetensors"
DEFAULT_STEPS = {"search": 2_000_000, "ppo": 6 * 2**20}
REPLY_STEPS = 600_000  # in population training, where each reply starts from the last

#: SB3's names, and the environment's `stride`. The learning rate falls linearly to zero.
DEFAULT_PPO = {
    "n_envs": 256,
    "n_steps": 64,
    "n_epochs": 1,
    "batch_size": 2048,
    "learning_rate": 3e-3,
    "gamma": 1.0,
    "gae_lambda": 0.8,
    "clip_range": 0.2,
    "ent_coef": 0.01,
    "vf_coef": 1.0,
    "stride": 0.25,
}
_COUNTS = {"n_envs": 2, "n_steps": 1, "n_epochs": 1, "batch_size": 2}  # with their least
_FRACTIONS = ("gamma", "gae_lambda", "stride")


@dataclass
class Recipe:
    """`train` documents the fields."""

    method: str
    steps: int
    seed: int
    eval_every: int
    eval_games: int
    self_play: bool
    observation: str
    seat: int
    ppo: Mapping[str, Any]

    @property
    def tuning_steps(self) -> float:
        """For finding the best classic."""
        return min(self.steps / 8, DEFAULT_STEPS["search"] / 8)

    def _fields(self) -> dict[str, Any]:
        unused = ("method", "seat") if self.method == "ppo" else ("ppo",)
        return {name: value for name, value in asdict(self).items() if name not in unused}

    def identity(self, **given: int | None) -> dict[str, Any]:
        """What must not change in a folder. A search may be extended, which moves the defaults of `given`."""
        free = {"steps": None, **{name: value and getattr(self, name) for name, value in given.items()}}
        return self._fields() | {"method": self.method} | (free if self.method == "search" else {})

    def describe(self, config: MarketConfig, rivals: list[str]) -> dict[str, Any]:
        """The record of a run, as it reads back from JSON."""
        settings = {
            name: setting_text(value) if callable(value) else value
            for name, value in config.to_dict().items()
        }
        return json.loads(json.dumps({**self._fields(), "settings": settings, "rivals": rivals}))


def make_recipe(
    matchup: Matchup,
    method: str,
    steps: int | None,
    seed: int,
    eval_every: int | None,
    eval_games: int | None,
    self_play: bool,
    observation: str,
    ppo: Mapping[str, Any],
) -> Recipe:
    """Check `train`'s arguments, and fill in the defaults."""
    is_ppo = check_choice("method", method, DEFAULT_STEPS) == "ppo"
    if ppo and not is_ppo:
        raise ValueError(f"The ppo settings have no effect with method={method!r}. Leave out one of the two.")
    check_names("ppo setting", ppo, DEFAULT_PPO)
    steps = check_count("steps", DEFAULT_STEPS[method] if steps is None else steps, 1, 10**12)
    if eval_every is None:
        eval_every = 2**20 if is_ppo else -(-steps // 6)
    if eval_games is None:
        eval_games = 2000 if is_ppo else round(min(max(min(steps / 20, 5000) / matchup.cost(), 250), 5000))
    return Recipe(
        method,
        steps,
        check_count("seed", seed, 0, MAX_SEED),
        check_count("eval_every", eval_every, 1, 10**12),
        check_count("eval_games", eval_games, 2, MAX_GAMES // 4),
        self_play,
        check_choice("observation", observation, OBSERVATIONS),
        matchup.seat,
        {name: _check_hyperparameter(name, value) for name, value in {**DEFAULT_PPO, **ppo}.items()},
    )


def _check_hyperparameter(name: str, value: Any) -> float:
    if name in _COUNTS:
        return check_count(name, value, _COUNTS[name], 2**16)
    return check_number(name, value, 0, 1 if name in _FRACTIONS else 100)
