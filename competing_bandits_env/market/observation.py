"""What a firm sees: `ARM_FEATURES` for each arm in turn, then `OWN_FEATURES`, all in [0, 1].

A public observation ends with the rivals' reputations, in the order of the firms.
"""

import math

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.reputation import reputation
from competing_bandits_env.market.state import COMPETITION, HEAD_START, WARM_START, Firm, Game, Rules
from competing_bandits_env.native.compiler import inline, outline, unsigned

OBSERVATIONS = ("private", "public")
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
N_ARM_FEATURES, N_OWN_FEATURES = len(ARM_FEATURES), len(OWN_FEATURES)
MEAN, SPREAD, NOVELTY = range(N_ARM_FEATURES)
REPUTATION, WINDOW_FILL, PHASE, PHASE_LEFT, TIME_LEFT, SERVED = 0, 1, 2, 5, 6, 7


def observation_size(config: MarketConfig, observation: str = "private") -> int:
    rivals = config.n_firms - 1 if observation == "public" else 0
    return config.n_arms * N_ARM_FEATURES + N_OWN_FEATURES + rivals


@inline
def observe(game: Game, rules: Rules, firm_index: int) -> None:
    """Bring a firm's observation up to the start of the coming round."""
    firm = game.firms[firm_index]
    unseen = firm.customers - firm.observed_customers
    if unseen == 1:
        _observe_arm(firm, firm.last_arm)
    elif unseen != 0:
        _observe_all_arms(firm)
    firm.observed_customers = firm.customers
    firm.round, firm.phase, firm.reputation = game.round, game.phase, reputation(firm)

    features, own = firm.observation, firm.n_arms * N_ARM_FEATURES
    features[unsigned(own + REPUTATION)] = firm.reputation
    features[unsigned(own + WINDOW_FILL)] = firm.window_fill / rules.window
    features[unsigned(own + PHASE + HEAD_START)] = game.phase == HEAD_START
    features[unsigned(own + PHASE + WARM_START)] = game.phase == WARM_START
    features[unsigned(own + PHASE + COMPETITION)] = game.phase == COMPETITION
    features[unsigned(own + PHASE_LEFT)] = (game.phase_end - game.round) / (game.phase_end - game.phase_start)
    features[unsigned(own + TIME_LEFT)] = (rules.n_rounds - game.round) / rules.n_rounds
    features[unsigned(own + SERVED)] = firm.last_round_served == game.round - 1
    if len(features) > rules.private_size:
        _observe_rivals(game, firm_index)


@outline
def _observe_rivals(game: Game, firm_index: int) -> None:
    firm = game.firms[firm_index]
    start = firm.n_arms * N_ARM_FEATURES + N_OWN_FEATURES
    for rival in range(len(game.firms) - 1):
        firm.observation[start + rival] = reputation(game.firms[rival + (rival >= firm_index)])


@outline
def _observe_all_arms(firm: Firm) -> None:
    for arm in range(firm.n_arms):
        _observe_arm(firm, arm)


@inline
def _observe_arm(firm: Firm, arm: int) -> None:
    features, pulls, start = firm.observation, firm.pulls[unsigned(arm)], arm * N_ARM_FEATURES
    mean = (firm.successes[unsigned(arm)] + 1) / (pulls + 2)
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


def is_observation(batch: NDArray[np.float32], n_arms: int) -> bool:
    """Whether each row starts with features that hang together as the market's do."""
    rows = np.asarray(batch, np.float64)
    if not ((rows >= 0) & (rows <= 1)).all():
        return False
    arms, own = np.split(rows, [n_arms * N_ARM_FEATURES], axis=1)
    mean, spread, novelty = (arms[:, feature::N_ARM_FEATURES] for feature in (MEAN, SPREAD, NOVELTY))
    agree = np.allclose(spread**2 * (1 + 2 * novelty), 12 * mean * (1 - mean) * novelty, rtol=1e-2, atol=1e-5)
    return agree and bool(novelty.all() and (own[:, PHASE : PHASE + 3].sum(axis=1) == 1).all())
