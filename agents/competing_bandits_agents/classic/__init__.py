"""The classic bandit algorithms, one short file for each family. A class with `names` is found by those."""

import importlib
import pkgutil

from competing_bandits_env.policy import BasePolicy

POLICIES: dict[str, type[BasePolicy]] = {
    name: kind
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for kind in vars(importlib.import_module(module.name)).values()
    if isinstance(kind, type) and issubclass(kind, BasePolicy)
    for name in vars(kind).get("names", ())
}
