"""Findings 1 to 11 of Aridor et al. (2019), in our words, as checks on the data.

Where the paper says "substantial", "similar" or "much smaller", the claim states our threshold.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from competing_bandits_env.experiments.equilibria import Floats
from competing_bandits_env.experiments.intervals import mean_interval
from competing_bandits_env.experiments.papers.duopoly import (
    DISADVANTAGED,
    HEAD_START,
    HEAD_STARTS,
    INSTANCES,
    LONG_HORIZON,
    WARM_STARTS,
    Duopoly,
)
from competing_bandits_env.experiments.papers.section import interval_text
from competing_bandits_env.experiments.papers.verdicts import (
    Check,
    above,
    all_of,
    dominance,
    opposite,
    within,
)
from competing_bandits_env.experiments.payoffs.table import listed

_NEEDLE = "needle_in_haystack"
_PAIRS = np.triu_indices(3, 1)  # TS vs DEG, TS vs DG and DEG vs DG
_NOTABLE_SHARE = 0.05
_SIMILAR_REGRET = 0.2


def _mean_reputation(duopoly: Duopoly) -> Iterator[Check]:
    for instance, name in INSTANCES.items():
        study = duopoly.isolation(instance)
        gaps = [study.differences_at(*pair, LONG_HORIZON) for pair in (("TS", "DEG"), ("DEG", "DG"))]
        evidence = f"TS leads DEG by {interval_text(gaps[0])}, DEG leads DG by {interval_text(gaps[1])}"
        yield Check(f"{name}: TS > DEG > DG at round {LONG_HORIZON}", all_of(map(above, gaps)), evidence)


def _exploration_disadvantage(duopoly: Duopoly) -> Iterator[Check]:
    for instance, name in INSTANCES.items():
        period, expected = (
            duopoly.isolation(instance).disadvantage_period("TS", "DG"),
            instance in DISADVANTAGED,
        )
        claim = f"{name}: TS has {'a' if expected else 'no'} disadvantage period against DG"
        yield Check(claim, bool(period) == expected, "rounds {} to {}".format(*period) if period else "none")


def _permanent_duopoly(duopoly: Duopoly) -> Iterator[Check]:
    for instance in DISADVANTAGED:
        table = duopoly.tournament(instance)
        found = table.pure_equilibria()
        # With no clear winner anywhere, the tie-break alone would give (DG, DG).
        outcome = all_of([found == [("DG", "DG")], len(table.pure_equilibria(tie_break=False)) < 9 or None])
        claim = f"(a) {INSTANCES[instance]}, T₀ = 20: (DG, DG) is the only equilibrium"
        yield Check(claim, outcome, f"equilibria: {listed(found)}")
    yield Check(
        f"(b) {INSTANCES[_NEEDLE]}: TS is weakly dominant", *dominance(duopoly.tournament(_NEEDLE), "TS")
    )


def _dominance_by_head_start(
    duopoly: Duopoly, instance: str, label: str, tested: int, incumbent: bool
) -> Check:
    results = {
        rounds: dominance(duopoly.tournament(instance, head_start=rounds), label, incumbent=incumbent)
        for rounds in HEAD_STARTS
    }
    outcome, evidence = results[tested]
    holds_at = listed(rounds for rounds, (held, _) in results.items() if held)
    claim = f"{INSTANCES[instance]}, X = {tested}: {label} is weakly dominant"
    return Check(claim, outcome, f"{evidence}; holds at X = {holds_at}")


def _incumbent(duopoly: Duopoly) -> Iterator[Check]:
    for instance in INSTANCES:
        yield _dominance_by_head_start(duopoly, instance, "TS", max(HEAD_STARTS), incumbent=True)


def _entrant(duopoly: Duopoly) -> Iterator[Check]:
    for instance in DISADVANTAGED:
        yield _dominance_by_head_start(duopoly, instance, "DG", HEAD_START, incumbent=False)


def _end_of_game(duopoly: Duopoly) -> Iterator[Check]:
    for instance, name in INSTANCES.items():
        tables = [duopoly.tournament(instance, warm_start=rounds) for rounds in WARM_STARTS]
        ends = np.hstack([table.end_of_game[:, *_PAIRS] for table in tables])
        half, means = tables[0].config.horizon / 2, ends.mean(axis=0)
        claim = f"{name}: mean EoG is under half the horizon for every pair and warm start"
        outcome = all_of(opposite(above(cell, half)) for cell in ends.T)
        yield Check(claim, outcome, f"from {means.min():.0f} to {means.max():.0f} of {2 * half:.0f}")


def _welfare(duopoly: Duopoly) -> Iterator[Check]:
    for instance in DISADVANTAGED:
        results = duopoly.market_structures(instance)
        monopoly, both, temporary = (
            results[name].regret + results[name].regret_before
            for name in ("Monopoly", "Duopoly", "Temporary monopoly")
        )
        yield Check(
            f"(a) {INSTANCES[instance]}: regret is lowest under temporary monopoly",
            all_of([above(monopoly - temporary), above(both - temporary)]),
            f"{temporary.mean():.0f}, against {monopoly.mean():.0f} in monopoly "
            f"and {both.mean():.0f} in duopoly",
        )
        change = (both - monopoly) / monopoly.mean()
        yield Check(
            f"(b) {INSTANCES[instance]}: a duopoly's regret is within {_SIMILAR_REGRET:.0%} of a monopoly's",
            within(change, _SIMILAR_REGRET),
            f"it differs by {interval_text(change, '+.0%')}",
        )


def _more_firms(duopoly: Duopoly) -> Iterator[Check]:
    for instance, name in INSTANCES.items():
        regrets = {count: result.regret for count, result in duopoly.greedy_crowds(instance).items()}
        falls = any(above(fewer - more) for fewer, more in itertools.combinations(regrets.values(), 2))
        evidence = ", ".join(f"{regret.mean():.0f} with {count}" for count, regret in regrets.items())
        yield Check(f"{name}: regret never clearly falls with more firms", not falls, evidence)


def _advantage(duopoly: Duopoly, instance: str, keeps: str) -> Floats:
    """(games, entrants, incumbents): the incumbent's share less what it gets with no head start."""
    with_head_start = duopoly.tournament(instance, head_start=HEAD_START, incumbent_keeps=keeps)
    return duopoly.tournament(instance).share - with_head_start.share


