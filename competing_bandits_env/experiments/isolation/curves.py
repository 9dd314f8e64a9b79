"""The course of each policy's reputation when it plays alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.checks import check_choice, check_count, check_names, check_seed, refusal
from competing_bandits_env.experiments.intervals import interval
from competing_bandits_env.experiments.labels import distinct_labels
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.experiments.storage.tables import mean_columns
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market import limits
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.trace import traced_rounds
from competing_bandits_env.policy import PolicyLike
from competing_bandits_env.policy.registry import make_policies

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Curve = tuple[NDArray[np.float64], NDArray[np.float64]]  # a mean at each point, and its 95% half-width


@dataclass(frozen=True, eq=False)
class Isolation:
    """How policies fare alone on the same games. Methods take policies by their labels.

    Attributes:
        config: The market.
        seed: The seed.
        rounds: (points,) Rounds played at each point.
        reputation: For each label, (games, points) the firm's reputation.
        reward: For each label, (games, points) its mean reward since the point before.
    """

    config: MarketConfig
    seed: int
    rounds: NDArray[np.int64]
    reputation: dict[str, NDArray[np.float32]]
    reward: dict[str, NDArray[np.float32]]

    def __repr__(self) -> str:
        return f"Isolation({', '.join(self.reputation)}; {self.config.n_rounds:,} rounds, seed {self.seed})"

    def _of(self, label: str) -> NDArray[np.float32]:
        return self.reputation[check_choice("The label", label, self.reputation)]

    def mean_reputation(self, label: str) -> Curve:
        """The mean reputation at each point, and the half-width of its 95% interval."""
        return _curve(self._of(label))

    def leads(self, label: str, rival: str) -> NDArray[np.float32]:
        """(games, points) 1 where `label` is ahead in reputation, 0 where behind, a half for a tie."""
        return (1 + np.sign(self._of(label) - self._of(rival))) / 2

    def relative_reputation(self, label: str, rival: str) -> Curve:
        """The fraction of games in which `label` has the higher reputation, and its 95% half-width.

        A tie counts as a half, since a customer would toss a coin.
        """
        return _curve(self.leads(label, rival))

    def disadvantage_period(self, label: str, rival: str = "greedy") -> tuple[int, int] | None:
        """The first and last round of the longest stretch with relative reputation clearly below a half."""
        mean, half_width = self.relative_reputation(label, rival)
        edges = np.flatnonzero(np.diff(mean + half_width < 0.5, prepend=False, append=False))
        stretches = [
            (int(self.rounds[start]), int(self.rounds[end - 1])) for start, end in edges.reshape(-1, 2)
        ]
        return max(stretches, key=lambda stretch: stretch[1] - stretch[0], default=None)

    def reputations_at(self, label: str, round_number: int) -> NDArray[np.float32]:
        """(games,) The distribution of reputation after that many rounds."""
        if round_number not in self.rounds:
            raise refusal(
                "round_number", round_number, f"a multiple of {self.rounds[0]} up to {self.rounds[-1]}"
            )
        return self._of(label)[:, np.searchsorted(self.rounds, round_number)]

    def differences_at(self, label: str, rival: str, round_number: int) -> NDArray[np.float32]:
        """(games,) The reputation of `label` less that of `rival`, game by game."""
        return self.reputations_at(label, round_number) - self.reputations_at(rival, round_number)

    def to_dataframe(self) -> "pd.DataFrame":
        """A tidy table of mean reputation and reward, with one row for each point of each policy."""
        with needs_extra("studies"):
            import pandas as pd

        def curves(label: str) -> "pd.DataFrame":
            means = mean_columns(
                {"reputation": interval(self.reputation[label]), "reward": interval(self.reward[label])}
            )
            return pd.DataFrame({"policy": label, "round": self.rounds, **means})

        return pd.concat(map(curves, self.reputation), ignore_index=True)

    def plot(self, rival: str = "greedy", ax: Any = None) -> "Figure":
        """Mean reputation, reputation relative to `rival`, and the distribution of the last reputations.

        `ax` is three axes to draw on.
        """
        from competing_bandits_env.experiments.isolation.plots import overview

        return overview(self, rival, ax)


def _curve(samples: NDArray[np.float32]) -> Curve:
    estimate = interval(samples)
    return estimate.mean, estimate.half_width


def isolation(
    policies: Sequence[PolicyLike],
    n_games: int = 1000,
    *,
    every: int = 1,
    seed: int | None = 0,
    workers: int | None = None,
    config: MarketConfig | None = None,
    **settings: Any,
) -> Isolation:
    """Play each policy as a monopolist on the same games, and keep the course of its reputation.

    Args:
        policies: In any form that `make_policy` accepts.
        n_games: Games for each policy.
        every: Keep one point in this many rounds.
        seed: Fixes every result. None draws a fresh seed, which the result records.
        workers: Threads to use; all cores by default.
        config: Settings to start from. Without it there is no warm start.
        **settings: Any of `MarketConfig`'s.
    """
    check_names("setting", settings, (*SETTINGS, "n_games", "every", "seed", "workers", "config"))
    config = resolve_config(config or MarketConfig(warm_start=0), settings, n_firms=1)
    firms, seed = make_policies("policies", policies), check_seed(seed)
    n_games = check_count("n_games", n_games, 2, limits.MAX_GAMES)
    every = check_count("every", every, 1, limits.MAX_ROUNDS)
    limits.check_size(
        f"The reputations of {len(firms)} policies in n_games={n_games:,}",
        8 * len(firms) * n_games * (config.n_rounds // every),
        "Play fewer games, or keep one point in k rounds with every=k.",
    )
    reputation, reward = {}, {}
    for label, firm in zip(distinct_labels(firms), firms, strict=True):
        course = simulate(
            [firm], n_games, seed=seed, workers=workers, trajectories=every, config=config
        ).trajectories
        assert course is not None
        reputation[label] = course.reputation[:, :, 0]
        reward[label] = (np.diff(course.reward, prepend=0) / np.diff(course.rounds, prepend=0)).astype(
            np.float32
        )
    return Isolation(config, seed, traced_rounds(config, min(every, config.n_rounds)), reputation, reward)
