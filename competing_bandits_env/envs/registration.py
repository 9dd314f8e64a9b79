"""The ids under which Gymnasium and PettingZoo find the environments."""

from typing import Any

import gymnasium
import pettingzoo

from competing_bandits_env.scenarios import ALL_SCENARIOS


def _register_gymnasium(name: str, **settings: Any) -> None:
    gymnasium.register(
        name,
        entry_point="competing_bandits_env.envs.single:MarketEnv",
        vector_entry_point="competing_bandits_env.envs.vector:VectorMarketEnv",
        kwargs=settings,
        # The environment makes these checks itself, and the wrappers would slow every step.
        order_enforce=False,
        disable_env_checker=True,
    )


def register_environments() -> None:
    _register_gymnasium("CompetingBandits-v0")
    for scenario in ALL_SCENARIOS.values():
        _register_gymnasium(scenario.id, scenario=scenario.name)
    if hasattr(pettingzoo, "register"):  # older releases have no registry
        module = "competing_bandits_env.competing_bandits_v0"
        for form, maker in (("parallel", "parallel_env"), ("aec", "env")):
            pettingzoo.register(form, "competing_bandits-v0", f"{module}:{maker}")
