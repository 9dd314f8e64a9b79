"""Which markets a benchmark plays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from competing_bandits_env.checks import blaming, check_choice, is_list, refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import make_policy
from competing_bandits_env.policy.base import check_policy
from competing_bandits_env.policy.fingerprint import describe_market, fingerprint
from competing_bandits_env.policy.registry import make_policies
from competing_bandits_env.scenarios import ALL_SCENARIOS, SUITES, Scenario, find_scenario


class Task(NamedTuple):
    """A scenario as it was `listed`, and as it is `played`, which may be against another rival."""

    listed: Scenario
    played: Scenario


def choose_tasks(suite: str | None, scenarios: Any, rivals: Any) -> tuple[str, list[Task]]:
    """The suite's name and its tasks. Two suites have one name only if they play the same games."""
    if scenarios is None:
        listed: Sequence[Scenario] = SUITES[
            check_choice("suite", "paper" if suite is None else suite, SUITES)
        ]
    elif suite is None:
        listed = _checked_scenarios(scenarios)
    else:
        raise ValueError("suite and scenarios both say which markets to play. Keep one.")
    tasks = [Task(scenario, scenario) for scenario in listed]
    if rivals is not None:
        others = make_policies("rivals", rivals)
        tasks = [
            Task(scenario, scenario._replace(name=f"{scenario.name} vs {rival.label}", rival=rival))
            for scenario in listed
            for rival in others
        ]
    played = tuple(task.played for task in tasks)
    names = [scenario.name for scenario in played]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{repeated[0]} is listed twice. Give each scenario and rival a name of its own.")
    custom = f"custom-{fingerprint(list(map(_described, played)))[:8]}"
    return next((name for name, own in SUITES.items() if own == played), custom), tasks


def _checked_scenarios(scenarios: Any) -> list[Scenario]:
    if isinstance(scenarios, Scenario) or not is_list(scenarios) or not len(scenarios):
        raise refusal("scenarios", scenarios, "a list of one or more names or Scenarios, such as ['Short']")
    found = [each if isinstance(each, Scenario) else find_scenario(each) for each in scenarios]
    for scenario in found:
        if not isinstance(scenario.name, str):
            raise refusal("A scenario's name", scenario.name, "text")
        if not isinstance(scenario.settings, Mapping):
            raise refusal(f"The settings of {scenario.name}", scenario.settings, "a dictionary")
        if ALL_SCENARIOS.get(scenario.name, scenario) != scenario:
            raise ValueError(
                f"{scenario.name} names one of the package's scenarios. Give yours another name."
            )
    return found


def _described(scenario: Scenario) -> list[Any]:
    """What fixes a scenario's games. This also checks that they can be played."""
    with blaming(scenario.name):
        config, rival = MarketConfig(**scenario.settings), make_policy(scenario.rival)
        check_policy(rival, config)
    return [scenario.name, describe_market(config), rival]
