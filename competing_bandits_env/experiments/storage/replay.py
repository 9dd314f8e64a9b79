"""Playing stored games again, to see whether the user's code still plays as it did."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.result import Result
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy
from competing_bandits_env.policy.fingerprint import is_built_in

_MOST_GAMES, _MOST_ROUNDS = 32, 64 * 1024
#: What a replay compares. The regret is a sum of the arms' means, so almost any other arm changes it.
OUTCOMES = ("market_share", "end_of_game", "market_regret", "regret_before", "total_reward")

Item = TypeVar("Item")


def sample_size(config: MarketConfig) -> int:
    """How many games are a little: fewer if they are long."""
    return min(max(_MOST_ROUNDS // config.n_rounds, 1), _MOST_GAMES)


def first_games(result: Result) -> NDArray[np.float64]:
    """The outcomes of a result's first few games, one to a row."""
    return np.column_stack([getattr(result, name)[: sample_size(result.config)] for name in OUTCOMES])


def agree(ours: Any, theirs: Any) -> bool:
    """Whether outcomes differ by no more than the order of a sum explains."""
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-9, atol=1e-9)


def covering(items: Iterable[Item], parts: Callable[[Item], Iterable[Hashable]]) -> Iterator[Item]:
    """Each item that has a part which no earlier one has."""
    seen: set[Hashable] = set()
    for item in items:
        if new := set(parts(item)) - seen:
            seen |= new
            yield item


def users_code(firms: Iterable[BasePolicy], config: MarketConfig, key: str = "policies") -> list[str]:
    """The names, as a manifest has them, of what plays in these games and is not built in."""
    policies = dict.fromkeys(f"{key}.{policy.label}" for policy in firms if not is_built_in(policy))
    return [*policies, *(f"settings.{name}" for name, value in config.to_dict().items() if callable(value))]


def other_games(firms: Sequence[BasePolicy], config: MarketConfig, where: str, key: str = "policies") -> str:
    """For a refusal, what may have changed if a replay differs. The user's code comes first."""
    suspects = dict.fromkeys([*users_code(firms, config, key), *(f"{key}.{firm.label}" for firm in firms)])
    return f"{' or '.join(suspects)} ({where} now gives other games)"


def check_replayable(firms: Iterable[BasePolicy]) -> None:
    for policy in firms:
        if policy.shared:
            raise ValueError(
                f"Policy {policy.label!r} is shared, so what it learned in the stored games cannot be "
                "restored or checked, and the run cannot be resumed. Nothing was changed. Choose another "
                "folder with --out."
            )
