"""`competing-bandits tournament`."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from competing_bandits_env.cli.options import (
    POLICY_HELP,
    add_market_options,
    add_run_options,
    market_settings,
)
from competing_bandits_env.experiments.payoffs.round_robin import RoundRobin, TournamentInterrupted
from competing_bandits_env.experiments.payoffs.table import Tournament
from competing_bandits_env.experiments.storage import version_1
from competing_bandits_env.experiments.storage.fingerprint import describe_market, describe_policies
from competing_bandits_env.experiments.storage.folders import claim_folder, differences
from competing_bandits_env.experiments.storage.tables import write_table
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.files import atomic_path
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, make_policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "policies",
        nargs="*",
        default=["thompson", "epsilon_greedy", "greedy"],
        metavar="POLICY",
        help=f"Each {POLICY_HELP}. With --head-start, the entrant's. "
        "Default: thompson epsilon_greedy greedy.",
    )
    parser.add_argument("--rivals", nargs="+", metavar="POLICY", help="The other firm's, if they differ.")
    parser.add_argument(
        "--simplest-first",
        nargs="+",
        metavar="LABEL",
        help="The order that breaks ties. Default: greedy, epsilon_greedy, thompson, then the rest.",
    )
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="Also write a CSV and pictures there.")
    add_run_options(parser)
    add_market_options(parser, skip=["n_firms"])


def run(arguments: argparse.Namespace) -> None:
    config = MarketConfig(**market_settings(arguments))
    with needs_extra("studies"):  # now, rather than after the games
        import nashpy  # noqa: F401
        import pandas  # noqa: F401
    made = _make_all([*arguments.policies, *(arguments.rivals or ())])
    plan = RoundRobin(
        [made[name] for name in arguments.policies],
        arguments.n_games,
        rivals=arguments.rivals and [made[name] for name in arguments.rivals],
        simplest_first=arguments.simplest_first,
        seed=arguments.seed,
        workers=arguments.workers,
        config=config,
    )
    if arguments.out is None:
        return _play(plan, None)
    names = ("n_games", "seed", "rows", "columns", "simplest_first", "symmetric")
    identity = {name: getattr(plan.table, name) for name in names}

    def check_old(theirs: dict[str, Any]) -> list[str]:
        policies = {name: version_1.fingerprint(policy, name, {}, [config]) for name, policy in made.items()}
        return differences(identity | {"settings": version_1.settings(config), "policies": policies}, theirs)

    out = arguments.out
    described = {"settings": describe_market(config, out), "policies": describe_policies(made.values(), out)}
    with claim_folder(out, "tournament", identity | described, check_old) as folder:
        _play(plan, folder)
        _save(plan.table, folder)
    print(f"\nWrote payoffs.csv, summary.txt, heat-map.png and replicator.png to {folder}")


def _play(plan: RoundRobin, folder: Path | None) -> None:
    try:
        print(plan.play(progress=True))
    except TournamentInterrupted:
        print(plan.table)
        if folder:
            write_table(plan.table.to_dataframe(), folder / "payoffs-partial.csv")
        raise


def _make_all(names: list[str]) -> dict[str, BasePolicy]:
    """Policies that would share a label, such as two files of one name, go by what was typed."""
    made = {name: make_policy(name) for name in names}
    uses = Counter(policy.label for policy in made.values())
    return {
        name: make_policy(policy, label=name) if uses[policy.label] > 1 else policy
        for name, policy in made.items()
    }


def _save(table: Tournament, folder: Path) -> None:
    from competing_bandits_env.experiments.plotting import save_figure

    write_table(table.to_dataframe(), folder / "payoffs.csv")
    (folder / "payoffs-partial.csv").unlink(missing_ok=True)
    with atomic_path(folder / "summary.txt") as partial:
        partial.write_text(f"{table}\n", encoding="utf-8")
    save_figure(table.plot(), folder / "heat-map.png")
    save_figure(table.plot_replicator(), folder / "replicator.png")
