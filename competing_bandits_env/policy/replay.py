"""Playing a game twice, to refuse a plain policy whose games depend on more than the seed.

In the second playing each firm has a copy of the policy's code and variables as they were before any game. So
state that has leaked from another firm or game shows, even if it was set only once.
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

MAX_TRIAL_ROUNDS = 20_000  # an environment's game may be all but endless
_passed: set[int] = set()


def is_checked(policy: BasePolicy | None) -> bool:
    return isinstance(policy, Policy) and not policy.shared


def check_repeatable(policies: Iterable[BasePolicy | None], configs: Sequence[MarketConfig]) -> None:
    """Check policies whose real games cannot be played again, such as a learner's rivals.

    A copy of each takes every seat of two trial games at once, which is the most that its state could mix.
    """
    config = max(configs, key=lambda config: config.n_rounds)
    for policy in {id(policy): policy for policy in policies if policy and is_checked(policy)}.values():
        check_copyable(policy)
        snapshot = Snapshot(policy)
        trial = hash((snapshot.pickled, repr(config)))
        if trial not in _passed and not snapshot.run(functools.partial(_passes_trial, config)):
            raise _unrepeatable([policy])
        if snapshot.is_whole:
            _passed.add(trial)


def _passes_trial(config: MarketConfig, copy: Callable[[], Any]) -> bool:
    seats, last = range(config.n_firms), min(config.n_rounds, MAX_TRIAL_ROUNDS)
    together = _arms_played([copy()] * len(seats), config, 0, [0, 1], last)
    return together == [_arms_played([copy() for _ in seats], config, 0, [game], last)[0] for game in (0, 1)]


def _arms_played(
    policies: Sequence[BasePolicy], config: MarketConfig, seed: int, indices: list[int], last_round: int
) -> list[int]:
    games = Games(config, [[policy] for policy in policies], len(indices))

    def play() -> None:
        games.start(seed, indices)
        games.play_until(last_round)

    games.plain.play_quickly(play)
    return games.plain.arms_hashes(len(indices))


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
        self._before = self._seats and Snapshot([policies[seat] for seat in self._seats])

    def confirm(self, seed: int, games: range, shares: NDArray[Any], arms_hashes: NDArray[Any]) -> None:
        """For each policy, play again a late game in which it served many: there most can have leaked."""
        policies, late = self._policies, range(len(games) * 3 // 4, len(games))[::-1]
        rows = set()
        for label in {policies[seat].label for seat in self._seats}:
            seats = [seat for seat in self._seats if policies[seat].label == label]
            rows.add(late[np.argmax(shares[late][:, seats].max(axis=1))])
        for row in rows:
            assert self._before
            if self._before.run(functools.partial(self._play, seed, games[row])) != arms_hashes[row]:
                raise _unrepeatable([policies[seat] for seat in self._seats])

    def _play(self, seed: int, index: int, copy: Callable[[], Any]) -> int:
        own = {seat: copy()[place] for place, seat in enumerate(self._seats)}
        policies = [own.get(seat, policy) for seat, policy in enumerate(self._policies)]
        return _arms_played(policies, self._config, seed, [index], self._config.n_rounds)[0]


def _unrepeatable(suspects: Sequence[BasePolicy]) -> ValueError:
    labels = " or ".join(dict.fromkeys(repr(policy.label) for policy in suspects))
    return ValueError(
        f"Policy {labels} played one game twice with different arms. Keep its state on self, set in "
        "__init__: a global, a closure, a class variable or an option is shared by all firms and games. Draw "
        "from firm.rng or np.random, not from a generator of your own. If it is meant to learn across games "
        "or firms, use make_policy(policy, shared=True)."
    )
