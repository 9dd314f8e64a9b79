"""The experiments of Aridor, Liu, Slivkins and Wu (2019). Each is played once, when first asked for."""

import functools
from typing import Any

from competing_bandits_env.experiments.isolation import Isolation, isolation
from competing_bandits_env.experiments.payoffs.round_robin import tournament
from competing_bandits_env.experiments.payoffs.table import Tournament
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import make_policy

LABELS = {"thompson": "TS", "epsilon_greedy": "DEG", "greedy": "DG"}
INSTANCES = {"heavy_tail": "Heavy tail", "uniform": "Uniform", "needle_in_haystack": "Needle in haystack"}
#: The instances that the paper finds to put exploration at a disadvantage.
DISADVANTAGED = ("heavy_tail", "uniform")
HEAD_START = 200  # that of the paper's main text
HEAD_STARTS = (50, 200, 300, 500)
WARM_STARTS = (20, 250, 500)
FIRM_COUNTS = (2, 3, 4, 6, 8, 10)
LONG_HORIZON = 5000
_EVERY = 10
_FIXED_NEEDLE = (0.5,) * 5 + (0.7,) + (0.5,) * 4


class Duopoly:
    """The paper's experiments under one set of conventions.

    Args:
        as_published: True follows the authors' simulator, which sends greedy ties to the lowest arm and
            always hides the needle in arm 5. False uses our unbiased defaults.
    """

    def __init__(self, as_published: bool, n_games: int, seed: int, workers: int | None = None) -> None:
        self.name = "Paper's conventions" if as_published else "Unbiased defaults"
        self._as_published = as_published
        self._run: dict[str, Any] = {"n_games": n_games, "seed": seed, "workers": workers}
        ties = "first" if as_published else "random"
        self._policies = {label: make_policy(name, label=label, ties=ties) for name, label in LABELS.items()}
        self._tournament = functools.cache(self._play_tournament)
        self._isolation = functools.cache(self._play_alone)
        self._lineup = functools.cache(self._play_lineup)

    def tournament(self, instance: str, **settings: Any) -> Tournament:
        """TS, DEG and DG against each other. With a head start, the rows are the entrant's."""
        return self._tournament(self._market(instance, **settings))

    def isolation(self, instance: str, n_arms: int = 10) -> Isolation:
        return self._isolation(self._market(instance, n_arms=n_arms, warm_start=0, horizon=LONG_HORIZON))

    def equilibrium(self, instance: str, head_start: int = 0) -> tuple[str, str]:
        """The simplest pure equilibrium, or failing one the likeliest pair of the mixed equilibrium."""
        table = self.tournament(instance, head_start=head_start)
        if pure := table.pure_equilibria():
            return min(pure, key=lambda pair: sum(map(table.simplest_first.index, pair)))
        row, column = (max(mix, key=mix.__getitem__) for mix in table.mixed_equilibrium())
        return row, column

    def market_structures(self, instance: str) -> dict[str, Result]:
        """Each market structure with its firms in equilibrium. A monopolist has no reason to leave DG."""
        entrant, incumbent = self.equilibrium(instance, HEAD_START)
        market = self._market(instance)
        return {
            "Monopoly": self._lineup(("DG",), market, _EVERY),
            "Duopoly": self._lineup(self.equilibrium(instance), market, _EVERY),
            "Temporary monopoly": self._lineup(
                (incumbent, entrant), market.replace(head_start=HEAD_START), _EVERY
            ),
            "Benchmark monopoly": self._lineup(("TS",), market, _EVERY),
        }

    def greedy_crowds(self, instance: str) -> dict[int, Result]:
        """Markets in which every firm plays DG, by the number of firms."""
        return {count: self._lineup(("DG",) * count, self._market(instance), 0) for count in FIRM_COUNTS}

    def _market(self, instance: str, **settings: Any) -> MarketConfig:
        fixed = self._as_published and instance == "needle_in_haystack"
        return MarketConfig(instance=_FIXED_NEEDLE if fixed else instance, **settings)

    def _play_tournament(self, config: MarketConfig) -> Tournament:
        return tournament(list(self._policies.values()), self_play=False, config=config, **self._run)

    def _play_alone(self, config: MarketConfig) -> Isolation:
        return isolation(list(self._policies.values()), every=_EVERY, config=config, **self._run)

    def _play_lineup(self, labels: tuple[str, ...], config: MarketConfig, every: int) -> Result:
        firms = [self._policies[label] for label in labels]
        return simulate(firms, trajectories=every, config=config, **self._run)
