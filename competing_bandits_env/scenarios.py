"""Named markets. Each is also a Gymnasium id. A change to a suite's scenarios needs a new version of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from competing_bandits_env.checks import check_choice
from competing_bandits_env.market.config import MarketConfig

SUITE_VERSION = 1


class Scenario(NamedTuple):
    """A market in which the firm under test is `firm_0`, and every other firm plays `rival`.

    `Scenario("FiveArms", "ucb", {"n_arms": 5})` is one of your own, for `benchmark(scenarios=...)`.

    Attributes:
        rival: Anything that `make_policy` accepts.
        settings: Any of `MarketConfig`'s.
    """

    name: str
    rival: Any
    settings: Mapping[str, Any] = {}
    observation: str = "private"

    @property
    def id(self) -> str:
        return f"CompetingBandits-{self.name}-v0"

    @property
    def rivals(self) -> list[Any]:
        return [self.rival] * (MarketConfig(**self.settings).n_firms - 1)

    @property
    def hides_rivals(self) -> bool:
        # The strategy suite has public scenarios, and what sets its other one apart is that it is not.
        return self in STRATEGY_SCENARIOS and self.observation != "public"

    def arguments(self, all_learn: bool, given: Mapping[str, Any]) -> dict[str, Any]:
        """An environment's keywords for this scenario, under those that were `given`."""
        if given.get("config") is not None:
            raise ValueError("scenario and config both give the settings to start from. Keep one.")
        config = MarketConfig(**self.settings)
        counted = {name: given[name] for name in given.keys() & {"n_firms", "entry"}}
        rivals = given.get("rivals")
        if rivals is None and not all_learn:
            rivals = [self.rival] * (config.replace(**counted).n_firms - 1)
        return {"observation": self.observation, **given, "config": config, "rivals": rivals}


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

#: Steps on the way to the paper's length, which is that of HeavyTail-DG.
LADDER = (
    Scenario("Tiny", "greedy", {"n_arms": 3, "warm_start": 5, "horizon": 10}),
    Scenario("Short", "greedy", {"horizon": 30}),
    Scenario("Medium", "greedy", {"horizon": 200}),
)
#: Means that drift, and a short memory, keep the lead changing hands. The rival is the classic tuned for
#: that.
DRIFT: dict[str, Any] = {"drift": 0.005, "window": 20, "horizon": 500}
DRIFT_RIVAL = "discounted_index(prior=(0.15, 0.15))"
STRATEGY_SCENARIOS = (
    Scenario("Drift", DRIFT_RIVAL, DRIFT),
    Scenario("Drift-Public", DRIFT_RIVAL, DRIFT, "public"),
    Scenario("Drift-SharedData", DRIFT_RIVAL, DRIFT | {"data_sharing": 0.5}, "public"),
    Scenario("Drift-LateRival", DRIFT_RIVAL, DRIFT | {"entry": (0, 100)}, "public"),
    Scenario("Drift-Loyalty", DRIFT_RIVAL, DRIFT | {"loyalty": 0.1}, "public"),
    Scenario("Drift-ThreeFirms", DRIFT_RIVAL, DRIFT | {"n_firms": 3, "loyalty": 0.1}, "public"),
)
SUITES = {"paper": SCENARIOS, "strategy": STRATEGY_SCENARIOS}
ALL_SCENARIOS = {scenario.name: scenario for scenario in (*LADDER, *SCENARIOS, *STRATEGY_SCENARIOS)}


def find_scenario(name: str) -> Scenario:
    return ALL_SCENARIOS[check_choice("scenario", name, ALL_SCENARIOS)]
