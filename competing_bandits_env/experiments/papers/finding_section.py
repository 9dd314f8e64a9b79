"""The report's section on the duopoly paper's findings."""

import pandas as pd

from competing_bandits_env.experiments.papers.duopoly import Duopoly
from competing_bandits_env.experiments.papers.findings import FINDINGS
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.papers.verdicts import WORDS, Check, verdict


def _tally(checks: list[Check]) -> str:
    return f"{sum(check.outcome is True for check in checks)} of {len(checks)} hold"


def finding_section(*duopolies: Duopoly) -> Section:
    records, overview, details = [], [], {}
    for number, (statement, judge) in FINDINGS.items():
        checks = {duopoly.name: list(judge(duopoly)) for duopoly in duopolies}
        verdicts = {name: verdict(parts) for name, parts in checks.items()}
        tallies = {name: f"{verdicts[name]}: {_tally(parts)}" for name, parts in checks.items()}
        overview.append({"Finding": number, "In short": statement, **tallies})
        detail: dict[str, list[str]] = {}
        for name, parts in checks.items():
            detail["Check"] = [part.claim for part in parts]
            detail[name] = [f"{WORDS[part.outcome]}: {part.evidence}" for part in parts]
            records += [(number, name, verdicts[name], p.claim, WORDS[p.outcome], p.evidence) for p in parts]
        details[f"Finding {number}. {statement}"] = pd.DataFrame(detail)
    text = [
        "Each finding is split into checks, which are judged by 95% intervals on paired games. A check is "
        "undecided when its interval allows both answers. A finding holds when all its checks do, and "
        "holds in part when some hold and some fail. Where the paper's wording needs a threshold, the "
        "threshold is ours.",
        "A policy is weakly dominant here when no other clearly beats it against any rival, and it "
        "clearly beats one somewhere. Intervals are not adjusted for the number of checks, so a close one "
        "can turn with the seed.",
    ]
    data = pd.DataFrame(
        records, columns=["finding", "conventions", "verdict", "check", "outcome", "evidence"]
    )
    return Section("Findings 1 to 11", text, data, shown={"": pd.DataFrame(overview), **details})
