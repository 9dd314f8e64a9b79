"""The Gittins index: the sure reward at which a player who discounts would as soon retire as pull an arm.

Gittins (1979). With mean m = a / (a + b), the worth of pulling on from Beta(a, b), beyond a sure reward g, is

    W(a, b) = m - g + discount x (m max(W(a + 1, b), 0) + (1 - m) max(W(a, b + 1), 0))

and the index is the g at which that is 0. A table holds it for an arm's first pulls. After those, its
distance from the mean falls as 1 / (a + b) (Brezzi and Lai, 2002), from its value in the table's last row.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numba import float64, int64
from numpy.typing import NDArray

from competing_bandits_agents.classic.posterior import FIRST_OF_TIES, OWN_OPTIONS, BayesianPolicy, posterior
from competing_bandits_env.checks import check_number
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline, kernel, unsigned
from competing_bandits_env.policy.base import seldom_drawing_kernel
from competing_bandits_env.policy.leader import SCORES, best_arm_by

MAX_DISCOUNT = 0.995  # the table grows as 1 / (1 - discount)^2
_LAST_ROW, _TABLE = OWN_OPTIONS, OWN_OPTIONS + 1  # row n of the table has the bonus for 0 to n successes
_STEPS = 1000  # sure rewards that are tried


@kernel(float64, float64, float64, int64, float64[:, ::1], float64[::1])
def _fill(
    a: float,
    b: float,
    discount: float,
    last_row: int,
    worths: NDArray[np.float64],
    table: NDArray[np.float64],
) -> int:
    """Work backwards from the last row of `worths`, which has a column for each sure reward."""
    depth = len(worths) - 1
    for pulls in range(depth, -1, -1):
        for wins in range(pulls + 1):
            mean, here = (a + wins) / (a + b + pulls), worths[wins]
            if pulls == depth:  # too far off for what is learned later to matter
                for step in range(_STEPS + 1):
                    here[step] = (mean - step / _STEPS) / (1 - discount)
                continue
            after_win, win, loss = worths[wins + 1], discount * mean, discount * (1 - mean)
            for step in range(_STEPS + 1):
                here[step] = (
                    mean - step * (1 / _STEPS) + win * max(after_win[step], 0) + loss * max(here[step], 0)
                )
            if pulls <= last_row:
                step = min(int(mean * _STEPS), _STEPS - 1)
                while step < _STEPS - 1 and here[step + 1] > 0:
                    step += 1
                index = (step + here[step] / (here[step] - here[step + 1])) / _STEPS
                table[pulls * (pulls + 1) // 2 + wins] = index - mean
    return 0


@functools.lru_cache(16)
def _table(prior: tuple[float, float], discount: float) -> NDArray[np.float64]:
    """The last row's number, then the table."""
    last_row = max(200, math.ceil(5 / (1 - discount)))
    depth, table = last_row + math.ceil(4 / (1 - discount)), np.empty((last_row + 1) * (last_row + 2) // 2)
    _fill.call(*prior, discount, last_row, np.zeros((depth + 1, _STEPS + 1)), table)
    return np.append(last_row, table)


@inline
def gittins_index(firm: Firm, arm: int) -> float:
    (a, b), pulls, last_row = posterior(firm, arm), firm.pulls[arm], int(firm.params[_LAST_ROW])
    mean = a / (a + b)
    if pulls <= last_row:
        return mean + firm.params[unsigned(_TABLE + pulls * (pulls + 1) // 2 + firm.successes[arm])]
    weight = a + b - (pulls - last_row)  # of a posterior in the last row
    wins = min(max(mean * weight - (a - firm.successes[arm]), 0.0), last_row - 1e-9)
    at, beyond = _TABLE + last_row * (last_row + 1) // 2 + int(wins), wins - int(wins)
    bonus = (1 - beyond) * firm.params[unsigned(at)] + beyond * firm.params[unsigned(at + 1)]
    return mean + bonus * weight / (a + b)


_best_arm = best_arm_by(gittins_index, own_counts=True)


@seldom_drawing_kernel
def _choose(firm: Firm) -> int:
    return _best_arm(firm, firm.params[FIRST_OF_TIES] != 0.0)


@dataclass(kw_only=True)
class Gittins(BayesianPolicy):
    """The arm whose Beta posterior has the highest Gittins index, to 0.001."""

    discount: float = 0.95

    names = ("gittins",)
    choose = _choose

    def __post_init__(self) -> None:
        super().__post_init__()
        self.discount = check_number("discount", self.discount, 0, MAX_DISCOUNT)

    def parameters(self, config: MarketConfig) -> NDArray[np.float64]:
        return np.append(super().parameters(config), _table(self.prior, self.discount))

    def memory_size(self, config: MarketConfig) -> int:
        return SCORES + config.n_arms
