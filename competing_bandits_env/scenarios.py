"""The benchmark's markets. Each is also a Gymnasium id. Any change here needs a new `SUITE_VERSION`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

SUITE_VERSION = 1


class Scenario(NamedTuple):
    """A market in which the firm under test is `firm_0`."""

    name: str
    rival: str
    settings: Mapping[str, Any]

    @property
    def id(self) -> str:
        return f"CompetingBandits-{self.name}-v0"


_INSTANCES = {"HeavyTail": "heavy_tail", "Uniform": "uniform", "Needle": "needle_in_haystack"}
_RIVALS = {"DG": "greedy", "DEG": "epsilon_greedy", "TS": "thompson"}
#: The duopoly paper's three algorithms, simplest first.
PAPER_RIVALS = tuple(_RIVALS.values())

SCENARIOS = (
    *(
        Scenario(f"{instance_name}-{rival_name}", rival, {"instance": instance})
        for instance_name, instance in _INSTANCES.items()
        for rival_name, rival in _RIVALS.items()
    ),
    # With a head start, the rival plays its side of the paper's equilibrium.
    Scenario("Incumbent", "greedy", {"head_start": 200, "incumbent": 0}),
    Scenario("Entrant", "thompson", {"head_start": 200, "incumbent": 1}),
    Scenario("HMR", "thompson", {"choice": "hardmax_random", "choice_epsilon": 0.1}),
    Scenario("Externality", "greedy", {"externality": 1.0}),
)
