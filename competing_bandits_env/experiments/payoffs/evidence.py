"""What the games played so far establish, and which line-ups would settle the rest."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.equilibria import Comparisons, Floats, Known, error_rate
from competing_bandits_env.experiments.payoffs.game import PolicyGame, Profile
from competing_bandits_env.experiments.payoffs.mixes import MixedGame
from competing_bandits_env.experiments.result import Result

#: For each role, (policies, policies, rivals): the comparisons that need more games.
Wanted = list[NDArray[np.bool_]]


class Evidence:
    """A snapshot of a tournament.

    Args:
        results: Each line-up's games, in each of its seatings.
        complexity: Each label's rank when a firm breaks a tie.
        n_looks: How many numbers of games a comparison may be judged at.
    """

    def __init__(
        self,
        game: PolicyGame,
        results: Mapping[Profile, Sequence[Result]],
        complexity: Mapping[str, int],
        tolerance: float,
        n_looks: int,
    ) -> None:
        self.game, self.results, self.tolerance = game, results, tolerance
        self._complexity = [[complexity[label] for label in role.labels] for role in game.roles]
        sizes = [
            (len(role.labels), len(rivals)) for role, rivals in zip(game.roles, game.rivals, strict=True)
        ]
        self.error_rate = error_rate(sum(n * (n - 1) // 2 * columns for n, columns in sizes), n_looks)

    def shares(self, role: int, label: str, rivals: Profile) -> Any:
        """A firm's share in each game, over all seatings. One number if exact, and None if unplayed."""
        profile, seats = self.game.joined(role, label, rivals), self.game.roles[role].seats
        if self.game.is_even(profile):
            return 1 / len(profile)
        results = self.results.get(profile, ())
        own = [each.market_share[:, seat] for each in results for seat in seats if each.labels[seat] == label]
        return sum(own) / len(own) if own else None

    def _columns(self, role: int) -> Any:
        labels = self.game.roles[role].labels
        return ([self.shares(role, label, rivals) for label in labels] for rivals in self.game.rivals[role])

    @functools.cached_property
    def comparisons(self) -> list[Comparisons]:
        return [
            Comparisons.of(self._columns(r), self.error_rate, self.tolerance)
            for r in range(len(self.game.roles))
        ]

    @functools.cached_property
    def means(self) -> list[Floats]:
        return [
            np.array(
                [
                    [np.nan if cell is None else np.mean(cell) for cell in cells]
                    for cells in self._columns(role)
                ]
            ).T
            for role in range(len(self.game.roles))
        ]

    def best_replies(self, tie_break: bool) -> list[Known]:
        pairs = zip(self.comparisons, self._complexity, strict=True)
        return [own.best_replies(complexity if tie_break else None) for own, complexity in pairs]

    def equilibria(self, tie_break: bool) -> Known:
        """(profiles,)"""
        best, choices = self.best_replies(tie_break), self.game.choices
        firms = [best[role].at(tuple(choices[:, firm].T)) for firm, role in enumerate(self.game.role_of)]
        return functools.reduce(Known.both, firms)

    @functools.cached_property
    def mixed_game(self) -> MixedGame:
        if self.game.alike and len(self.game.role_of) > 2:
            raise ValueError("Mixes need every line-up, but here the rivals played alike. Use tournament().")
        if any(np.isnan(own).any() for own in self.means):
            raise ValueError("Mixes need every line-up, but some were not played.")
        return MixedGame(self.game, self.means)

    @functools.cached_property
    def mixes(self) -> list[Floats]:
        return self.mixed_game.equilibrium()

    @functools.cached_property
    def gains_over_mixes(self) -> list[Floats]:
        """For each role, the most that each policy could gain by leaving the mixed equilibrium."""
        parts = zip(self.comparisons, self.mixes, self.mixed_game.rival_chances(self.mixes), strict=True)
        return [np.einsum("qpc,p,c->q", own.gains.high, mix, chances) for own, mix, chances in parts]

    def _against(self, role: int, cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The comparisons that leave open whether these (policies, rivals) are best replies."""
        own = self.comparisons[role]
        return own.better.undecided & (cells & own.best_replies().undecided)

    def wanted_for_equilibria(self, tie_breaks: Sequence[bool] = (False, True)) -> Wanted:
        cells = [np.zeros(own.shape, bool) for own in self.means]
        for tie_break in tie_breaks:
            undecided, best = self.equilibria(tie_break).undecided, self.best_replies(tie_break)
            for firm, role in enumerate(self.game.role_of):
                ranks = np.array(self._complexity[role])
                for policy, rivals in self.game.choices[undecided, firm]:
                    if best[role].undecided[policy, rivals]:
                        cells[role][policy, rivals] = True
                        cells[role][:, rivals] |= tie_break & (ranks < ranks[policy])
        return [self._against(role, own) for role, own in enumerate(cells)]

    def wanted_for_dominance(self, only: tuple[int, str] | None = None) -> Wanted:
        """For weak dominance. `only` names one role's one policy."""
        wanted = []
        for role, own in enumerate(self.comparisons):
            asked = np.array([only in (None, (role, label)) for label in self.game.roles[role].labels])
            wanted.append(self._against(role, (asked & own.dominant().undecided)[:, None]))
        return wanted

    def wanted_for_mixes(self) -> Wanted:
        parts = zip(self.gains_over_mixes, self.mixes, self.mixed_game.rival_chances(self.mixes), strict=True)
        return [
            (gains > self.tolerance)[:, None, None]
            & np.outer(mix > 0, chances > 0)
            & ~np.eye(len(mix), dtype=bool)[..., None]
            for gains, mix, chances in parts
        ]

    def wanted(self) -> Wanted:
        """For all that a tournament reports. A mix matters only if there is no pure equilibrium."""
        parts = [self.wanted_for_equilibria()]
        if not self.game.alike:
            parts.append(self.wanted_for_dominance())
            if not self.equilibria(tie_break=False).possibly.any():
                parts.append(self.wanted_for_mixes())
        return [np.any(own, axis=0) for own in zip(*parts, strict=True)]
