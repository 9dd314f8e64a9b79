"""Playing every policy against every other."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from competing_bandits_env.checks import check_count, check_names, check_seed, is_list, refusal
from competing_bandits_env.experiments.arguments import check_workers, distinct_labels
from competing_bandits_env.experiments.payoffs.table import Tournament
from competing_bandits_env.experiments.progress import progress_bar
from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.experiments.welfare import RegretMeter
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.policy import BasePolicy, PolicyLike, make_policy
from competing_bandits_env.policy.registry import make_policies
from competing_bandits_env.scenarios import PAPER_RIVALS

MAX_POLICIES = 100
_ARGUMENTS = ("n_games", "rivals", "simplest_first", "self_play", "seed", "workers", "progress", "config")


class TournamentInterrupted(KeyboardInterrupt):
    """Ctrl-C during `tournament`. `result` holds the pairs that had finished, and NaN for the others."""

    def __init__(self, result: Tournament) -> None:
        super().__init__("Stopped. The pairs that had finished are in this exception's .result")
        self.result = result


def tournament(
    policies: Sequence[PolicyLike],
    n_games: int = 1000,
    *,
    rivals: Sequence[PolicyLike] | None = None,
    simplest_first: Sequence[str] | None = None,
    self_play: bool = True,
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool = False,
    config: MarketConfig | None = None,
    **settings: Any,
) -> Tournament:
    """Play every pair of policies in a duopoly, all on the same games.

    Args:
        policies: The row firm's choices, in any form that `make_policy` accepts. With a `head_start`, the
            row firm is the entrant and the column firm the incumbent.
        n_games: Games for each pair.
        rivals: The column firm's choices, if they differ.
        simplest_first: All the labels, in the order in which a firm prefers policies that do equally well.
            By default greedy, epsilon_greedy and thompson, then the others as listed.
        self_play: False saves the games of a policy against itself in a symmetric market. Its share there
            is a half in any case, but end of game and welfare are then NaN.
        seed: Fixes every result. None draws a fresh seed, which the result records.
        workers: Threads to use; all cores by default.
        progress: Whether to show a progress bar.
        config: Settings to start from.
        **settings: Any of `MarketConfig`'s.

    Raises:
        TournamentInterrupted: On Ctrl-C, with the pairs that had finished.
    """
    check_names("setting", settings, (*SETTINGS, *_ARGUMENTS))
    config = resolve_config(config, settings, n_firms=2)
    plan = RoundRobin(policies, n_games, rivals, simplest_first, seed, workers, config)
    return plan.play(self_play=self_play, progress=progress)


class RoundRobin:
    """A tournament whose arguments have been checked. `play` fills in its `table`."""

    def __init__(
        self,
        policies: Sequence[PolicyLike],
        n_games: int,
        rivals: Sequence[PolicyLike] | None,
        simplest_first: Sequence[str] | None,
        seed: int | None,
        workers: int | None,
        config: MarketConfig,
    ) -> None:
        self._rows = rows = _entrants("policies", policies, config)
        self._columns = columns = rows if rivals is None else _entrants("rivals", rivals, config)
        self._workers = check_workers(workers)
        shape = (check_count("n_games", n_games, 2, limits.MAX_GAMES), len(rows), len(columns))
        limits.check_size(
            f"{shape[0]:,} games for each of {len(rows) * len(columns):,} pairs",
            4 * 8 * math.prod(shape),
            "Use fewer games or policies.",
        )
        self.table = Tournament(
            config,
            check_seed(seed),
            distinct_labels(rows),
            distinct_labels(columns),
            _order_by_simplicity([*rows, *columns], simplest_first),
            symmetric=rivals is None and config.head_start == 0,
            **{name: np.full(shape, np.nan) for name in ("share", "end_of_game", "regret", "total_reward")},
        )

    def play(self, *, self_play: bool = True, progress: bool = False) -> Tournament:
        table, config, workers = self.table, self.table.config, self._workers
        rows, columns = range(len(self._rows)), range(len(self._columns))
        pairs = list(itertools.product(rows, columns))
        if table.symmetric:
            table.share[:, rows, columns] = 0.5
            pairs = [(row, column) for row, column in pairs if row < column or (self_play and row == column)]
        try:
            with progress_bar("Pairs", len(pairs), progress) as advance:
                meter = RegretMeter(config, table.n_games, table.seed, workers)
                for row, column in pairs:
                    firms = [self._columns[column]]
                    firms.insert(_row_seat(config), self._rows[row])
                    result = simulate(firms, table.n_games, seed=table.seed, workers=workers, config=config)
                    _record(table, row, column, result, meter)
                    advance()
        except KeyboardInterrupt:
            raise TournamentInterrupted(table) from None
        return table


def _entrants(name: str, policies: Sequence[PolicyLike], config: MarketConfig) -> list[BasePolicy]:
    if is_list(policies):
        check_count(f"The number of {name}", len(policies), 1, MAX_POLICIES)
    made = make_policies(name, policies)
    for policy in made:
        policy.check_market(config)
    return made


def _order_by_simplicity(policies: list[BasePolicy], given: Sequence[str] | None) -> tuple[str, ...]:
    rank = {type(make_policy(name)): place for place, name in enumerate(PAPER_RIVALS)}
    ranked = sorted(policies, key=lambda policy: rank.get(type(policy), len(rank)))
    labels = tuple(dict.fromkeys(policy.label for policy in ranked))
    if given is None:
        return labels
    if not is_list(given) or Counter(given) != Counter(labels):
        raise refusal("simplest_first", given, f"these labels in some order: {', '.join(labels)}")
    return tuple(given)


def _row_seat(config: MarketConfig) -> int:
    return 1 - config.incumbent if config.head_start else 0


def _record(table: Tournament, row: int, column: int, result: Result, meter: RegretMeter) -> None:
    share = result.market_share[:, _row_seat(table.config)]
    cells = {(row, column): share}
    if table.symmetric:
        cells |= {(column, row): 1 - share if row != column else np.full_like(share, 0.5)}
    for (i, j), cell_share in cells.items():
        table.end_of_game[:, i, j], table.total_reward[:, i, j] = result.end_of_game, result.total_reward
        table.regret[:, i, j], table.share[:, i, j] = meter.regret(result), cell_share
