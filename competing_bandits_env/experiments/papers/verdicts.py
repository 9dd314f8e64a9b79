"""Judging a claim by the tournament's own rule, with more games for as long as it is undecided."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from competing_bandits_env.experiments.equilibria import Known, above, error_rate
from competing_bandits_env.experiments.intervals import Interval, Span, interval
from competing_bandits_env.experiments.payoffs import Tournament


@dataclass(frozen=True)
class Check:
    """One testable part of a finding."""

    claim: str
    known: Known
    evidence: str

    @property
    def outcome(self) -> str:
        return "holds" if self.known.surely else "undecided" if self.known.possibly else "fails"


def verdict(checks: Iterable[Check]) -> str:
    """Each verdict claims only what its checks show, so more games can refine it but not reverse it."""
    outcomes = {check.outcome for check in checks}
    if "fails" not in outcomes:
        return "undecided" if "undecided" in outcomes else "holds"
    return "holds in part" if "holds" in outcomes else "fails in part" if "undecided" in outcomes else "fails"


def all_above(
    claim: str,
    margins: Callable[[int, int], Any],
    names: list[str],
    span: Span,
    looks: list[int],
    style: str = "+.3f",
) -> Check:
    """The claim that some means all lie above zero.

    Args:
        margins: From a part's index and a number of games, its value in each of those games.
        names: What each part is. The evidence gives the one that is closest, or that fails.
        looks: The numbers of games to judge it at.
    """
    rate, parts = error_rate(len(names), len(looks)), dict[int, tuple[Interval, int]]()
    undecided = list(range(len(names)))
    for count in looks:
        parts |= {part: (interval(margins(part, count), span, rate), count) for part in undecided}
        known = {part: above(estimate, 0) for part, (estimate, _) in parts.items()}
        whole = functools.reduce(Known.both, known.values())
        undecided = [part for part in undecided if known[part].undecided]
        if not whole.undecided:
            break
    worst = min(parts, key=lambda part: parts[part][0].low if whole.possibly else parts[part][0].high)
    estimate, played = parts[worst]
    evidence = f"{names[worst]}: {estimate.text(style, '±')} in {played:,} games"
    return Check(claim, whole, evidence + games_needed(estimate, played) * bool(whole.undecided))


def games_needed(estimate: Interval, played: int) -> str:
    """How many games would bring the interval clear of zero, if the mean stayed where it is."""
    reach = estimate.mean - estimate.low if estimate.mean > 0 else estimate.high - estimate.mean
    needed = played * (reach / max(abs(estimate.mean), 1e-9)) ** 2
    return f". It would take about {round(needed, 1 - int(math.log10(max(needed, 1)))):,.0f}"


def negated(claim: str, check: Check) -> Check:
    return Check(claim, check.known.opposite(), check.evidence)


def dominance(claim: str, table: Tournament, label: str, role: int) -> Check:
    """The claim that a policy is weakly dominant. The evidence is its closest comparison."""
    game, own = table.evidence.game, table.evidence.comparisons[role]
    labels = game.roles[role].labels
    index, others = labels.index(label), [at for at, other in enumerate(labels) if other != label]
    known = own.dominant().at(index)
    closeness = (own.gains.low if known.possibly else own.gains.high)[index, others]
    place, column = np.unravel_index(closeness.argmin(), closeness.shape)
    other, rivals = labels[others[place]], game.rivals[role][column]
    lead = Interval(*(part[index, others[place], column] for part in own.gains))
    evidence = f"it leads {other} by {lead.text('+.3f', '±')} against {', '.join(rivals)}"
    if known.undecided:
        played = max(np.size(table.evidence.shares(role, each, rivals)) for each in (label, other))
        evidence += games_needed(Interval(*(end + own.tolerance for end in lead)), played)
    return Check(claim, known, evidence)
