"""Train `generalist` or `drift_specialist` into the package: python scripts/shipped_firms.py NAME"""

import sys
import tempfile
from typing import Any

from competing_bandits_agents.rl import TrainedFirm, index, train
from competing_bandits_agents.rl.firm import SHIPPED
from competing_bandits_agents.rl.search import Search
from competing_bandits_env import MarketConfig
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.policy.pools import make_pool
from competing_bandits_env.scenarios import DRIFT, DRIFT_RIVAL, SCENARIOS, Scenario

GENERALIST_STEPS = 9_000_000
TUNED_FOR_DRIFT = [DRIFT_RIVAL, "discounted_index(decay=0.9)"]
# Beside the paper's suite, so that it also learns what to do when means drift, data is shared or firms are
# many.
OTHER_MARKETS = [
    Scenario("", "discounted_index", DRIFT),
    Scenario("", "bayes_index", {"data_sharing": 0.5, "horizon": 500}),
    Scenario("", "greedy", {"n_firms": 4, "n_arms": 5, "window": 30, "horizon": 500}),
]


def searched(markets: list[Scenario], start: TrainedFirm, steps: int, **options: Any) -> TrainedFirm:
    matchups = [Matchup(MarketConfig(**market.settings), make_pool(market.rival)) for market in markets]
    search = Search(matchups, start, steps, seed=0, **options)
    search.learn_until(steps, lambda done: None)
    stage = {
        "steps": steps,
        "markets": [{"rival": each.rival, "settings": each.settings} for each in markets],
    }
    return TrainedFirm(
        search.firm().weights, {"method": "search", "stages": [*start.record.get("stages", []), stage]}
    )


def for_drift(firm: TrainedFirm) -> TrainedFirm:
    """Two sets of weights act only under drift, so they can move boldly at no cost elsewhere."""
    markets = [
        Scenario("", DRIFT_RIVAL, DRIFT),
        Scenario("", "discounted_index", {"drift": 0.001, "horizon": 500}),
    ]
    return searched(markets, firm, 500_000, coarse=True, only=["index.drift", "index.doubt"])


def generalist() -> TrainedFirm:
    start = TrainedFirm(index.imitation(1.5, (1, 1), 1, "private"))
    return for_drift(searched([*SCENARIOS, *OTHER_MARKETS], start, GENERALIST_STEPS))


def drift_specialist() -> TrainedFirm:
    with tempfile.TemporaryDirectory() as folder:
        return train(folder, TUNED_FOR_DRIFT, observation="public", steps=3_000_000, **DRIFT)


if __name__ == "__main__":
    name = sys.argv[1]
    {"generalist": generalist, "drift_specialist": drift_specialist}[name]().save(
        SHIPPED / f"{name}.safetensors"
    )
