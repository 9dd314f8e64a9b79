"""Keeping the games of one market and seed, so that asking for more plays only the new ones."""

from collections.abc import Sequence

from competing_bandits_env.experiments.result import Result
from competing_bandits_env.experiments.simulation.api import play_games
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.limits import check_workers
from competing_bandits_env.policy import BasePolicy


class Archive:
    """It knows a policy as an object. `every` and `details` are `simulate`'s `trajectories` and `details`."""

    def __init__(
        self,
        config: MarketConfig,
        seed: int,
        workers: int | None = None,
        every: int = 0,
        details: bool = False,
    ) -> None:
        self.config, self.seed, self.details = config, seed, bool(details)
        self._workers, self._every = check_workers(workers), every
        self._results: dict[tuple[int, ...], Result] = {}
        self._policies: dict[int, BasePolicy] = {}  # kept alive, so that no other takes an id

    def result(self, firms: Sequence[BasePolicy], n_games: int) -> Result:
        """The first `n_games` games of these firms."""
        key = tuple(map(id, firms))
        self._policies.update(zip(key, firms, strict=True))
        kept = self._results.get(key)
        if kept is None or kept.n_games < n_games:
            games = range(kept.n_games if kept else 0, n_games)
            new = play_games(firms, self.config, self.seed, games, self._workers, self._every, self.details)
            self._results[key] = kept = kept.followed_by(new) if kept else new
        return kept if kept.n_games == n_games else kept.select(slice(n_games))
