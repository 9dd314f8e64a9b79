"""Exploitability: how much a firm gains by the best reply that can be found to a policy."""

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_agents.rl.training import train
from competing_bandits_env.checks import check_count, check_names, check_seed
from competing_bandits_env.experiments.equilibria import error_rate
from competing_bandits_env.experiments.intervals import Interval, interval
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.experiments.payoffs.game import Role, roles_in
from competing_bandits_env.experiments.storage.folders import claim_folder
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.limits import check_workers
from competing_bandits_env.policy import BasePolicy, make_policy
from competing_bandits_env.policy.fingerprint import fingerprint
from competing_bandits_env.policy.pools import Pool, make_pool

MAX_GAMES = 10**7
_ARGUMENTS = ("n_games", "steps", "seed", "observation", "out", "workers", "progress", "config")


@dataclass(frozen=True)
class Reply:
    """A policy in one role, its share there, and its `gain` over the policy that it replaces."""

    policy: BasePolicy
    role: str
    share: float
    gain: Interval


@dataclass(frozen=True)
class Exploitability:
    """The replies that were found. The chance that any of their intervals misses is under 5%."""

    replies: tuple[Reply, ...]
    n_games: int

    @property
    def best(self) -> Reply:
        return max(self.replies, key=lambda reply: reply.gain.mean)

    @property
    def gain(self) -> Interval:
        """The most that a reply gains, or 0 if none does. It is a lower bound: a better reply may exist."""
        return Interval(*np.max([(0, 0, 0), *(reply.gain for reply in self.replies)], axis=0).tolist())

    def __str__(self) -> str:
        lines = [
            f"  {r.gain.text('+.3f')}  {r.policy.label} as {r.role}, with a share of {r.share:.3f}"
            for r in self.replies
        ]
        mean, low, high = self.gain
        return "\n".join(
            [
                f"What each reply gains, on {self.n_games:,} fresh games:",
                *lines,
                f"Exploitability: {mean:.3f} (95% interval {low:.3f} to {high:.3f}).",
                "This is a lower bound, since a better reply may exist.",
            ]
        )


def exploitability(
    policy: Any,
    n_games: int | None = None,
    *,
    steps: int | None = None,
    seed: int | None = 0,
    observation: str | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = False,
    config: MarketConfig | None = None,
    **settings: Any,
) -> Exploitability:
    """A lower bound on the market share that one firm gains by leaving a policy which all firms play.

    The replies are the best tuned classic, a firm trained from scratch, and one trained on from the policy if
    that is a trained firm. Where firms start unequal, each role is tried.

    Args:
        policy: Anything that `make_policy` accepts, or a mix as (policy, weight) pairs.
        n_games: Fresh games on which each reply is measured. By default 50,000, or fewer if they are costly.
        steps: The effort of training each reply. See `train`.
        seed: Fixes every result.
        observation: What a trained reply sees. By default as much as the policy does.
        out: A folder that keeps the trained replies, and lets a stopped call resume.
    """
    check_names("setting", settings, (*SETTINGS, *_ARGUMENTS))
    config, mix, seed = resolve_config(config, settings), make_pool(policy), check_seed(seed)
    matchups = {
        role.name: Matchup(config, mix, role.seats[0], check_workers(workers)) for role in duel_roles(config)
    }
    n_games = measuring_games(n_games, Matchup(config, mix))
    options: Any = {"steps": steps, "seed": seed, "observation": observation, "progress": progress}
    keeping: Any = tempfile.TemporaryDirectory() if out is None else claim_folder(out, "exploitability", {})
    with contextlib.ExitStack() as stack:
        folder, starts = Path(stack.enter_context(keeping)), dict.fromkeys([None, trained_member(mix)])
        found = {
            role: [
                reply
                for start in starts
                for reply in find_replies(matchup, folder / reply_name(role, start), start, **options)
            ]
            for role, matchup in matchups.items()
        }
    return measure(found, matchups, dict.fromkeys(matchups, mix), seed, n_games)


def duel_roles(config: MarketConfig) -> list[Role]:
    check_count("With replies, n_firms", config.n_firms, 2, 1000)
    return roles_in(config, ())


def measuring_games(n_games: int | None, matchup: Matchup) -> int:
    default = round(np.clip(50_000 / matchup.cost(), 2000, 50_000))
    return check_count("n_games", default if n_games is None else n_games, 2, MAX_GAMES)


def trained_member(mix: Pool) -> TrainedFirm | None:
    """The trained firm that a mix plays most often, if it plays any."""
    by_weight = (mix[at] for at in np.argsort(mix.weights)[::-1] if mix.weights[at])
    return next((policy for policy in by_weight if isinstance(policy, TrainedFirm)), None)


def reply_name(role: str, start: TrainedFirm | None = None) -> str:
    return ("reply" if role == "firm" else role.replace(" ", "-")) + "-trained-on" * bool(start)


def find_replies(
    matchup: Matchup, folder: Path, start: TrainedFirm | None, observation: str | None, **options: Any
) -> list[BasePolicy]:
    """A trained firm and the best tuned classic."""
    sees = observation or ("public" if any(p.observation == "public" for p in matchup.rivals) else "private")
    firm = train(
        folder,
        matchup.rivals,
        start=start if start and start.can_see(sees) else None,
        seat=matchup.seat,
        observation=sees,
        workers=matchup.workers,
        config=matchup.config,
        **options,
    )
    return [firm, make_policy(firm.record["comparison"]["classic"])]


def measure(
    found: dict[str, list[BasePolicy]],
    matchups: dict[str, Matchup],
    mixes: dict[str, Pool],
    seed: int,
    n_games: int,
) -> Exploitability:
    """For each role, play its mix and the replies on the same games, on which nothing was tuned."""
    # Two searches may find one classic. Replies are built in, so their fingerprints tell them apart.
    found = {role: list({(p.label, fingerprint(p)): p for p in own}.values()) for role, own in found.items()}
    rate, replies = error_rate(sum(map(len, found.values()))), []
    fresh = int(np.random.default_rng([seed, 2]).integers(2**41, 2**42))
    for role, policies in found.items():
        own, *shares = matchups[role].shares([mixes[role], *policies], fresh, n_games).T
        for policy, share in zip(policies, shares, strict=True):
            gain = Interval(*map(float, interval(share - own, (-1, 1), rate)))
            replies.append(Reply(policy, role, float(share.mean()), gain))
    return Exploitability(tuple(replies), n_games)
