"""Findings 1 to 11 of Aridor et al. (2019), in our words, as checks on the data.

Where the paper says "substantial", "similar" or "much smaller", the claim states our threshold.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from competing_bandits_env.experiments.equilibria import Floats, Known
from competing_bandits_env.experiments.papers.duopoly import (
    DISADVANTAGED,
    EVERY,
    FIRM_COUNTS,
    HEAD_START,
    INSTANCES,
    LONG_HEAD_START,
    LONG_HORIZON,
    WARM_STARTS,
    Duopoly,
)
from competing_bandits_env.experiments.papers.verdicts import Check, all_above, dominance, negated
from competing_bandits_env.experiments.payoffs.evidence import Evidence
from competing_bandits_env.experiments.payoffs.summary import listed
from competing_bandits_env.experiments.result import span_of

_NEEDLE = "needle_in_haystack"
_LABELS = ("TS", "DEG", "DG")
_PAIRS = list(itertools.combinations(_LABELS, 2))
_SIGNED = (-1.0, 1.0)
NOTABLE_SHARE, SIMILAR_REGRET, NOTABLE_FALL, NOTABLE_LAG = 0.05, 0.2, 0.05, 0.02
_EARLY_ROUNDS = (10, 20, 30, 50, 70, 100, 150, 200, 300, 500)

Checks = Iterator[Check]


def _alone(duopoly: Duopoly, label: str, instance: str, n_games: int, every: int, **settings: Any) -> Any:
    """(games, points) A lone firm's reputation."""
    course: Any = duopoly.games([label], instance, n_games, every, warm_start=0, **settings).trajectories
    return course.reputation[:, :, 0]


def _mean_reputation(duopoly: Duopoly, instance: str) -> Checks:
    pairs = list(itertools.pairwise(_LABELS))

    def lead(part: int, n: int) -> Floats:
        first, second = (
            _alone(duopoly, p, instance, n, LONG_HORIZON, horizon=LONG_HORIZON) for p in pairs[part]
        )
        return (first - second)[:, -1]

    names = [f"{first} leads {second}" for first, second in pairs]
    yield all_above(f"TS > DEG > DG at round {LONG_HORIZON}", lead, names, _SIGNED, duopoly.looks())


