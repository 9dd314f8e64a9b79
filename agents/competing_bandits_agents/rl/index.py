"""A learned index: `discounted_index`, with options that follow the firm's situation from round to round.

    knobs = the sum over features of the feature's value x its four weights
    c = knobs[0],  prior = (positive(knobs[1]), positive(knobs[2])),  1 / decay = 1 + max(knobs[3], 0)^2 / 100

One more result hardly changes what it knows of a familiar arm, so it keeps an arm with n discounted results
for n / 12 more customers in a row, up to 24, before it thinks again. That makes it several times faster. With
drift one result may be the first sign of a change, so it thinks in every round.

Every feature can be worked out from what the firm has observed. None reads a rule of the market.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.classic import discounting
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import COMPETITION, HEAD_START, WARM_START, Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, outline, unsigned
from competing_bandits_env.native.vectors import LANES, add_product, filled, lane, load
from competing_bandits_env.policy.base import seldom_drawing_kernel

#: A saved firm names these, so a feature's meaning must never change. Add a new one instead.
PRIVATE_FEATURES = {
    "constant": "1.",
    "head_start": "1 in the head start.",
    "warm_start": "1 in the warm start.",
    "free_rounds": "r / (r + 10), with r rounds left before the competition.",
    "unseen_rounds": "2r / (r + window) - 1 or else 0: above 0 while today's review will be gone by then.",
    "time_gone": "The fraction of the competition that is over.",
    "reputation": "4 x reputation - 2.",
    "lost": "The fraction of the competition's customers so far who went to rivals.",
    "streak": "s / (s + 50), with s competition customers in a row.",
    "just_back": "1 if a rival served the last competition customer.",
    "margin": "How far its reputation is above the lowest in this streak, x 5, up to 1.",
    "inexperience": "10 / (10 + results in its counts).",
    "experience": "n / (n + 200), with n results in its counts.",
    "last_mean": "4 x the posterior mean of its last arm - 2.",
    "poverty": "How far its reputation is below 0.4, x 4.",
    "proven_mean": "`last_mean` x `experience`.",
    "early_reputation": "`reputation` x `free_rounds`.",
    "fickleness": "k / (k + 2), if k streaks have ended with its reputation above their lowest.",
    "drift": "10 x the square root of `drift`, up to 1.",
}
PUBLIC_FEATURES = {
    "lead": "Its reputation less the best of its rivals', x 5, from -1 to 1.",
    "wide_lead": "How far that lead is above 0.2, x 5, up to 1.",
}
FEATURES = PRIVATE_FEATURES | PUBLIC_FEATURES
PREFIX = "index."
#: Four more weights, for drift, where a surprise may mean that an arm has changed. They say how much of the
#: arm's earlier failures and successes to forget after a failure, and then how much after a success.
DOUBT = "doubt"
_NAMES = (*FEATURES, DOUBT)
#: The weights that matter most.
MAIN = {
    PREFIX + name
    for name in ("constant", "head_start", "warm_start", "margin", "drift", *PUBLIC_FEATURES, DOUBT)
}

_N_PRIVATE = len(PRIVATE_FEATURES)
_DOUBT = LANES * len(FEATURES)
_START, _WINDOW, _DRIFT, _N_RIVALS = (LANES * len(_NAMES) + at for at in range(4))  # after the weights
_STREAK, _LOWEST, _SURPRISES, _THOUGHT_AT, _KEEPS_UNTIL, _NOTES = range(6)  # after the discounted counts
_RESULTS_PER_ROUND_KEPT, _MOST_KEPT = 12.0, 24.0

Weights = Mapping[str, NDArray[Any]]


@inline
def _unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inline
def _weigh(knobs: Any, weights: NDArray[np.float64], first: int, features: tuple[float, ...]) -> Any:
    for at in range(len(features)):
        knobs = add_product(knobs, filled(features[at]), load(weights, (first + at) * LANES))
    return knobs


@inline
def _private_features(firm: Firm, notes: NDArray[np.float64]) -> tuple[float, ...]:
    reputation = firm.reputation
    since, competing = firm.round - firm.params[_START], firm.phase == COMPETITION
    played, free = max(since, 0.0), max(-since, 0.0)
    stayed = played > 0 and firm.last_round_served == firm.round - 1
    notes[_STREAK] = streak = (notes[_STREAK] + firm.last_round_served - notes[_THOUGHT_AT] + 1.0) * stayed
    notes[_SURPRISES] += not stayed and firm.won > 0 and reputation > notes[_LOWEST]
    # Customers have chosen it at this reputation, so the rivals' are probably no higher.
    notes[_LOWEST] = lowest = min(notes[_LOWEST], reputation) if stayed else reputation
    known, arm = firm.customers + firm.borrowed, max(firm.last_arm, 0)
    free_rounds, experience = free / (free + 10.0), known / (known + 200.0)
    last_mean = 4.0 * (firm.successes[arm] + 1.0) / (firm.pulls[arm] + 2.0) - 2.0
    return (
        1.0,
        1.0 * (firm.phase == HEAD_START),
        1.0 * (firm.phase == WARM_START),
        free_rounds,
        0.0 if competing else _unit(2.0 * free / (free + firm.params[_WINDOW]) - 1.0),
        played / firm.horizon,
        4.0 * reputation - 2.0,
        (played - firm.won) / max(played, 1.0),
        streak / (streak + 50.0),
        1.0 * (played > 0 and not stayed),
        _unit(5.0 * (reputation - lowest)),
        10.0 / (known + 10.0),
        experience,
        last_mean,
        max(1.6 - 4.0 * reputation, 0.0),
        last_mean * experience,
        (4.0 * reputation - 2.0) * free_rounds,
        notes[_SURPRISES] / (notes[_SURPRISES] + 2.0),
        firm.params[_DRIFT],
    )


@inline
def _public_features(firm: Firm) -> tuple[float, ...]:
    best, seen = 0.0, firm.observation
    for at in range(len(seen) - int(firm.params[_N_RIVALS]), len(seen)):
        best = max(best, seen[unsigned(at)])
    lead = 5.0 * (firm.reputation - best)
    return min(max(lead, -1.0), 1.0), _unit(lead - 1.0)


@outline
def _think(firm: Firm, notes: NDArray[np.float64]) -> int:
    knobs = _weigh(filled(0.0), firm.params, 0, _private_features(firm, notes))
    if firm.params[_N_RIVALS]:
        knobs = _weigh(knobs, firm.params, _N_PRIVATE, _public_features(firm))
    rounds = firm.round - notes[_THOUGHT_AT] if firm.last_round_served == firm.round - 1 else 1.0
    # Squared, this is `positive`: close to exp near 0, and much cheaper.
    root, fading = (knobs + math.sqrt(knobs * knobs + 4.0)) * 0.5, max(lane(knobs, 3), 0.0)
    if firm.params[_DRIFT] and firm.customers:
        at = unsigned(_DOUBT + 2 * firm.last_reward)
        discounting.fade_last_arm(firm, firm.params[at], firm.params[at + unsigned(1)])
    discounting.discount(firm, 1.0 / (1.0 + 0.01 * fading * fading * rounds))
    prior = root * root + 1e-9
    arm = discounting.most_optimistic(firm, lane(prior, 1), lane(prior, 2), lane(knobs, 0), False)
    successes, failures = discounting.discounted_counts(firm, max(arm, 0))
    until = firm.round + min((successes + failures) / _RESULTS_PER_ROUND_KEPT, _MOST_KEPT) * (
        not firm.params[_DRIFT]
    )
    notes[_KEEPS_UNTIL] = until if firm.phase == COMPETITION else min(until, firm.params[_START] - 1.0)
    notes[_THOUGHT_AT] = firm.round
    return arm


@seldom_drawing_kernel
def _choose(firm: Firm) -> int:
    notes = part(firm.memory, len(firm.memory) - _NOTES, _NOTES)
    if firm.round > notes[_KEEPS_UNTIL] or firm.last_round_served != firm.round - 1:
        return _think(firm, notes)
    discounting.add_last_result(firm)
    notes[_LOWEST] = min(notes[_LOWEST], firm.reputation)
    return firm.last_arm


def imitation(c: float, prior: tuple[float, float], decay: float, observation: str) -> dict[str, Any]:
    """The weights that make every round's options these."""
    names = [name for name in _NAMES if observation == "public" or name not in PUBLIC_FEATURES]
    constant = [c, *(math.sqrt(p) - 1 / math.sqrt(p) for p in prior), 10 * math.sqrt(1 / decay - 1)]
    return {PREFIX + name: np.zeros(LANES) for name in names} | {PREFIX + "constant": np.array(constant)}


