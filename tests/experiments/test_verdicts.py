"""Verdicts follow the data, so they must fail on data that contradicts the paper."""

import numpy as np
import pytest

from competing_bandits_env import make_policy, tournament
from competing_bandits_env.experiments.papers.duopoly import Duopoly
from competing_bandits_env.experiments.papers.findings import FINDINGS
from competing_bandits_env.experiments.papers.verdicts import Check, above, dominance, verdict, within

NOISE = np.tile([1.0, -1.0], 200)  # its mean is 0 +- 0.1


def test_outcomes_respect_sampling_error():
    assert [above(NOISE + shift) for shift in (0.2, 0.05, -0.2)] == [True, None, False]
    assert [within(NOISE + shift, 0.3) for shift in (0.1, -0.3, 0.5)] == [True, None, False]


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([True, True], "holds"),
        ([True, None], "undecided"),
        ([True, False, None], "holds in part"),
        ([False, None], "fails"),
    ],
)
def test_a_verdict_sums_up_its_checks(outcomes, expected):
    assert verdict(Check("", outcome, "") for outcome in outcomes) == expected


def test_dominance_needs_evidence():
    table = tournament(["oracle", "random"], 100, head_start=20, horizon=100)
    for incumbent in (False, True):
        assert [dominance(table, label, incumbent=incumbent)[0] for label in table.rows] == [True, False]
    table.share[:] = 0.5
    assert dominance(table, "oracle")[0] is None


def impostors(settings, **policies):
    """The paper's experiments, with other policies behind its labels and in another market."""
    duopoly = Duopoly(as_published=False, n_games=100, seed=0)
    duopoly._policies = {label: make_policy(name, label=label) for label, name in policies.items()}
    market = duopoly._market
    duopoly._market = lambda instance, **given: market(instance, **given | settings)
    return duopoly


@pytest.mark.parametrize(
    ("finding", "settings", "ts", "dg"),
    [
        (1, {}, "random", "oracle"),
        (2, {}, "oracle", "random"),
        (3, {"horizon": 100}, "oracle", "random"),
        (4, {"horizon": 100}, "random", "oracle"),
        (5, {"horizon": 100}, "oracle", "random"),
        (6, {"horizon": 100, "choice": "hardmax_random"}, "random", "random"),
        (7, {"horizon": 100}, "random", "random"),
        (8, {"horizon": 200, "warm_start": 100}, "random", "explore_then_commit"),
        (9, {"horizon": 100, "choice": "hardmax_random", "choice_epsilon": 1}, "random", "random"),
        (10, {}, "random", "oracle"),
        (11, {"horizon": 100}, "random", "oracle"),
    ],
)
def test_every_finding_can_fail(finding, settings, ts, dg):
    checks = FINDINGS[finding][1](impostors(settings, TS=ts, DEG="greedy", DG=dg))
    assert verdict(checks) in ("fails", "holds in part")
