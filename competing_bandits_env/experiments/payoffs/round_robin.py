"""Playing a tournament's line-ups until what matters is decided."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from competing_bandits_env.checks import check_count, check_names, check_number, check_seed, is_list, refusal
from competing_bandits_env.experiments.equilibria import TOLERANCE
from competing_bandits_env.experiments.labels import distinct_labels, is_same_policy
from competing_bandits_env.experiments.payoffs.evidence import Evidence, Wanted
from competing_bandits_env.experiments.payoffs.game import MAX_FIRMS, MAX_POLICIES, PolicyGame, Profile
from competing_bandits_env.experiments.payoffs.table import Tournament
from competing_bandits_env.experiments.progress import progress_bar
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation import Archive, result_bytes
from competing_bandits_env.experiments.simulation.runner import slowness
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.policy import BasePolicy, PolicyLike, make_policy
from competing_bandits_env.policy.base import check_policy
from competing_bandits_env.policy.families import FAMILY_POINTS, Family, family_of
from competing_bandits_env.policy.registry import make_policies
from competing_bandits_env.scenarios import PAPER_RIVALS

FIRST_GAMES, MOST_GAMES = 1000, 128_000
_ROUNDS_AT_CAP = 3 * 10**8  # for one seating of compiled policies
_ARGUMENTS = (
    *("n_games", "max_games", "tolerance", "rivals", "simplest_first", "self_play", "details"),
    *("seed", "workers", "progress", "config"),
)


class TournamentInterrupted(KeyboardInterrupt):
    """Ctrl-C during `tournament`. `result` holds the games that had finished, and NaN for other line-ups."""

    def __init__(self, result: Tournament) -> None:
        super().__init__("Stopped. The line-ups that had finished are in this exception's .result")
        self.result = result


def tournament(
    policies: Sequence[PolicyLike],
    n_games: int | None = None,
    *,
    max_games: int | None = None,
    tolerance: float = TOLERANCE,
    rivals: Sequence[PolicyLike] | None = None,
    simplest_first: Sequence[str] | None = None,
    self_play: bool = True,
    details: bool = False,
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool = False,
    config: MarketConfig | None = None,
    **settings: Any,
) -> Tournament:
    """Play every line-up of policies on the same games and in every seating, and solve the game between them.

    Each line-up plays 1,000 games. Those that bear on an undecided equilibrium or dominant policy then double
    theirs, again and again. The chance that any verdict is wrong is under 5%.

    Args:
        policies: A firm's choices, in any form that `make_policy` accepts, or a family such as
            `"epsilon_greedy(epsilon=0..0.3)"`. Where firms start unequal, those of the last to enter.
        n_games: Play exactly this many games of each line-up, whatever stays undecided.
        max_games: The most games of one line-up. By default 128,000, or fewer if they are long or in Python.
        tolerance: The gain in market share that is too small to count.
        rivals: The other firms' choices, if they differ.
        simplest_first: All the labels, in the order in which a firm prefers policies that are tied. By
            default greedy, epsilon_greedy and thompson come first, and no other is preferred to another.
        self_play: False saves the games in which equal firms all play one policy. Their shares are equal in
            any case, but end of game and welfare are then NaN.
        details: Whether each result also keeps true means, pulls and rewards. See `simulate`.
        seed: Fixes every result. None draws a fresh seed, which the result records.
        workers: Cores to use; all by default.
        progress: Whether to show a progress bar.
        config: Settings to start from.
        **settings: Any of `MarketConfig`'s, such as `n_firms`.

    Raises:
        TournamentInterrupted: On Ctrl-C, with the games that had finished.
    """
    check_names("setting", settings, (*SETTINGS, *_ARGUMENTS))
    archive = Archive(resolve_config(config, settings), check_seed(seed), workers, details=details)
    plan = RoundRobin(archive, policies, n_games, max_games, tolerance, rivals, simplest_first, self_play)
    return plan.play(progress=progress)


def family_equilibria(
    family: str,
    n_games: int | None = None,
    *,
    points: int = FAMILY_POINTS,
    max_games: int | None = None,
    tolerance: float = TOLERANCE,
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool = False,
    config: MarketConfig | None = None,
    **settings: Any,
) -> Tournament:
    """A tournament over one option of one policy, in which a firm's rivals all use the same value.

    Its `pure_equilibria()` are the symmetric ones, with ties going to the lower value, and
    `plot_best_replies()` draws the best reply to each value.

    Args:
        family: A policy with a range for one option, such as `"epsilon_greedy(epsilon=0..0.3)"`.
        points: How many evenly spaced values to try. The other arguments are those of `tournament`.
    """
    check_names("setting", settings, (*SETTINGS, "points", *_ARGUMENTS[:3], *_ARGUMENTS[-4:]))
    if (found := family_of(family, check_count("points", points, 2, MAX_POLICIES))) is None:
        raise refusal("family", family, "a policy with a range, such as 'epsilon_greedy(epsilon=0..0.3)'")
    archive = Archive(resolve_config(config, settings), check_seed(seed), workers)
    plan = RoundRobin(archive, found.policies, n_games, max_games, tolerance, family=found, alike=True)
    return plan.play(progress=progress)


class RoundRobin:
    """A tournament whose arguments have been checked. `tournament` describes them."""

    def __init__(
        self,
        archive: Archive,
        policies: Any,
        n_games: int | None = None,
        max_games: int | None = None,
        tolerance: float = TOLERANCE,
        rivals: Any = None,
        simplest_first: Sequence[str] | None = None,
        self_play: bool = True,
        *,
        first_games: int = FIRST_GAMES,
        family: Family | None = None,
        alike: bool = False,
    ) -> None:
        self.archive, config = archive, archive.config
        check_count("In a tournament, n_firms", config.n_firms, 1, MAX_FIRMS)
        if family is None and (
            family := family_of(policies[0] if is_list(policies) and len(policies) == 1 else policies)
        ):
            policies = family.policies
        rows = _entrants("policies", policies, config)
        columns = [] if rivals is None else _entrants("rivals", rivals, config)
        self.policies = _by_label(rows, columns, config)
        self.game = PolicyGame(config, distinct_labels(rows), distinct_labels(columns) or None, alike)
        self.family, self.tolerance = family, check_number("tolerance", tolerance, 0, 1)
        if simplest_first is None and family and rivals is None:
            simplest_first = self.game.roles[0].labels
        self.complexity = _complexity(self.policies, simplest_first)
        self.first, self.cap = _game_counts(n_games, max_games, first_games, config, [*rows, *columns])
        cells = (
            self.game.joined(index, label, lineup)
            for index, role in enumerate(self.game.roles)
            for label in role.labels
            for lineup in self.game.rivals[index]
        )
        self._lineups = [cell for cell in dict.fromkeys(cells) if self_play or not self.game.is_even(cell)]
        self._results: dict[Profile, list[Result]] = {}
        limits.check_size(
            f"{self.first:,} games for each of {len(self._lineups):,} line-ups",
            self._bytes(dict.fromkeys(self._lineups, self.first)),
            "Use fewer games, policies or firms.",
        )

    def _bytes(self, games: dict[Profile, int]) -> int:
        each = result_bytes(self.archive.config, self.archive.details)
        return sum(each * count * len(self.game.seatings(profile)) for profile, count in games.items())

    @property
    def table(self) -> Tournament:
        n_looks = 1 + math.ceil(math.log2(self.cap / self.first))
        evidence = Evidence(self.game, dict(self._results), self.complexity, self.tolerance, n_looks)
        order = tuple(sorted(self.policies, key=lambda label: (self.complexity[label], label)))
        finished = len(self._results) == len(self._lineups)
        return Tournament(
            self.archive.config, self.archive.seed, self.first, order, finished, self.family, evidence
        )

    def results(self, profile: Profile, n_games: int) -> list[Result]:
        """A line-up's first games, in each of its seatings."""
        lineups = ([self.policies[label] for label in each] for each in self.game.seatings(profile))
        return [self.archive.result(firms, n_games) for firms in lineups]

    def play(
        self, wanted: Callable[[Evidence], Wanted] = Evidence.wanted, progress: bool = False
    ) -> Tournament:
        """Play every line-up, and then more games for as long as some comparisons are `wanted`."""
        games = dict.fromkeys(self._lineups, self.first)
        try:
            with progress_bar("Line-ups", 0, progress) as bar:
                while True:
                    bar.extend(len(games))
                    for profile, count in games.items():
                        self._results[profile] = self.results(profile, count)
                        bar.advance()
                    table = self.table
                    if self.first == self.cap or not (games := self._more_games(wanted(table.evidence))):
                        return table
        except KeyboardInterrupt:
            raise TournamentInterrupted(self.table) from None

    def _more_games(self, wanted: Wanted) -> dict[Profile, int]:
        played = {profile: results[0].n_games for profile, results in self._results.items()}
        games: dict[Profile, int] = {}
        for index, role in enumerate(self.game.roles):
            for *pair, column in np.argwhere(wanted[index]).tolist():
                both = (
                    self.game.joined(index, role.labels[one], self.game.rivals[index][column]) for one in pair
                )
                uneven = [profile for profile in both if not self.game.is_even(profile)]
                count = min(2 * min((played[profile] for profile in uneven), default=0), self.cap)
                games |= {p: max(count, games.get(p, 0)) for p in uneven if count > played[p]}
        return games if self._bytes(played | games) <= limits.MAX_BYTES else {}


