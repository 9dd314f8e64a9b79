"""The experiments of Aridor, Liu, Slivkins and Wu (2019). Each game is played once, when first asked for."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from competing_bandits_env.experiments.equilibria import Floats
from competing_bandits_env.experiments.isolation import Isolation, isolation
from competing_bandits_env.experiments.payoffs import Tournament
from competing_bandits_env.experiments.payoffs.evidence import Evidence, Wanted
from competing_bandits_env.experiments.payoffs.round_robin import RoundRobin
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation import Archive
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import make_policy

LABELS = {"thompson": "TS", "epsilon_greedy": "DEG", "greedy": "DG"}
INSTANCES = {"heavy_tail": "Heavy tail", "uniform": "Uniform", "needle_in_haystack": "Needle in haystack"}
#: The instances that the paper finds to put exploration at a disadvantage.
DISADVANTAGED = ("heavy_tail", "uniform")
HEAD_START, LONG_HEAD_START = 200, 500  # that of the paper's main text, and its longest
WARM_STARTS = (20, 250, 500)
FIRM_COUNTS = (2, 3, 4, 6, 8, 10)
LONG_HORIZON = 5000
EVERY = 10
DOUBLINGS = 4
_FIXED_NEEDLE = (0.5,) * 5 + (0.7,) + (0.5,) * 4


class Duopoly:
    """The paper's experiments under one set of conventions.

    Args:
        as_published: True follows the authors' simulator, which sends greedy ties to the lowest arm and
            always hides the needle in arm 5. False uses our unbiased defaults.
        n_games: The games that every experiment starts with.
        doublings: How often an undecided one doubles them.
    """

    def __init__(
        self,
        as_published: bool,
        n_games: int,
        seed: int,
        workers: int | None = None,
        doublings: int = DOUBLINGS,
    ) -> None:
        self.name = "Paper's conventions" if as_published else "Unbiased defaults"
        self.n_games, self._as_published, self._seed, self._workers = n_games, as_published, seed, workers
        self.doublings = doublings
        ties = "first" if as_published else "random"
        self.policies = {label: make_policy(name, label=label, ties=ties) for name, label in LABELS.items()}
        self._archive = functools.cache(lambda config, every: Archive(config, seed, workers, every))
        self.isolation = functools.cache(self._play_alone)

    def looks(self, more: int = 0) -> list[int]:
        """The numbers of games to judge a claim at. A close call that is cheap to play gets `more`."""
        return [self.n_games * 2**doubling for doubling in range(self.doublings + more + 1)]

    def market(self, instance: str, **settings: Any) -> MarketConfig:
        fixed = self._as_published and instance == "needle_in_haystack"
        return MarketConfig(instance=_FIXED_NEEDLE if fixed else instance, **settings)

    def games(
        self,
        labels: Sequence[str],
        instance: str,
        n_games: int | None = None,
        every: int = 0,
        **settings: Any,
    ) -> Result:
        """These firms in this seating. With a head start, the first is the incumbent."""
        archive = self._archive(self.market(instance, n_firms=len(labels), **settings), every)
        return archive.result([self.policies[label] for label in labels], n_games or self.n_games)

    def share(self, label: str, rival: str, instance: str, n_games: int, **settings: Any) -> Floats:
        """(games,) A firm's share in a market without a head start, over both seatings."""
        if label == rival:
            return np.full(n_games, 0.5)
        seatings = enumerate([(label, rival), (rival, label)])
        return np.mean(
            [self.games(firms, instance, n_games, **settings).market_share[:, i] for i, firms in seatings], 0
        )

    def tournament(
        self, instance: str, wanted: Callable[[Evidence], Wanted], more: int = 0, **settings: Any
    ) -> Tournament:
        """TS, DEG and DG against each other, until the `wanted` comparisons are decided or the cap is met."""
        plan = RoundRobin(
            self._archive(self.market(instance, **settings), 0),
            list(self.policies.values()),
            max_games=self.looks(more)[-1],
            simplest_first=list(self.policies)[::-1],
            self_play=False,
            first_games=self.n_games,
        )
        return plan.play(wanted)

    def _play_alone(self, instance: str, n_arms: int = 10) -> Isolation:
        config = self.market(instance, n_arms=n_arms, warm_start=0, horizon=LONG_HORIZON)
        policies = list(self.policies.values())
        return isolation(
            policies, self.n_games, every=EVERY, seed=self._seed, workers=self._workers, config=config
        )

    def equilibria(self, instance: str, head_start: int = 0) -> tuple[list[tuple[str, ...]], bool]:
        """The equilibria under the tie-break, and True; or if none is shown, the candidates and False."""
        wanted = functools.partial(Evidence.wanted_for_equilibria, tie_breaks=[True])
        table = self.tournament(instance, wanted, more=3, head_start=head_start)
        return (found, True) if (found := table.pure_equilibria()) else (table.undecided_equilibria(), False)

    def market_structures(
        self, instance: str, n_games: int | None = None, every: int = 0
    ) -> Mapping[str, Result]:
        """Each market structure with the policies that the paper's Findings 3 to 5 give it."""
        duopolist, entrant = ("DG", "DG") if instance in DISADVANTAGED else ("TS", "DEG")
        games = functools.partial(self.games, instance=instance, n_games=n_games, every=every)
        return {
            "Monopoly": games(["DG"]),
            "Duopoly": games([duopolist] * 2),
            "Temporary monopoly": games(["TS", entrant], head_start=HEAD_START),
        }
