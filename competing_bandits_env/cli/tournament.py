"""`competing-bandits tournament`."""

import argparse
import importlib
from collections import Counter
from pathlib import Path
from typing import Any

from competing_bandits_env.checks import check_seed
from competing_bandits_env.cli.options import (
    POLICY_HELP,
    add_figure_option,
    add_market_options,
    add_verdict_options,
    market_settings,
)
from competing_bandits_env.experiments.payoffs import Tournament
from competing_bandits_env.experiments.payoffs.resuming import replay_payoffs
from competing_bandits_env.experiments.payoffs.round_robin import RoundRobin, TournamentInterrupted
from competing_bandits_env.experiments.simulation import Archive
from competing_bandits_env.experiments.storage.folders import claim_folder
from competing_bandits_env.experiments.storage.tables import write_table
from competing_bandits_env.files import write_text
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, make_policy
from competing_bandits_env.policy.families import family_of
from competing_bandits_env.policy.fingerprint import describe_market, describe_policies


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "policies",
        nargs="*",
        default=["thompson", "epsilon_greedy", "greedy"],
        metavar="POLICY",
        help=f"Each {POLICY_HELP}, or a family ('DEG(epsilon=0..0.3)'). With --head-start, the entrant's. "
        "Default: thompson epsilon_greedy greedy.",
    )
    parser.add_argument("--rivals", nargs="+", metavar="POLICY", help="The other firms', if they differ.")
    parser.add_argument(
        "--simplest-first",
        nargs="+",
        metavar="LABEL",
        help="The order that breaks ties. Default: greedy, epsilon_greedy, thompson, then all others alike.",
    )
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="Also write tables and pictures there.")
    add_figure_option(parser)
    add_verdict_options(parser)
    add_market_options(parser)


def run(arguments: argparse.Namespace) -> None:
    config, out = MarketConfig(**market_settings(arguments)), arguments.out
    importlib.import_module("competing_bandits_env.experiments.papers")  # fail now if the extra is missing
    made = _make_all(
        [name for name in (*arguments.policies, *(arguments.rivals or ())) if not family_of(name)]
    )
    plan = RoundRobin(
        Archive(config, check_seed(arguments.seed), arguments.workers),
        [made.get(name, name) for name in arguments.policies],
        arguments.n_games,
        arguments.max_games,
        arguments.tolerance,
        arguments.rivals and [made.get(name, name) for name in arguments.rivals],
        arguments.simplest_first,
    )
    if out is None:
        _play(plan, None)
        return
    shared = {name: getattr(plan.table, name) for name in ("n_games", "seed", "rows", "columns", "symmetric")}
    # The cap as it was given, because the default follows how quickly a release plays.
    identity = shared | {"max_games": arguments.max_games, "tolerance": plan.tolerance}
    identity |= {"complexity": plan.complexity}
    identity |= {"settings": describe_market(config), "policies": describe_policies(plan.policies.values())}

    def replay() -> list[str]:
        return replay_payoffs(plan, out / "payoffs.csv") or replay_payoffs(plan, out / "payoffs-partial.csv")

    with claim_folder(out, "tournament", identity, replay, config) as folder:
        names = _save(_play(plan, folder), folder, arguments.figures)
    print(f"\nWrote {', '.join(names)} to {folder}")


def _play(plan: RoundRobin, folder: Path | None) -> Tournament:
    try:
        table = plan.play(progress=True)
    except TournamentInterrupted as stopped:
        print(stopped.result)
        if folder:
            write_table(stopped.result.to_dataframe(), folder / "payoffs-partial.csv")
        raise
    print(table)
    return table


def _make_all(names: list[str]) -> dict[str, BasePolicy]:
    """Policies that would share a label, such as two files of one name, go by what was typed."""
    made = {name: make_policy(name) for name in names}
    uses = Counter(policy.label for policy in made.values())
    return {
        name: make_policy(policy, label=name) if uses[policy.label] > 1 else policy
        for name, policy in made.items()
    }


def _save(table: Tournament, folder: Path, suffix: str) -> list[str]:
    from competing_bandits_env.experiments.plotting import save_figure

    files: dict[str, tuple[Any, Any]] = {
        "payoffs.csv": (write_table, table.to_dataframe),
        "comparisons.csv": (write_table, table.comparisons),
        "payoffs.tex": (write_text, table.to_latex),
        "summary.txt": (write_text, lambda: f"{table}\n"),
        f"heat-map.{suffix}": (save_figure, table.plot),
        f"replicator.{suffix}": (save_figure, table.plot_replicator),
    }
    if table.family and table.symmetric:
        files[f"best-replies.{suffix}"] = save_figure, table.plot_best_replies
    for name, (write, contents) in files.items():
        write(contents(), folder / name)
    (folder / "payoffs-partial.csv").unlink(missing_ok=True)
    return list(files)
