"""The findings follow the data: each holds on data built to agree with it, and fails on the opposite."""

from types import SimpleNamespace

import numpy as np
import pytest

from competing_bandits_env.experiments.equilibria import Known
from competing_bandits_env.experiments.papers.duopoly import Duopoly
from competing_bandits_env.experiments.papers.findings import checks_of
from competing_bandits_env.experiments.papers.verdicts import Check, all_above, verdict

KNOWN = {"+": Known(True, True), "?": Known(False, True), "-": Known(False, False)}


def judged(*shifts, looks=(400,)):
    """Parts with these means and a standard deviation of 1."""

    def margins(part, n_games):
        return np.tile([1.0, -1.0], n_games // 2) + shifts[part]

    return all_above("", margins, list(map(str, shifts)), (-2, 2), list(looks))


def test_a_check_allows_for_its_comparisons_and_looks():
    assert [judged(shift).outcome for shift in (0.11, 0.09, -0.09, -0.11)] == [
        "holds",
        *["undecided"] * 2,
        "fails",
    ]
    assert judged(0.11, 1).outcome == judged(0.11, looks=[200, 400]).outcome == "undecided"
    assert "in 1,600 games" in judged(0.08, looks=[400, 800, 1600, 3200]).evidence
    needed = int(judged(0.01).evidence.rpartition(" ")[2].replace(",", ""))
    assert needed == pytest.approx((1.96 / 0.01) ** 2, rel=0.15)


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ("++", "holds"),
        ("+?", "undecided"),
        ("+-?", "holds in part"),
        ("-?", "fails in part"),
        ("--", "fails"),
    ],
)
def test_a_verdict_claims_only_what_its_checks_show(outcomes, expected):
    assert verdict(Check("", KNOWN[outcome], "") for outcome in outcomes) == expected


class World:
    """Stands in for one market's games. With `sign` 1 all is as the paper says, and with -1 the reverse."""

    details, seed = False, 0

    def __init__(self, config, every, sign):
        self.config, self._every, self._sign = config, every, sign

    def result(self, firms, n_games):
        config, sign, labels = self.config, self._sign, tuple(firm.label for firm in firms)
        ranks = np.array([("DG", "DEG", "TS").index(label) - 1 for label in labels])
        is_needle, is_noisy = config.instance == "needle_in_haystack", config.choice != "hardmax"
        explores_well = is_needle or (is_noisy and config.horizon > 2000)
        strength = 0.05 * sign * ranks * (1 if explores_well else -1)
        if config.head_start:
            strength[0] = 0.05 * sign * ranks[0] * (config.incumbent_keeps == "both") + 0.25 * sign
            gap = {1: (0.03, -0.03), -1: (-0.06, 0.06)}[sign][config.incumbent_keeps != "data"]
            strength[0] += gap * (config.incumbent_keeps != "both") * (ranks[0] == 1 or sign < 0)
        swing = np.tile([1, -1], n_games // 2) * (0.01 if is_noisy == (sign > 0) else 0.1)
        share = (0.5 + strength[0] - strength[-1] + swing).clip(0, 1)
        # Alone, exploring pays in the end, and at first only on the needle.
        rounds = np.arange(1, config.n_rounds // (self._every or 10**9) + 1) * self._every
        reputation = 0.5 + 0.1 * sign * ranks[0] * np.where((rounds > 500) | is_needle, 1, -1)
        regret = 200 - 100 * sign * bool(config.head_start) + (len(firms) - 1) * (1 if sign > 0 else -110)
        regret = 400 if config.head_start and sign < 0 else regret
        return SimpleNamespace(
            n_games=n_games,
            labels=labels,
            market_share=np.stack([share, 1 - share], 1),
            end_of_game=np.full(n_games, 1000 - 500 * sign),
            regret=np.full(n_games, max(regret, 20 - len(firms)), float),
            regret_before=0,
            trajectories=SimpleNamespace(
                reputation=np.broadcast_to(reputation[:, None], (n_games, len(rounds), 1))
            ),
        )


@pytest.mark.parametrize("finding", range(1, 12))
@pytest.mark.parametrize(("sign", "expected"), [(1, "holds"), (-1, "fails")])
def test_every_check_follows_the_sign_of_its_data(finding, sign, expected):
    duopoly = Duopoly(as_published=False, n_games=4000, seed=0)
    duopoly._archive = lambda config, every: World(config, every, sign)
    checks = checks_of(finding, duopoly)
    assert checks and [check.outcome for check in checks] == [expected] * len(checks)
