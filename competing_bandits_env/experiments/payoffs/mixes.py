"""Firms that draw their policies at random, each role from a mix of its own."""

import itertools
from collections.abc import Sequence

import numpy as np

from competing_bandits_env.experiments.equilibria import Floats, mixed_equilibrium
from competing_bandits_env.experiments.payoffs.game import PolicyGame
from competing_bandits_env.extras import needs_extra

_STARTS = 20
_SOLVED = 1e-7  # the most that a firm may gain at a solution


class MixedGame:
    """`means` has, for each role, the mean share of each policy against each line-up of rivals."""

    def __init__(self, game: PolicyGame, means: Sequence[Floats]) -> None:
        self.game, self.means = game, means
        self.sizes = [len(role.labels) for role in game.roles]
        self._counts = [game.counts(lineups, role) for role, lineups in enumerate(game.rivals)]

    def rival_chances(self, mixes: Sequence[Floats]) -> list[Floats]:
        """For each role, the chance of meeting each line-up of rivals."""
        chances = np.concatenate(mixes)
        return [ways * (chances**counts).prod(axis=1) for counts, ways in self._counts]

    def profile_chances(self, mixes: Sequence[Floats]) -> Floats:
        counts, ways = self.game.counts(self.game.profiles, None)
        return ways * (np.concatenate(mixes) ** counts).prod(axis=1)

    def payoffs(self, mixes: Sequence[Floats]) -> list[Floats]:
        return [own @ chances for own, chances in zip(self.means, self.rival_chances(mixes), strict=True)]

    def equilibrium(self) -> list[Floats]:
        """Solved in alphabetical order, so that the policies' listing cannot pick among solutions."""
        orders = [np.argsort(role.labels) for role in self.game.roles]
        if len(self.game.role_of) == 2:
            solved = mixed_equilibrium(self.means[0][np.ix_(orders[0], orders[-1])])[: len(orders)]
            return [mix[np.argsort(order)] for mix, order in zip(solved, orders, strict=True)]

        def mixes(weights: Floats) -> list[Floats]:
            parts = np.split(np.maximum(weights, 0), np.cumsum(self.sizes)[:-1])
            return [
                part[np.argsort(order)] / max(part.sum(), 1e-300)
                for part, order in zip(parts, orders, strict=True)
            ]

        def residuals(weights: Floats) -> Floats:
            """All zero just where each policy is unused or earns the most (Fischer and Burmeister)."""
            current = mixes(weights)
            shortfalls = np.concatenate(
                [
                    (own @ mix - own)[order]
                    for own, mix, order in zip(self.payoffs(current), current, orders, strict=True)
                ]
            )
            totals = [part.sum() - 1 for part in np.split(weights, np.cumsum(self.sizes)[:-1])]
            return np.concatenate([weights + shortfalls - np.hypot(weights, shortfalls), totals])

        with needs_extra("studies"):
            from scipy.optimize import least_squares

        rng = np.random.default_rng(0)
        pure = (np.concatenate(each) for each in itertools.product(*map(np.eye, self.sizes)))
        starts = (
            np.concatenate([rng.dirichlet(np.ones(size)) for size in self.sizes]) for _ in range(_STARTS)
        )
        best, least = [], np.inf
        for weights in itertools.chain(
            pure, (least_squares(residuals, x, xtol=1e-14, gtol=1e-14).x for x in starts)
        ):
            found = mixes(weights * (weights > 1e-9))
            gain = max(own.max() - own @ mix for own, mix in zip(self.payoffs(found), found, strict=True))
            if gain < least:
                best, least = found, gain
            if least < _SOLVED:
                break
        return best
