"""Training firms, and playing them.

Names are imported on first use, because playing a trained firm must not need torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from competing_bandits_agents.rl.adapters.jax import from_jax
    from competing_bandits_agents.rl.adapters.sb3 import from_sb3
    from competing_bandits_agents.rl.adapters.torch import from_torch
    from competing_bandits_agents.rl.arm_network import ArmNetwork
    from competing_bandits_agents.rl.firm import TrainedFirm, load_firm
    from competing_bandits_agents.rl.network import EquivariantPolicy
    from competing_bandits_agents.rl.population import psro
    from competing_bandits_agents.rl.replies import exploitability
    from competing_bandits_agents.rl.self_play import SelfPlayVecEnv
    from competing_bandits_agents.rl.training import train
    from competing_bandits_env.envs.sb3 import MarketVecEnv, MultiAgentVecEnv

__all__ = [
    "ArmNetwork",
    "EquivariantPolicy",
    "MarketVecEnv",
    "MultiAgentVecEnv",
    "SelfPlayVecEnv",
    "TrainedFirm",
    "exploitability",
    "from_jax",
    "from_sb3",
    "from_torch",
    "load_firm",
    "psro",
    "train",
]

_MODULES = {
    "ArmNetwork": f"{__name__}.arm_network",
    "EquivariantPolicy": f"{__name__}.network",
    "MarketVecEnv": "competing_bandits_env.envs.sb3",
    "MultiAgentVecEnv": "competing_bandits_env.envs.sb3",
    "from_jax": f"{__name__}.adapters.jax",
    "from_torch": f"{__name__}.adapters.torch",
    "SelfPlayVecEnv": f"{__name__}.self_play",
    "TrainedFirm": f"{__name__}.firm",
    "from_sb3": f"{__name__}.adapters.sb3",
    "load_firm": f"{__name__}.firm",
    "exploitability": f"{__name__}.replies",
    "psro": f"{__name__}.population",
    "train": f"{__name__}.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
