"""The report's section on the duopoly paper's findings."""

import pandas as pd

from competing_bandits_env.experiments.equilibria import TOLERANCE
from competing_bandits_env.experiments.papers.duopoly import Duopoly
from competing_bandits_env.experiments.papers.findings import FINDINGS, checks_of
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.papers.verdicts import Check, verdict


def _tally(checks: list[Check]) -> str:
    return f"{sum(check.outcome == 'holds' for check in checks)} of {len(checks)} hold"


def finding_section(*duopolies: Duopoly) -> Section:
    records, overview, details = [], [], {}
    for number, (statement, _) in FINDINGS.items():
        checks = {duopoly.name: checks_of(number, duopoly) for duopoly in duopolies}
        verdicts = {name: verdict(parts) for name, parts in checks.items()}
        tallies = {name: f"{verdicts[name]}: {_tally(parts)}" for name, parts in checks.items()}
        overview.append({"Finding": number, "In short": statement, **tallies})
        detail: dict[str, list[str]] = {}
        for name, parts in checks.items():
            detail["Check"] = [part.claim for part in parts]
            detail[name] = [f"{part.outcome}: {part.evidence}" for part in parts]
            records += [(number, name, verdicts[name], p.claim, p.outcome, p.evidence) for p in parts]
        details[f"Finding {number}. {statement}"] = pd.DataFrame(detail)
    text = [
        "Each finding is split into checks. An undecided check doubles its games, up to "
        f"{2 ** duopolies[0].doublings} times the first number (more for Findings 6 and 9), and then says "
        "how many it would take. The chance that a check comes out wrong is under 5%, over all its "
        "comparisons and doublings. Where the paper's wording needs a threshold, the threshold is ours.",
        "A finding holds, or fails, when all its checks do. It holds in part when some hold and some fail, "
        "and fails in part when some fail and the rest are undecided. As in any tournament, a policy is "
        f"weakly dominant when it is shown that no other gains more than {TOLERANCE} of the market against "
        "any rival.",
    ]
    data = pd.DataFrame(
        records, columns=["finding", "conventions", "verdict", "check", "outcome", "evidence"]
    )
    return Section("Findings 1 to 11", text, data, shown={"": pd.DataFrame(overview), **details})
