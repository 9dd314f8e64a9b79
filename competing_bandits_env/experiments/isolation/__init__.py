"""Performance in isolation: each policy alone, with no rival to lose customers to."""

from competing_bandits_env.experiments.isolation.curves import Isolation, isolation

__all__ = ["Isolation", "isolation"]
