"""Playing a game twice, to refuse a plain policy whose games depend on more than the seed.

In the second playing each firm has a copy of the policy's code and variables as they were before any game. So
state that has leaked from another firm or game shows, even if it was set only once. A leak may
change few games, so more are played if the copies turn out to change their variables at all.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy.base import BasePolicy, BatchPolicy, Policy
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.plain import check_copyable
from competing_bandits_env.usercode.snapshots import Snapshot
from competing_bandits_env.usercode.streams import global_streams

MAX_TRIAL_ROUNDS = 20_000  # an environment's game may be all but endless
_MORE_GAMES = 10
_passed: set[int] = set()


def is_checked(policy: BasePolicy | None) -> bool:
    return isinstance(policy, Policy) and not policy.shared


def check_repeatable(policies: Iterable[BasePolicy | None], configs: Sequence[MarketConfig]) -> None:
    """Check policies whose real games cannot be played again, such as a learner's rivals.

    A copy of each takes every seat of a few trial games at once, which is the most that its state could mix.
    Customers are loyal there, so that one firm goes through a whole game.
    """
    for policy in {id(policy): policy for policy in policies if policy and is_checked(policy)}.values():
        check_copyable(policy)
        config = max(configs, key=lambda config: config.n_rounds).replace(choice="hardmax", loyalty=1.0)
        snapshot = Snapshot(policy)
        trial = hash((snapshot.pickled, repr(config)))
        if trial not in _passed and not snapshot.run(functools.partial(_passes_trial, config)):
            raise _unrepeatable([policy])
        if snapshot.is_whole:
            _passed.add(trial)


def _passes_trial(config: MarketConfig, copy: Callable[[], Any]) -> bool:
    seats, last = range(config.n_firms), min(config.n_rounds, MAX_TRIAL_ROUNDS)
    for games in (range(2), range(2, _MORE_GAMES)):
        together, has_changed = _play([copy()] * len(seats), config, 0, games, last)
        for place in range(len(games)):
            apart, _ = _play([copy() for _ in seats], config, 0, games[place : place + 1], last)
            if apart[0] != together[place]:
                return False
        if not has_changed:
            break
    return True


def _play(
    policies: Sequence[BasePolicy], config: MarketConfig, seed: int, indices: range, last_round: int
) -> tuple[list[int], bool]:
    """A hash of the arms in each game, and whether playing has changed the plain policies' variables."""
    games = Games(config, [[policy] for policy in policies], len(indices))

    def play() -> None:
        games.start(seed, indices)
        games.play_until(last_round)

    before = Snapshot(games.plain.policies).pickled
    games.plain.play_whole(play, set(global_streams()))
    return games.plain.arms_hashes(len(indices)), Snapshot(games.plain.policies).pickled != before


class Replay:
    """Checks a run of games between fixed policies. Make it before the run, and `confirm` afterwards."""

    def __init__(self, policies: Sequence[BasePolicy], config: MarketConfig) -> None:
        self._policies, self._config = policies, config
        self._seats = [seat for seat, policy in enumerate(policies) if is_checked(policy)]
        # A shared policy has moved on by then, and a batched one may round differently in a smaller batch.
        if any(policy.shared or isinstance(policy, BatchPolicy) for policy in policies):
            check_repeatable(policies, [config])
            self._seats = []
        for seat in self._seats:
            check_copyable(policies[seat])
        self._before = Snapshot([policies[seat] for seat in self._seats])

    def confirm(self, seed: int, games: range, shares: NDArray[Any], arms_hashes: NDArray[Any]) -> None:
        """For each policy, play again a late game in which it served many: there most can have leaked."""
        policies, late = self._policies, range(len(games) * 3 // 4, len(games))[::-1]
        rows = []
        for label in dict.fromkeys(policies[seat].label for seat in self._seats):
            seats = [seat for seat in self._seats if policies[seat].label == label]
            rows.append(late[np.argmax(shares[late][:, seats].max(axis=1))])
        has_changed = False
        for row in dict.fromkeys([*rows, *range(len(games))[-_MORE_GAMES:]]):
            if row in rows or has_changed:
                hashes, changes = self._before.run(functools.partial(self._play, seed, games[row : row + 1]))
                if hashes[0] != arms_hashes[row]:
                    raise _unrepeatable([policies[seat] for seat in self._seats])
                has_changed |= changes

    def _play(self, seed: int, game: range, copy: Callable[[], Any]) -> tuple[list[int], bool]:
        own = {seat: copy()[place] for place, seat in enumerate(self._seats)}
        policies = [own.get(seat, policy) for seat, policy in enumerate(self._policies)]
        return _play(policies, self._config, seed, game, self._config.n_rounds)


def _unrepeatable(suspects: Sequence[BasePolicy]) -> ValueError:
    labels = " or ".join(dict.fromkeys(repr(policy.label) for policy in suspects))
    return ValueError(
        f"Policy {labels} played one game twice with different arms. Keep its state on self, set in "
        "__init__: a global, a closure, a class variable or an option is shared by all firms and games. Draw "
        "from firm.rng or np.random, not from a generator of your own. If it is meant to learn across games "
        "or firms, use make_policy(policy, shared=True)."
    )
