"""gymnax and JaxMARL environments. The compiled engine steps their states through a callback.

Names are imported on first use, because JaxMARL takes seconds to import, and prints as it does.
"""

import importlib
from typing import TYPE_CHECKING, Any

from competing_bandits_env.extras import needs_extra

if TYPE_CHECKING:
    from competing_bandits_env.envs.jax.gymnax import GymnaxMarket
    from competing_bandits_env.envs.jax.jaxmarl import JaxMARLMarket
    from competing_bandits_env.envs.jax.pure import MarketState

__all__ = ["GymnaxMarket", "JaxMARLMarket", "MarketState"]

_MODULES = {"GymnaxMarket": "gymnax", "JaxMARLMarket": "jaxmarl", "MarketState": "pure"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("jax"):
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