def _entrants(name: str, policies: Any, config: MarketConfig) -> list[BasePolicy]:
    if is_list(policies):
        check_count(f"The number of {name}", len(policies), 1, MAX_POLICIES)
        policies = [each for policy in policies for each in getattr(family_of(policy), "policies", [policy])]
        check_count(f"The number of {name}", len(policies), 1, MAX_POLICIES)
    made = make_policies(name, policies)
    for policy in made:
        check_policy(policy, config)
    return made


def _by_label(
    rows: list[BasePolicy], columns: list[BasePolicy], config: MarketConfig
) -> dict[str, BasePolicy]:
    policies = {policy.label: policy for policy in rows}
    for rival in columns:
        if not is_same_policy(policies.setdefault(rival.label, rival), rival, config):
            distinct_labels([rival, policies[rival.label]])
    return policies


def _complexity(policies: dict[str, BasePolicy], given: Sequence[str] | None) -> dict[str, int]:
    if given is None:
        rank = {type(make_policy(name)): place for place, name in enumerate(PAPER_RIVALS)}
        return {label: rank.get(type(policy), len(rank)) for label, policy in policies.items()}
    if not is_list(given) or Counter(given) != Counter(list(policies)):
        raise refusal("simplest_first", given, f"these labels in some order: {', '.join(policies)}")
    return {label: place for place, label in enumerate(given)}


def _game_counts(
    n_games: int | None, max_games: int | None, first: int, config: MarketConfig, policies: list[BasePolicy]
) -> tuple[int, int]:
    """The games that every line-up plays, and the most that any does."""
    if n_games is not None:
        if max_games is not None:
            raise ValueError(
                "n_games fixes the number of games, so max_games would have no effect. Give one."
            )
        return (check_count("n_games", n_games, 2, limits.MAX_GAMES),) * 2
    if max_games is None:
        affordable = _ROUNDS_AT_CAP / (slowness(policies) * config.n_rounds * first)
        return first, min(first * 2 ** int(math.log2(max(affordable, 1))), max(MOST_GAMES, first))
    cap = check_count("max_games", max_games, 2, limits.MAX_GAMES)
    return min(first, cap), cap
