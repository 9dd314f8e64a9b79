"""Population training: policy-space response oracles, or PSRO (Lanctot and others, 2017)."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_agents.rl import replies
from competing_bandits_agents.rl.recipe import REPLY_STEPS
from competing_bandits_agents.rl.replies import Exploitability
from competing_bandits_env.checks import check_count, check_names, check_seed
from competing_bandits_env.experiments.intervals import Interval
from competing_bandits_env.experiments.labels import distinct_labels, free_label, is_same_policy
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.experiments.payoffs.resuming import replay_payoffs
from competing_bandits_env.experiments.payoffs.round_robin import RoundRobin
from competing_bandits_env.experiments.payoffs.table import Tournament
from competing_bandits_env.experiments.plotting import error_bars, new_figure, save_figure
from competing_bandits_env.experiments.simulation import Archive
from competing_bandits_env.experiments.storage.folders import claim_folder
from competing_bandits_env.experiments.storage.tables import mean_columns, write_table
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.files import write_text
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.limits import check_workers
from competing_bandits_env.policy import BasePolicy, PolicyLike, make_policy
from competing_bandits_env.policy.fingerprint import describe_market, describe_policies
from competing_bandits_env.policy.pools import Pool
from competing_bandits_env.policy.registry import make_policies
from competing_bandits_env.scenarios import PAPER_RIVALS

with needs_extra("studies"):
    import pandas as pd

MAX_ITERATIONS = 40
_ARGUMENTS = (
    "policies",
    "iterations",
    "steps",
    "n_games",
    "seed",
    "observation",
    "workers",
    "progress",
    "config",
)
_TOURNAMENT_PART = 5  # a line-up plays this many times fewer games than a reply is measured on


@dataclass(frozen=True)
class Iteration:
    """For each role, its mix in an equilibrium of the population so far; and what replies gain on that."""

    mixes: dict[str, Pool]
    exploitability: Exploitability

    def __str__(self) -> str:
        mixes = (
            f"{role} plays "
            + ", ".join(f"{p.label} ({w:.2f})" for p, w in zip(mix, mix.weights, strict=True))
            for role, mix in self.mixes.items()
        )
        return f"{'; '.join(mixes)}. Exploitability at least {self.exploitability.gain.text()}."


@dataclass(frozen=True)
class Population:
    """The course of `psro`, and the last `tournament` between the population's members."""

    iterations: tuple[Iteration, ...]
    tournament: Tournament

    @property
    def equilibrium(self) -> Pool:
        """The last mix, for use as a pool of rivals or in `exploitability`. With two roles, the entrant's."""
        return next(iter(self.iterations[-1].mixes.values()))

    def __str__(self) -> str:
        return "\n".join(f"Iteration {number}: {each}" for number, each in enumerate(self.iterations))

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each policy in each iteration's mixes."""
        return pd.DataFrame(
            {"iteration": number, "role": role, "policy": policy.label, "weight": weight}
            | mean_columns({"exploitability": each.exploitability.gain})
            for number, each in enumerate(self.iterations)
            for role, mix in each.mixes.items()
            for policy, weight in zip(mix, mix.weights, strict=True)
        )

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Exploitability by iteration."""
        figure, axes = new_figure(size=(6, 3.6), ax=ax)
        gains = Interval(*np.transpose([each.exploitability.gain for each in self.iterations]))
        axes.errorbar(range(len(gains.mean)), gains.mean, error_bars(gains), marker="o", capsize=3, **style)
        axes.set(xlabel="Iteration", ylabel="Exploitability found, with 95% interval")
        axes.locator_params(axis="x", integer=True)
        return figure


def psro(
    out: str | os.PathLike[str],
    policies: Sequence[PolicyLike] = PAPER_RIVALS,
    *,
    iterations: int = 5,
    steps: int = REPLY_STEPS,
    n_games: int | None = None,
    seed: int = 0,
    observation: str | None = None,
    workers: int | None = None,
    progress: bool = True,
    config: MarketConfig | None = None,
    **settings: Any,
) -> Population:
    """Search for an equilibrium, by adding to a population the best reply to its own equilibrium.

    Each iteration solves a tournament, trains a reply to its mix and measures what that gains. The same call
    resumes a stopped run, and more `iterations` extend one.

    Args:
        out: The folder for each iteration's firms, `iterations.csv` and `exploitability.png`.
        policies: The first population.
        iterations: How many times to solve and reply, up to 40.
        steps: The effort of training each reply. See `train`.
        n_games: As for `exploitability`. A line-up of the tournament plays a fifth as many.
    """
    check_names("setting", settings, (*SETTINGS, *_ARGUMENTS))
    config, seed, workers = resolve_config(config, settings), check_seed(seed), check_workers(workers)
    roles, members = replies.duel_roles(config), make_policies("policies", policies)
    if len(roles) > 1 and config.n_firms > 2:
        raise ValueError(
            "With a head start or late entry, psro takes two firms. Otherwise it takes any number."
        )
    iterations, steps = (
        check_count("iterations", iterations, 1, MAX_ITERATIONS),
        check_count("steps", steps, 1, 10**12),
    )
    n_games = replies.measuring_games(n_games, Matchup(config, Pool(members)))
    archive, size = Archive(config, seed, workers), max(n_games // _TOURNAMENT_PART, 2)
    taken = distinct_labels(members)
    labels = (free_label(f"iteration {n}", taken) for n in range((iterations - 1) * len(roles)))
    newcomers = [make_policy("greedy", label=label) for label in labels]
    RoundRobin(archive, members + newcomers, size, self_play=False)  # refuses now what would outgrow a limit
    identity: Any = {"steps": steps, "n_games": n_games, "seed": seed, "observation": observation}
    identity |= {"settings": describe_market(config), "policies": describe_policies(members)}
    first = RoundRobin(archive, members, size, self_play=False)
    replay = functools.partial(replay_payoffs, first, Path(out, "payoffs.csv"))
    done: list[Iteration] = []
    with claim_folder(out, "psro", identity, replay) as folder:
        for number in range(iterations):
            table = RoundRobin(archive, members, size, self_play=False).play()
            by_label = dict(zip(distinct_labels(members), members, strict=True))
            mixes = {
                role.name: _pool(mix, by_label)
                for role, mix in zip(roles, table.mixed_equilibrium(), strict=False)
            }
            rivals = reversed(mixes.values())  # the other role's, or with one role its own
            matchups = {
                r.name: Matchup(config, mix, r.seats[0], workers)
                for r, mix in zip(roles, rivals, strict=True)
            }
            own_seed = int(np.random.default_rng([seed, number]).integers(2**62))
            options: Any = {"steps": steps, "seed": own_seed, "observation": observation, "progress": False}
            found = {
                role: replies.find_replies(
                    matchup,
                    folder / f"{replies.reply_name(role)}-{number}",
                    replies.trained_member(mixes[role]),
                    **options,
                )
                for role, matchup in matchups.items()
            }
            found = {role: [_labelled(p, members, config) for p in own] for role, own in found.items()}
            done.append(Iteration(mixes, replies.measure(found, matchups, mixes, own_seed, n_games)))
            result = Population(tuple(done), table)
            _save(result, folder)
            if progress:
                print(f"Iteration {number}: {done[-1]}", flush=True)
            for role in matchups:
                best = max(
                    (r for r in done[-1].exploitability.replies if r.role == role), key=lambda r: r.gain.mean
                )
                if not any(is_same_policy(best.policy, member, config) for member in members):
                    members.append(best.policy)
    return result


def _labelled(reply: BasePolicy, members: list[BasePolicy], config: MarketConfig) -> BasePolicy:
    """The reply, under a label that no other policy in the population has."""
    others = [m.label for m in members if not is_same_policy(make_policy(reply, label=m.label), m, config)]
    return make_policy(reply, label=free_label(reply.label, others))


def _pool(mix: dict[str, float], by_label: dict[str, Any]) -> Pool:
    """The weights are rounded, so that a solver's last digits never make a stored reply another run's."""
    weights = {label: round(weight, 4) for label, weight in mix.items() if round(weight, 4)}
    return Pool([by_label[label] for label in weights], list(weights.values()))


def _save(result: Population, folder: Path) -> None:
    write_table(result.to_dataframe(), folder / "iterations.csv")
    write_table(result.tournament.to_dataframe(), folder / "payoffs.csv")
    write_text(f"{result}\n", folder / "summary.txt")
    save_figure(result.plot(), folder / "exploitability.png")
