"""Direct search on market share, by an evolution strategy with mirrored trials (Salimans and others, 2017).

The two firms of a pair play the same games, so their difference owes little to luck. Each pair has games of
its own, so that no step suits one sample. The result is an average of the recent positions.

Among many weights, long strides would mostly follow noise, and short ones never leave the nearest habit. With
drift or public reputations, good play is far from any classic. There a new firm first takes long strides in a
few weights, and then short ones in all.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from competing_bandits_agents.classic.discounted import DiscountedIndex
from competing_bandits_agents.classic.greedy import EpsilonGreedy, Greedy
from competing_bandits_agents.rl import index
from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_agents.rl.storage import Arrays
from competing_bandits_env.checks import refusal
from competing_bandits_env.experiments.matchup import Floats, Matchup, Trial, forecasts
from competing_bandits_env.policy import BasePolicy, PolicyLike, make_policy
from competing_bandits_env.policy.pools import Pool

_PAIRS, _FEWEST_GAMES, _MOST_GAMES, _FEWEST_GENERATIONS = 16, 16, 256, 30
_COARSE_UNTIL = 0.4  # of the run
# How far each weight moves in a trial and in a generation's step, at the start and at the end of a stage.
_COARSE, _FINE = ((0.7, 0.25), (0.4, 0.1)), ((0.2, 0.08), (0.08, 0.015))
_WHOLE_GAMES_FROM = 0.6  # of the run. Until then games are cut short, if that tells how they end
_RECENCY = 4  # the average weighs generation g by about g to this power


def imitate(ranking: Sequence[BasePolicy], observation: str) -> TrainedFirm:
    """A learned index that starts as the first of these classics that it can stand for."""
    best: Any = next(
        p for p in ranking if isinstance(p, Greedy | DiscountedIndex) and not isinstance(p, EpsilonGreedy)
    )
    return TrainedFirm(
        index.imitation(getattr(best, "c", 0.0), best.prior, getattr(best, "decay", 1.0), observation)
    )


def starting_firm(start: PolicyLike, observation: str | None) -> TrainedFirm:
    """A user's `start`. A private index that is to see the rivals gains their features, with no weight."""
    firm = make_policy(start)
    if not isinstance(firm, TrainedFirm):
        raise refusal("start", firm.label, "a trained firm, such as 'generalist' or a .safetensors file")
    if observation in (None, firm.observation):
        return firm
    if not firm.can_see(str(observation)):
        raise refusal("observation", observation, f"{firm.observation!r}, which is what {firm.label!r} reads")
    return TrainedFirm(index.imitation(0, (1, 1), 1, "public") | firm.weights)


class Search:
    """Raises a firm's mean share over some matchups. Its course depends on its arguments alone.

    Args:
        budget: The steps of the whole run, where a step is the cost of one default game.
        self_play: Whether the firm itself takes the rivals' place.
        coarse: Whether to begin with long strides, which would spoil a firm that is already good.
        only: The names of the weights to vary, if not all.
    """

    def __init__(
        self,
        matchups: Sequence[Matchup],
        start: TrainedFirm,
        budget: int,
        seed: int,
        self_play: bool = False,
        coarse: bool = False,
        only: Sequence[str] | None = None,
    ) -> None:
        self._matchups, self._start, self._budget, self._seed, self._self_play = (
            matchups,
            start,
            budget,
            seed,
            self_play,
        )
        searched = start.form.searched([matchup.config for matchup in matchups])
        searched = {name: searched[name] for name in only or searched}
        self._names, self._is_free = list(searched), np.concatenate(list(searched.values()))
        self._position = self._average = np.concatenate(
            [start.weights[name] for name in self._names], dtype=float
        )
        self._coarse_until = _COARSE_UNTIL * coarse
        self._is_main = np.repeat(
            [name in index.MAIN for name in self._names], len(self._position) // len(self._names)
        )
        self.steps = self._generation = 0
        self._lengths = [
            self._facing(matchup).telling_length(
                start, seed % 2**33, int(np.clip(budget / matchup.cost() / 200, 50, 1000))
            )
            for matchup in matchups
        ]

    def _firm(self, position: Floats) -> TrainedFirm:
        parts = np.split(position, len(self._names))
        weights = self._start.weights | dict(zip(self._names, parts, strict=True))
        return TrainedFirm(weights, **self._start.options)

    def _facing(self, matchup: Matchup) -> Matchup:
        return replace(matchup, rivals=Pool([self._firm(self._position)])) if self._self_play else matchup

    def learn_until(self, steps: int, on_progress: Callable[[int], None]) -> None:
        while self.steps < steps:
            self._advance()
            on_progress(self.steps)

    def _advance(self) -> None:
        done, rng = self.steps / self._budget, np.random.default_rng([self._seed, 0, self._generation])
        matchups = [self._facing(matchup) for matchup in self._matchups]
        lengths = (
            self._lengths if done < _WHOLE_GAMES_FROM else [matchup.config.horizon for matchup in matchups]
        )
        places = (self._generation * _PAIRS + np.arange(_PAIRS)) % len(matchups)
        cost = 2 * sum(matchups[place].cost(lengths[place]) for place in places)
        n_games = int(np.clip(self._budget / _FEWEST_GENERATIONS / cost, _FEWEST_GAMES, _MOST_GAMES))

        size, seeds = len(self._position), rng.integers(2**33, size=_PAIRS).tolist()
        is_coarse = done < self._coarse_until
        part = (
            done / self._coarse_until if is_coarse else (done - self._coarse_until) / (1 - self._coarse_until)
        )
        spread, stride = np.array([1 - part, part]) @ (_COARSE if is_coarse else _FINE)
        directions = rng.normal(size=(_PAIRS, size)) * self._is_free * (self._is_main | (not is_coarse))
        shifts = directions * spread

        trials = [
            Trial(matchups[place], Pool([firm]), seed, range(n_games), lengths[place], tie_break=True)
            for place, seed, shift in zip(places, seeds, shifts, strict=True)
            for firm in (self._firm(self._position + shift), self._firm(self._position - shift))
        ]
        scores = np.array([shares.mean() for shares in forecasts(trials)])
        gains = scores[::2] - scores[1::2]
        # Fewer games say less, so they move the firm less.
        stride *= np.sqrt(n_games / _MOST_GAMES)
        self._position = self._position + stride * gains @ directions / max(np.linalg.norm(gains), 1e-12)
        self._generation, self.steps = self._generation + 1, self.steps + max(round(cost * n_games), 1)
        weight = (_RECENCY + 1) / (self._generation + _RECENCY)
        self._average = self._average + weight * (self._position - self._average)

    def firm(self) -> TrainedFirm:
        return self._firm(self._average)

    def state(self) -> Arrays:
        return {
            "position": self._position,
            "average": self._average,
            "generation": np.array([self._generation]),
        }

    def restore(self, state: Arrays, steps: int) -> None:
        self._position, self._average = state["position"], state["average"]
        self._generation, self.steps = state["generation"].item(), steps
