"""A firm's result on a suite: its scores, its file and its picture."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.anchors import normalise
from competing_bandits_env.experiments.intervals import UNIT, Span, interval
from competing_bandits_env.experiments.storage.folders import package_version
from competing_bandits_env.files import read_text, write_text
from competing_bandits_env.scenarios import SUITE_VERSION

FORMAT_VERSION = 3
#: Seed k plays the games of this seed plus k. `train`, and environments with no seed, stay far below it.
SUITE_SEED = 2**63


@dataclass(frozen=True)
class Score:
    """A mean market share, the half-width of its 95% interval, and its normalised score if it has one."""

    name: str
    share: float
    ci95: float
    normalised: float | None = None

    @classmethod
    def of(cls, name: str, shares: NDArray[np.float64], span: Span = UNIT) -> "Score":
        estimate = interval(shares.ravel(), span)
        return cls(name, float(estimate.mean), float(estimate.half_width))

    def anchored(self, names: Sequence[str]) -> "Score":
        """With its normalised score, as a mean share over these scenarios."""
        return replace(self, normalised=normalise(self.share, names))

    def __str__(self) -> str:
        normalised = "" if self.normalised is None else f"   normalised {self.normalised:5.2f}"
        return f"{self.name:<16} {self.share:.3f} +- {self.ci95:.3f}{normalised}"


@dataclass(frozen=True)
class BenchmarkResult:
    """A firm's market share in each scenario, and `score`, their mean.

    Each has a `share`, a `ci95` and a `normalised` score, which is 0 for always pulling one arm and 1 for the
    tuned classic. That is None for a gain, and for a scenario or a rival of your own.

    Attributes:
        suite: Its name. Any other list of scenarios is `custom-` and a hash of the list.
        shares: (scenarios, seeds, games) Each game's share. A file in format 1 has none.
    """

    firm: str
    n_games: int
    scenarios: tuple[Score, ...]
    score: Score
    suite: str = "paper"
    seeds: tuple[int, ...] = (0,)
    shares: NDArray[np.float64] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(
        cls, firm: str, suite: str, names: list[str], seeds: tuple[int, ...], shares: Any, span: Span = UNIT
    ) -> "BenchmarkResult":
        rows = tuple(Score.of(name, each, span) for name, each in zip(names, shares, strict=True))
        # The scenarios share their random numbers, so the score's interval comes from game-by-game means.
        return cls(
            firm, shares.shape[2], rows, Score.of("Score", shares.mean(axis=0), span), suite, seeds, shares
        )

    @property
    def _names(self) -> list[str]:
        return [row.name for row in self.scenarios]

    def anchored(self) -> "BenchmarkResult":
        rows = tuple(row.anchored([row.name]) for row in self.scenarios)
        return replace(self, scenarios=rows, score=self.score.anchored(self._names))

    @property
    def by_seed(self) -> tuple[Score, ...]:
        """Each seed's score. They show how far training varies, which `score`'s interval does not."""
        if self.shares is None:
            return (self.score,)
        scores = (
            Score.of(f"Seed {seed}", row, (min(row.min(), 0), 1))
            for seed, row in zip(self.seeds, self.shares.mean(axis=0), strict=True)
        )
        return tuple(each if self.score.normalised is None else each.anchored(self._names) for each in scores)

    def to_array(self, normalised: bool = True) -> NDArray[np.float64]:
        """(seeds, scenarios) The normalised scores, or else the mean shares, as rliable takes them."""
        rows = self.scenarios
        shares = np.array([[row.share] for row in rows]) if self.shares is None else self.shares.mean(axis=2)
        if not normalised:
            return shares.T
        if missing := [row.name for row in rows if row.normalised is None]:
            raise ValueError(f"{missing[0]} has no normalised score here. For shares, pass normalised=False.")
        return np.column_stack([normalise(own, [row.name]) for row, own in zip(rows, shares, strict=True)])

    def __str__(self) -> str:
        return "\n".join(map(str, (*self.scenarios, *(self.by_seed if self.seeds[1:] else ()), self.score)))

    def shared_seeds(self, suite: str, seeds: Sequence[int]) -> tuple[int, ...]:
        """Those of `seeds` on which this result can be compared with another of `suite`. None is an error."""
        if self.shares is None:
            raise ValueError("A result in format 1 has no games to compare. Run its benchmark again.")
        if suite != self.suite:
            raise ValueError(f"These results are from different suites, {suite} and {self.suite}.")
        if not (shared := tuple(seed for seed in seeds if seed in self.seeds)):
            raise ValueError(f"These results share no seed: they have {tuple(seeds)} and {self.seeds}.")
        return shared

    def minus(self, other: "BenchmarkResult") -> "BenchmarkResult":
        """This firm's gain over another, game by game, on the seeds and games that both played."""
        seeds = self.shared_seeds(other.suite, other.shared_seeds(self.suite, self.seeds))
        n_games = min(self.n_games, other.n_games)
        ours, theirs = (
            np.take(np.asarray(each.shares), list(map(each.seeds.index, seeds)), axis=1)[..., :n_games]
            for each in (self, other)
        )
        firm = f"{self.firm} minus {other.firm}"
        return self.of(firm, self.suite, self._names, seeds, ours - theirs, (-1.0, 1.0))

    def to_dict(self) -> dict[str, Any]:
        about = {
            "format_version": FORMAT_VERSION,
            "suite_version": SUITE_VERSION,
            "package_version": package_version(),
        }
        return about | {
            "seed": SUITE_SEED,
            **asdict(self),
            "shares": None if self.shares is None else self.shares.tolist(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, with a line for each field."""
        lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in self.to_dict().items())
        write_text("{\n" + ",\n".join(lines) + "\n}\n", path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "BenchmarkResult":
        """Read a result that this release or an earlier one saved."""
        try:
            saved = json.loads(read_text(path))
            if saved["format_version"] > FORMAT_VERSION or saved["suite_version"] > SUITE_VERSION:
                raise ValueError("it is from a later release, so upgrade competing-bandits-env")
            rows, score = tuple(Score(**row) for row in saved["scenarios"]), Score(**saved["score"])
            seeds, shares = tuple(saved.get("seeds", [0])), saved.get("shares")
            shares = shares and np.array(shares, np.float64).reshape(len(rows), len(seeds), saved["n_games"])
            result = cls(
                saved["firm"], saved["n_games"], rows, score, saved.get("suite", "paper"), seeds, shares
            )
            # Earlier formats have no normalised scores, and only its name shows that a result is a gain.
            lacks_normalised = saved["format_version"] < 3 and " minus " not in result.firm
            return result.anchored() if lacks_normalised else result
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"Cannot read {path} as a benchmark result: {error}.") from None

    def plot(self, path: str | os.PathLike[str] | None = None, ax: Any = None) -> Any:
        """A bar chart, which is also written to `path` if one is given."""
        from competing_bandits_env.experiments.plotting import COLOURS, literal, new_figure, save_figure

        figure, axes = new_figure(size=(6.4, 1.6 + min(len(self.scenarios), 200) / 4), ax=ax)
        rows = (*self.scenarios, self.score)
        colours = [COLOURS[0]] * len(self.scenarios) + [COLOURS[1]]
        shares, errors = [row.share for row in rows], [row.ci95 for row in rows]
        bars = axes.barh([literal(row.name) for row in rows], shares, xerr=errors, color=colours)
        axes.bar_label(bars, fmt="%.3f", padding=4, bbox={"color": "white", "pad": 1})
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set(xlabel=f"Market share, with 95% interval ({self.n_games * len(self.seeds):,} games each)")
        normalised = (
            "" if self.score.normalised is None else f"\nNormalised score {self.score.normalised:.2f}"
        )
        axes.set_title(literal(f"{self.firm} on the {self.suite} suite") + normalised)
        if path is not None:
            save_figure(figure, path)
        return figure
