"""Judging a claim from samples. An outcome is True, False, or None when sampling error leaves it open."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from competing_bandits_env.experiments.equilibria import beats, column_view
from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.experiments.papers.section import interval_text
from competing_bandits_env.experiments.payoffs.table import Tournament

Outcome = bool | None
WORDS = {True: "holds", False: "fails", None: "undecided"}


@dataclass(frozen=True)
class Check:
    """One testable part of a finding."""

    claim: str
    outcome: Outcome
    evidence: str


def verdict(checks: Iterable[Check]) -> str:
    outcomes = [check.outcome for check in checks]
    return "holds in part" if True in outcomes and False in outcomes else WORDS[all_of(outcomes)]


def all_of(outcomes: Iterable[Outcome]) -> Outcome:
    seen = set(outcomes)
    return False if False in seen else None if None in seen else True


def opposite(outcome: Outcome) -> Outcome:
    return None if outcome is None else not outcome


def above(samples: Any, level: float = 0.0) -> Outcome:
    """Whether the mean is above `level`, as far as its 95% interval can tell."""
    mean, half_width = mean_interval(samples)
    return None if abs(mean - level) <= half_width else bool(mean > level)


def within(samples: Any, margin: float) -> Outcome:
    """Whether the mean is within `margin` of zero."""
    return all_of([above(samples, -margin), above(-samples, -margin)])


def dominance(table: Tournament, label: str, *, incumbent: bool = False) -> tuple[Outcome, str]:
    """Whether a policy is weakly dominant, and its smallest lead over another.

    It fails if another policy beats it against some rival. It stays open if it beats none either.
    """
    share = column_view(table.share) if incumbent else table.share
    own, rivals = (table.columns, table.rows) if incumbent else (table.rows, table.columns)
    row, wins = own.index(label), beats(share)
    leads = {
        (other, rival): share[:, row, column] - share[:, index, column]
        for index, other in enumerate(own)
        for column, rival in enumerate(rivals)
        if other != label
    }
    other, rival = min(leads, key=lambda pair: leads[pair].mean())
    outcome = False if wins[:, row].any() else bool(wins[row].any()) or None
    return outcome, f"least lead {interval_text(leads[other, rival], '+.3f')}, over {other} against {rival}"