def _exploration_disadvantage(duopoly: Duopoly, instance: str) -> Checks:
    def margin(part: int, n: int) -> Floats:
        ts, dg = (
            _alone(duopoly, label, instance, n, EVERY, horizon=_EARLY_ROUNDS[-1]) for label in ("TS", "DG")
        )
        return np.sign(ts - dg)[:, _EARLY_ROUNDS[part] // EVERY - 1] / 2 + NOTABLE_LAG

    level = 0.5 - NOTABLE_LAG
    names = [f"relative reputation less {level} at round {t}" for t in _EARLY_ROUNDS]
    span = (NOTABLE_LAG - 0.5, NOTABLE_LAG + 0.5)
    check = all_above(f"TS stays above {level} relative to DG", margin, names, span, duopoly.looks())
    yield negated(f"TS falls below {level} relative to DG", check) if instance in DISADVANTAGED else check


def _dominance(
    duopoly: Duopoly, claim: str, instance: str, label: str, role: int = 0, **settings: Any
) -> Check:
    wanted = functools.partial(Evidence.wanted_for_dominance, only=(role, label))
    return dominance(claim, duopoly.tournament(instance, wanted, **settings), label, role)


def _permanent_duopoly(duopoly: Duopoly, instance: str) -> Checks:
    if instance not in DISADVANTAGED:
        yield _dominance(duopoly, "(b) TS is weakly dominant", instance, "TS")
        return
    table = duopoly.tournament(instance, functools.partial(Evidence.wanted_for_equilibria, tie_breaks=[True]))
    found, undecided = table.pure_equilibria(), table.undecided_equilibria()
    only = [("DG", "DG")]
    known = Known(
        np.bool_(found == only and not undecided),
        np.bool_(found == only or (not found and only[0] in undecided)),
    )
    evidence = f"equilibria: {listed(found)}; undecided: {listed(undecided)}"
    yield Check("(a) at T₀ = 20, (DG, DG) is the only equilibrium", known, evidence)


def _incumbent(duopoly: Duopoly, instance: str) -> Checks:
    claim = f"at X = {LONG_HEAD_START}, TS is weakly dominant"
    yield _dominance(duopoly, claim, instance, "TS", role=1, head_start=LONG_HEAD_START)


def _entrant(duopoly: Duopoly, instance: str) -> Checks:
    if instance in DISADVANTAGED:
        yield _dominance(
            duopoly, f"at X = {HEAD_START}, DG is weakly dominant", instance, "DG", head_start=HEAD_START
        )


def _end_of_game(duopoly: Duopoly, instance: str) -> Checks:
    cells, half = list(itertools.product(_PAIRS, WARM_STARTS)), duopoly.market(instance).horizon / 2

    def margin(part: int, n: int) -> Any:
        pair, rounds = cells[part]
        return half - duopoly.games(pair, instance, n, warm_start=rounds).end_of_game

    names = [f"half the horizon less EoG, {a} against {b} at T₀ = {rounds}" for (a, b), rounds in cells]
    claim = "mean EoG is under half the horizon for every pair and warm start"
    yield all_above(claim, margin, names, (-half, half), duopoly.looks(more=2), "+.0f")


def _regret_span(duopoly: Duopoly, instance: str, **settings: Any) -> tuple[float, float]:
    config = duopoly.market(instance, **settings)
    most = span_of("regret", config)[1] + span_of("regret_before", config)[1]
    return -most * (1 + SIMILAR_REGRET), most * (1 + SIMILAR_REGRET)


def _welfare(duopoly: Duopoly, instance: str) -> Checks:
    if instance not in DISADVANTAGED:
        return

    def check(claim: str, parts: dict[str, tuple[float, float, float]]) -> Check:
        """Each part weighs the regrets of monopoly, duopoly and temporary monopoly."""

        def margin(part: int, n: int) -> Any:
            regrets = [
                each.regret + each.regret_before for each in duopoly.market_structures(instance, n).values()
            ]
            return np.dot(list(parts.values())[part], regrets)

        span = _regret_span(duopoly, instance, head_start=HEAD_START)
        return all_above(claim, margin, list(parts), span, duopoly.looks(), "+.0f")

    yield check(
        "(a) regret is lowest under temporary monopoly",
        {"monopoly's is higher by": (1, 0, -1), "duopoly's is higher by": (0, 1, -1)},
    )
    low, high = 1 - SIMILAR_REGRET, 1 + SIMILAR_REGRET
    yield check(
        f"(b) a duopoly's regret is within {SIMILAR_REGRET:.0%} of a monopoly's",
        {
            f"duopoly's less {low} of monopoly's": (-low, 1, 0),
            f"{high} of monopoly's less duopoly's": (high, -1, 0),
        },
    )


def _more_firms(duopoly: Duopoly, instance: str) -> Checks:
    pairs, kept = list(itertools.combinations(FIRM_COUNTS, 2)), 1 - NOTABLE_FALL

    def margin(part: int, n: int) -> Floats:
        fewer, more = (duopoly.games(["DG"] * count, instance, n).regret for count in pairs[part])
        return more - kept * fewer

    names = [f"regret with {more} firms less {kept} of that with {fewer}" for fewer, more in pairs]
    claim = f"regret never falls by {NOTABLE_FALL:.0%} with more firms"
    yield all_above(claim, margin, names, _regret_span(duopoly, instance), duopoly.looks(), "+.0f")


def _data_and_reputation(duopoly: Duopoly, instance: str) -> Checks:
    def share(keeps: str, incumbent: str, entrant: str, n: int) -> Floats:
        games = duopoly.games([incumbent, entrant], instance, n, head_start=HEAD_START, incumbent_keeps=keeps)
        return games.market_share[:, 0]

    cells = list(itertools.product(("data", "reputation"), _LABELS, _LABELS))

    def advantage(part: int, n: int) -> Floats:
        keeps, incumbent, entrant = cells[part]
        return (
            share(keeps, incumbent, entrant, n)
            - duopoly.share(incumbent, entrant, instance, n)
            - NOTABLE_SHARE
        )

    def data_lead(label: str, n: int) -> Floats:
        return np.mean([share("data", label, e, n) - share("reputation", label, e, n) for e in _LABELS], 0)

    names = [f"{keeps} advantage of {a} over {b}, less {NOTABLE_SHARE}" for keeps, a, b in cells]
    span, looks = (-1 - NOTABLE_SHARE, 1 + NOTABLE_SHARE), duopoly.looks(more=1)
    claim = f"(a) either advantage is worth over {NOTABLE_SHARE} of the market for every pair"
    yield all_above(claim, advantage, names, span, looks)
    yield all_above("(b) data is worth more to TS", lambda _, n: data_lead("TS", n), ["by"], _SIGNED, looks)
    sides = list(itertools.product(_LABELS[1:], (1, -1)))
    yield all_above(
        f"(c) the two are within {NOTABLE_SHARE} for DEG and for DG",
        lambda part, n: NOTABLE_SHARE - sides[part][1] * data_lead(sides[part][0], n),
        [
            f"{NOTABLE_SHARE} less the lead of {'data' if sign > 0 else 'reputation'} for {p}"
            for p, sign in sides
        ],
        span,
        looks,
    )


def _mean_reputation_misleads(duopoly: Duopoly, instance: str) -> Checks:
    def margin(part: int, n: int, **market: Any) -> Floats:
        if part:
            return duopoly.share("DG", "DEG", instance, n, warm_start=max(WARM_STARTS), **market) - 0.5
        deg, dg = (
            _alone(duopoly, label, instance, n, market["horizon"], **market) for label in ("DEG", "DG")
        )
        return (deg - dg)[:, -1]

    for n_arms, horizon in ((10, 2000), (3, LONG_HORIZON)) if instance == "heavy_tail" else ():
        yield all_above(
            f"with {n_arms} arms DEG has the higher mean reputation at round {horizon}, yet DG wins after a "
            f"warm start of {max(WARM_STARTS)}",
            functools.partial(margin, n_arms=n_arms, horizon=horizon),
            ["DEG's lead in reputation", "DG's share less a half"],
            _SIGNED,
            duopoly.looks(),
        )


def _random_choice(duopoly: Duopoly, instance: str) -> Checks:
    noisy: dict[str, Any] = {"choice": "hardmax_random"}
    yield _dominance(
        duopoly, "at T = 10000, TS is weakly dominant under HMR", instance, "TS", 0, horizon=10_000, **noisy
    )
    if instance in DISADVANTAGED:
        yield negated("at T = 2000, it is not", _dominance(duopoly, "", instance, "TS", 0, **noisy))

    def steadier(part: int, n: int) -> Floats:
        hard, soft = (
            duopoly.games(_PAIRS[part], instance, n, **rule).market_share[:, 0] for rule in ({}, noisy)
        )
        return (hard - hard.mean()) ** 2 - (soft - soft.mean()) ** 2

    names = [f"the fall in variance, {a} against {b}" for a, b in _PAIRS]
    yield all_above(
        "at T = 2000, shares vary less under HMR for every pair", steadier, names, _SIGNED, duopoly.looks()
    )


FINDINGS: dict[int, tuple[str, Callable[[Duopoly, str], Checks]]] = {
    1: ("Alone and given time, TS earns the best mean reputation, then DEG, then DG.", _mean_reputation),
    2: ("On some instances but not all, exploring puts TS behind DG at first.", _exploration_disadvantage),
    3: (
        "Where exploring puts TS behind, a duopoly settles on DG. On the needle, TS wins.",
        _permanent_duopoly,
    ),
    4: ("Given a long enough head start, the incumbent does best with TS.", _incumbent),
    5: ("Where exploring is a disadvantage, the entrant does best with DG.", _entrant),
    6: ("A duopoly is decided long before the horizon.", _end_of_game),
    7: ("Customers fare best under temporary monopoly, and alike under monopoly and duopoly.", _welfare),
    8: ("More greedy firms do not help customers.", _more_firms),
    9: (
        "Data and reputation each give the incumbent much. Data gives more only to TS.",
        _data_and_reputation,
    ),
    10: ("Mean reputation does not predict who wins.", _mean_reputation_misleads),
    11: ("Random customers make TS dominant if there are enough, and steady the shares.", _random_choice),
}


def checks_of(number: int, duopoly: Duopoly) -> list[Check]:
    return [
        Check(f"{name}: {check.claim}", check.known, check.evidence)
        for instance, name in INSTANCES.items()
        for check in FINDINGS[number][1](duopoly, instance)
    ]