class IndexForm:
    """How a `TrainedFirm` plays weights that are named after `FEATURES`."""

    reads_drift = False

    def __init__(self, weights: Weights) -> None:
        self.observes = self.is_public = any(PREFIX + name in weights for name in PUBLIC_FEATURES)
        self.layout = {"index": [name for name in _NAMES if PREFIX + name in weights]}
        self.shapes = {PREFIX + name: (LANES,) for name in self.layout["index"]}

    def searched(self, configs: Sequence[MarketConfig]) -> dict[str, NDArray[np.bool_]]:
        """Which weights a search varies. Those of a feature that is always 0 would only wander."""
        occurs = {
            "head_start": any(config.head_start for config in configs),
            "unseen_rounds": any(config.head_start + config.warm_start > config.window for config in configs),
            DOUBT: any(config.drift for config in configs),
            "drift": len({config.drift for config in configs}) > 1,  # or else it is a constant
        }
        # Where arms never change, forgetting only does harm, and trials of it would drown out the rest.
        arms_change = any(config.drift or config.externality is not None for config in configs)
        knobs = np.array([True, True, True, arms_change])
        return {PREFIX + name: knobs for name in self.layout["index"] if occurs.get(name, True)}

    def check_market(self, label: str, config: MarketConfig) -> None:
        """It plays every market."""

    def address(self) -> int:
        return _choose.address

    def parameters(self, weights: Weights, config: MarketConfig) -> NDArray[np.float64]:
        rows = [weights.get(PREFIX + name, np.zeros(LANES)) for name in _NAMES]
        rows[-1] = 1 / (1 + 0.1 * np.maximum(rows[-1], 0, dtype=float) ** 2)  # the fractions kept
        start, drift = config.head_start + config.warm_start, min(10 * math.sqrt(config.drift), 1)
        return np.concatenate([*rows, [start, config.window, drift, (config.n_firms - 1) * self.is_public]])

    def memory_size(self, n_arms: int) -> int:
        return discounting.memory_size(n_arms) + _NOTES