def _data_and_reputation(duopoly: Duopoly) -> Iterator[Check]:
    for instance, name in INSTANCES.items():
        data, reputation = (_advantage(duopoly, instance, keeps) for keeps in ("data", "reputation"))
        each = np.hstack([data, reputation]).reshape(len(data), -1).T
        closest = min(each, key=lambda gain: np.subtract(*mean_interval(gain)))
        yield Check(
            f"(a) {name}: either advantage is worth over {_NOTABLE_SHARE} of the market for every pair",
            all_of(above(gain, _NOTABLE_SHARE) for gain in each),
            f"the closest call is {interval_text(closest)}",
        )
        ts, deg, dg = (data - reputation).mean(axis=1).T  # averaged over the entrant's policies
        yield Check(f"(b) {name}: data is worth more to TS", above(ts), f"by {interval_text(ts, '+.3f')}")
        yield Check(
            f"(c) {name}: the two are within {_NOTABLE_SHARE} for DEG and for DG",
            all_of(within(gap, _NOTABLE_SHARE) for gap in (deg, dg)),
            f"data leads by {interval_text(deg, '+.3f')} and {interval_text(dg, '+.3f')}",
        )


def _mean_reputation_misleads(duopoly: Duopoly) -> Iterator[Check]:
    for n_arms, horizon in ((10, 2000), (3, LONG_HORIZON)):
        gap = duopoly.isolation("heavy_tail", n_arms).differences_at("DEG", "DG", horizon)
        table = duopoly.tournament("heavy_tail", n_arms=n_arms, horizon=horizon, warm_start=max(WARM_STARTS))
        share = table.shares("DG", "DEG")
        yield Check(
            f"Heavy tail, {n_arms} arms: DEG has the higher mean reputation at round {horizon}, yet DG wins "
            f"after a warm start of {max(WARM_STARTS)}",
            all_of([above(gap), above(share, 0.5)]),
            f"DEG leads by {interval_text(gap, '+.3f')}; DG's share is {interval_text(share)}",
        )


def _random_choice(duopoly: Duopoly) -> Iterator[Check]:
    for instance, name in INSTANCES.items():
        short, long = (
            duopoly.tournament(instance, choice="hardmax_random", horizon=t) for t in (2000, 10_000)
        )
        yield Check(f"{name}, T = 10000: TS is weakly dominant under HMR", *dominance(long, "TS"))
        if instance in DISADVANTAGED:
            outcome, evidence = dominance(short, "TS")
            yield Check(f"{name}, T = 2000: it is not", opposite(outcome), evidence)
        shares = (table.share[:, *_PAIRS] for table in (duopoly.tournament(instance), short))
        hard, noisy = ((share - share.mean(axis=0)) ** 2 for share in shares)
        yield Check(
            f"{name}, T = 2000: shares vary less under HMR for every pair",
            all_of(map(above, (hard - noisy).T)),
            f"mean variance {noisy.mean():.3f}, against {hard.mean():.3f}",
        )


FINDINGS: dict[int, tuple[str, Callable[[Duopoly], Iterator[Check]]]] = {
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
