"""What a firm sees: `ARM_FEATURES` for each arm in turn, then `OWN_FEATURES`, all in [0, 1].

With drift come `DRIFT_FEATURES` for each arm in turn. A public observation ends with the rivals' reputations,
in the order of the firms.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.beliefs import belief_now
from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.state import COMPETITION, HEAD_START, WARM_START, Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.calls import call_at
from competing_bandits_env.native.compiler import inline, outline, unsigned

OBSERVATIONS = ("private", "public")
VIEWS = (None, "ranked", "raw")
ARM_FEATURES = {
    "mean": "Posterior mean under a Beta(1, 1) prior: (successes + 1) / (pulls + 2).",
    "spread": "Posterior standard deviation, as a fraction of the prior's.",
    "novelty": "1 / (pulls + 1).",
}
OWN_FEATURES = {
    "reputation": "The firm's reputation.",
    "window_fill": "The fraction of its reputation window that is filled.",
    "head_start": "1 if the coming round is in the head start.",
    "warm_start": "1 if the coming round is in the warm start.",
    "competition": "1 if the coming round is in the competition.",
    "phase_left": "The fraction of the current phase that is left.",
    "time_left": "The fraction of the whole game that is left.",
    "served": "1 if the firm served a customer in the last round.",
}
DRIFT_FEATURES = {
    "recent_mean": "What the arm's mean is expected to be now, given its results, their ages and `drift`.",
    "recent_spread": "Twice the standard deviation of that belief.",
    "staleness": "The chance that the mean has been redrawn since the arm's last result; 1 with none.",
}
N_ARM_FEATURES, N_OWN_FEATURES, N_DRIFT_FEATURES = map(len, (ARM_FEATURES, OWN_FEATURES, DRIFT_FEATURES))
MEAN, SPREAD, NOVELTY = range(N_ARM_FEATURES)
REPUTATION, WINDOW_FILL, PHASE, PHASE_LEFT, TIME_LEFT, SERVED = 0, 1, 2, 5, 6, 7


class Layout(NamedTuple):
    """Which features an observation has, and so where each of them is."""

    n_arms: int
    n_rivals: int = 0  # whose reputations it shows
    drift: bool = False
    view: str | None = None

    @property
    def size(self) -> int:
        if self.view == "raw":
            return self.n_arms + 1 + N_OWN_FEATURES + self.n_rivals
        return self.n_arms * (N_ARM_FEATURES + N_DRIFT_FEATURES * self.drift) + N_OWN_FEATURES + self.n_rivals

    def names(self) -> list[list[str]]:
        """The features in order, in groups. A group of the arms' features comes for each arm in turn."""
        first = [["last_arm"], ["last_reward"]] if self.view == "raw" else [list(ARM_FEATURES)]
        return [*first, list(OWN_FEATURES), *[list(DRIFT_FEATURES)] * self.drift, ["rival_reputations"]]

    def positions(self) -> dict[str, NDArray[np.int64]]:
        """Each feature's indices: one in all, one for each arm, or one for each rival."""
        counts = dict.fromkeys([*ARM_FEATURES, *DRIFT_FEATURES, "last_arm"], self.n_arms)
        counts["rival_reputations"] = self.n_rivals
        found, start = dict[str, NDArray[np.int64]](), 0
        for group in self.names():
            end = start + len(group) * counts.get(group[0], 1)
            found |= {name: np.arange(start + at, end, len(group)) for at, name in enumerate(group)}
            start = end
        return found


def layout_of(config: Any, observation: str = "private", view: str | None = None) -> Layout:
    n_rivals = (config.n_firms - 1) * (observation == "public")
    return Layout(config.n_arms, n_rivals, bool(config.drift) and view != "raw", view)


def observation_size(config: Any, observation: str = "private", view: str | None = None) -> int:
    return layout_of(config, observation, view).size


@hook
def observe_drift(firm: Firm) -> int:
    features = part(
        firm.features, firm.n_arms * N_ARM_FEATURES + N_OWN_FEATURES, firm.n_arms * N_DRIFT_FEATURES
    )
    for arm in range(firm.n_arms):
        at = arm * N_DRIFT_FEATURES
        features[at], features[at + 1], features[at + 2] = belief_now(firm, arm)
    return 0


@inline
def observe(firm: Firm, index: int) -> None:
    """Bring the observation of firm number `index` up to the start of the coming round."""
    unseen = firm.customers - firm.observed_customers
    if unseen == 1:
        observe_arm(firm, firm.last_arm)
    elif unseen != 0:
        _observe_all_arms(firm)
    firm.observed_customers = firm.customers

    own = part(firm.features, firm.n_arms * N_ARM_FEATURES, N_OWN_FEATURES)
    own[REPUTATION] = firm.reputation
    own[WINDOW_FILL] = firm.window_fill / firm.window
    own[PHASE + HEAD_START] = firm.phase == HEAD_START
    own[PHASE + WARM_START] = firm.phase == WARM_START
    own[PHASE + COMPETITION] = firm.phase == COMPETITION
    own[PHASE_LEFT] = (firm.phase_end - firm.round) / (firm.phase_end - firm.phase_start)
    own[TIME_LEFT] = (firm.n_rounds - firm.round) / firm.n_rounds
    own[SERVED] = firm.last_round_served == firm.round - 1
    if len(firm.rival_reputations):
        _observe_rivals(firm, index)
    if firm.believes:
        call_at(firm.observe_drift, (firm,))
    if firm.show:
        call_at(firm.show, (firm,))


@outline
def _observe_rivals(firm: Firm, index: int) -> None:
    for rival in range(len(firm.rival_reputations)):
        firm.rival_reputations[rival] = firm.reputations[unsigned(rival + (rival >= index))]


@outline
def _observe_all_arms(firm: Firm) -> None:
    for arm in range(firm.n_arms):
        observe_arm(firm, arm)


@inline
def observe_arm(firm: Firm, arm: int) -> None:
    features, pulls, start = firm.features, firm.pulls[arm], arm * N_ARM_FEATURES
    mean = (firm.successes[arm] + 1) / (pulls + 2)
    features[unsigned(start + MEAN)] = mean
    features[unsigned(start + SPREAD)] = math.sqrt(12.0 * mean * (1.0 - mean) / (pulls + 3))
    features[unsigned(start + NOVELTY)] = 1.0 / (pulls + 1)


def arm_counts(observation: NDArray[np.float32], n_arms: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each arm's pulls and successes, from an observation or a batch of them.

    Exact up to 4 million pulls of an arm, and to float32's seven digits beyond.
    """
    arms = np.asarray(observation, np.float64)[..., : n_arms * N_ARM_FEATURES]
    pulls = np.rint(1 / arms[..., NOVELTY::N_ARM_FEATURES] - 1)
    successes = np.rint(arms[..., MEAN::N_ARM_FEATURES] * (pulls + 2) - 1)
    return pulls.astype(np.int64), successes.clip(0, pulls).astype(np.int64)
