"""The game in which each firm commits to a policy: who chooses what, and which line-ups must be played."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig

MAX_POLICIES, MAX_FIRMS, MAX_PROFILES = 100, 20, 10_000
#: A label for each firm, role by role. Within a role the order means nothing.
Profile = tuple[str, ...]


@dataclass(frozen=True)
class Role:
    """Firms that stand alike in the market and choose from the same policies."""

    name: str
    count: int
    labels: tuple[str, ...]
    seats: tuple[int, ...]  # all that stand alike, which another role may share


class PolicyGame:
    """Firms in one role are interchangeable, so a line-up is only how many of them play each policy.

    Args:
        alike: Whether a firm's rivals always play one and the same policy. That is all that a symmetric
            equilibrium depends on, and takes far fewer line-ups.

    Attributes:
        roles: Latest entrants first.
        rivals: For each role, every line-up of the other firms.
        profiles: The line-ups that may be equilibria.
    """

    def __init__(
        self,
        config: MarketConfig,
        labels: tuple[str, ...],
        rivals: tuple[str, ...] | None,
        alike: bool = False,
    ) -> None:
        self.roles, self.alike = roles_in(config, labels, rivals), alike
        self.role_of = [index for index, role in enumerate(self.roles) for _ in range(role.count)]
        self._starts = [self.role_of.index(index) for index in range(len(self.roles))]
        count = math.prod(math.comb(len(role.labels) + role.count - 1, role.count) for role in self.roles)
        if count > MAX_PROFILES and not alike:
            raise ValueError(
                f"{config.n_firms} firms with these policies make {count:,} line-ups; the limit is "
                f"{MAX_PROFILES:,}. Use fewer policies or firms."
            )
        self.profiles = self._lineups(None)
        self.rivals = [self._lineups(index) for index in range(len(self.roles))]

    def _lineups(self, without: int | None) -> list[Profile]:
        parts = []
        for index, role in enumerate(self.roles):
            count = role.count - (index == without)
            alike = dict.fromkeys((label,) * count for label in role.labels)
            parts.append(alike if self.alike else itertools.combinations_with_replacement(role.labels, count))
        return [sum(lineup, ()) for lineup in itertools.product(*parts)]

    def joined(self, role: int, label: str, rivals: Profile) -> Profile:
        return self.in_order((*rivals[: self._starts[role]], label, *rivals[self._starts[role] :]))

    def in_order(self, labels: Sequence[str], without: int | None = None) -> Profile:
        """A line-up with each role's labels as listed. `without` names a role that lacks one firm."""
        ordered, start = [], 0
        for index, role in enumerate(self.roles):
            end = start + role.count - (index == without)
            ordered += sorted(labels[start:end], key=role.labels.index)
            start = end
        return tuple(ordered)

    @functools.cached_property
    def choices(self) -> NDArray[np.int64]:
        """(profiles, firms, 2): each firm's policy, and its rivals' line-up, as indices within its role."""
        columns = [{lineup: index for index, lineup in enumerate(lineups)} for lineups in self.rivals]
        return np.array(
            [
                [
                    (
                        self.roles[role].labels.index(profile[firm]),
                        columns[role][profile[:firm] + profile[firm + 1 :]],
                    )
                    for firm, role in enumerate(self.role_of)
                ]
                for profile in self.profiles
            ]
        )

    def seatings(self, profile: Profile) -> list[Profile]:
        """The line-up seat by seat, turned so that each firm has each seat. Listing order has no effect."""
        groups: dict[tuple[int, ...], list[str]] = {}
        for role, label in zip(self.role_of, profile, strict=True):
            groups.setdefault(self.roles[role].seats, []).append(label)
        turns = []
        for turn in range(max(map(len, groups))):
            seated = {
                seats[(place + turn) % len(seats)]: label
                for seats, labels in groups.items()
                for place, label in enumerate(sorted(labels))
            }
            turns.append(tuple(seated[seat] for seat in sorted(seated)))
        return list(dict.fromkeys(turns))

    def is_even(self, profile: Profile) -> bool:
        """Whether the firms differ in nothing, so that each has an equal share."""
        return len(set(profile)) == 1 and len(self.roles[0].seats) == len(profile)

    def counts(
        self, lineups: Sequence[Profile], without: int | None
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """How often each line-up has each role's each policy, and in how many orders it can be drawn."""
        roles = list(self.role_of)
        if without is not None:
            roles.remove(without)
        columns = [(index, label) for index, role in enumerate(self.roles) for label in role.labels]
        tallies = [Counter(zip(roles, lineup, strict=True)) for lineup in lineups]
        orders = math.prod(map(math.factorial, Counter(roles).values()))
        ways = [orders / math.prod(map(math.factorial, tally.values())) for tally in tallies]
        return np.array([[tally[column] for column in columns] for tally in tallies]), np.array(ways)


def roles_in(
    config: MarketConfig, labels: tuple[str, ...], rivals: tuple[str, ...] | None = None
) -> list[Role]:
    entry = config.entry or (0,) * config.n_firms
    standing = [
        (-entry[seat], config.head_start > 0 and seat == config.incumbent) for seat in range(config.n_firms)
    ]
    groups = [tuple(s for s, own in enumerate(standing) if own == each) for each in sorted(set(standing))]
    if len(groups) > 1:
        names = ["entrant", *(f"entrant {n}" for n in range(2, len(groups))), "incumbent"]
        choices = [labels] + [rivals or labels] * (len(groups) - 1)
        return [Role(*each) for each in zip(names, map(len, groups), choices, groups, strict=True)]
    if rivals is None:
        return [Role("firm", config.n_firms, labels, groups[0])]
    if config.n_firms == 1:
        raise ValueError("rivals needs a market with at least two firms.")
    return [Role("firm", 1, labels, groups[0]), Role("rival", config.n_firms - 1, rivals, groups[0])]
