"""Thompson sampling, exact in distribution but with few Beta draws.

Only the highest sample matters, and it nearly always lies above some threshold. Arms that often reach the
threshold are *contenders*, and are sampled outright. The rest are *long shots*. A Beta density with both
parameters at least 1 is log-concave, so above the threshold it lies under its exponential tangent. A long
shot enters a round with chance equal to the area under that envelope, proposes a value from it, and keeps the
value with chance density / envelope. That gives each value above the threshold exactly its true density.
One uniform draw usually shows that no long shot enters. If no sample at all exceeds the threshold, the long
shots are sampled given that they lie below it.

The threshold is set from earlier rounds, so it affects the speed and never the distribution.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.classic.posterior import FIRST_OF_TIES, BayesianPolicy, posterior
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.draws import beta, uniform
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, inline_view, outline, unsigned
from competing_bandits_env.policy.base import policy_kernel
from competing_bandits_env.policy.leader import only_last_arm_changed

# firm.memory holds these, then each arm's chance of entering, then the list of contenders.
_HEARD, _THRESHOLD, _NONE_ENTER, _N_CONTENDERS, _ROUNDS_LEFT, _COUNT, _SUM, _SQUARES, _CHANCES = range(9)
_CONTENDER = -1.0  # in place of a chance
_MAX_CHANCE = 0.25  # above this, sampling an arm outright is cheaper
_MAX_PULLS = 1e6  # above this, the density's constant loses digits
_MIN_ROUNDS = 10  # between two choices of threshold
_MISS_COST = 8  # rounds by which a sample below the threshold hastens the next choice


@inline_view
def _contenders(firm: Firm) -> NDArray[np.int16]:
    """Four arms to a float, which keeps a game's record small."""
    return part(firm.memory, _CHANCES + firm.n_arms, (firm.n_arms + 3) >> 2).view(np.int16)


@policy_kernel
def _choose(firm: Firm) -> int:
    memory, only_own = firm.memory, only_last_arm_changed(firm, _HEARD)
    if memory[_ROUNDS_LEFT] <= 0.0:
        _set_threshold(firm)
    elif not only_own:
        _classify_all(firm)
    elif memory[unsigned(_CHANCES + firm.last_arm)] != _CONTENDER:
        _classify(firm, firm.last_arm)
        _multiply_chances(firm)

    best_arm, best, n_tied = 0, -1.0, 1
    for index in range(int(memory[_N_CONTENDERS])):
        arm: Any = np.int64(_contenders(firm)[unsigned(index)])
        a, b = posterior(firm, arm)
        sample = beta(firm.stream, a, b)
        if sample == best and not firm.params[FIRST_OF_TIES]:
            n_tied += 1
            best_arm = arm if uniform(firm.stream) * n_tied < 1.0 else best_arm
        best_arm, best, n_tied = (arm, sample, 1) if sample > best else (best_arm, best, n_tied)
    if memory[_N_CONTENDERS] == 1.0:  # as a branch, this lets the CPU go on before the sample is known
        best_arm = np.int64(_contenders(firm)[0])  # type: ignore[assignment]
    draw = uniform(firm.stream)
    if draw >= memory[_NONE_ENTER]:
        best_arm, best = _sample_above(firm, draw, best_arm, best)
    if best <= memory[_THRESHOLD]:
        best_arm, best = _sample_below(firm, best_arm, best)
        memory[_ROUNDS_LEFT] -= _MISS_COST

    memory[_ROUNDS_LEFT] -= 1.0
    memory[_COUNT] += 1.0
    memory[_SUM] += best
    memory[_SQUARES] += best * best
    return best_arm


@outline
def _set_threshold(firm: Firm) -> None:
    """Put the threshold two standard deviations below the mean of the recent winning samples."""
    memory = firm.memory
    memory[_THRESHOLD] = 0.0
    if memory[_COUNT] > 1.0:
        mean = memory[_SUM] / memory[_COUNT]
        memory[_THRESHOLD] = mean - 2.0 * math.sqrt(max(memory[_SQUARES] / memory[_COUNT] - mean * mean, 0.0))
    memory[_COUNT] = memory[_SUM] = memory[_SQUARES] = 0.0
    memory[_ROUNDS_LEFT] = _MIN_ROUNDS + firm.customers // 2
    _classify_all(firm)


@outline
def _classify_all(firm: Firm) -> None:
    firm.memory[_N_CONTENDERS] = 0.0
    for arm in range(firm.n_arms):
        _classify(firm, arm)
    _multiply_chances(firm)


@inline
def _decay(a: float, b: float, threshold: float) -> float:
    """The rate at which the log density falls at the threshold. Kept off zero, where the envelope is flat."""
    rate = (b - 1.0) / (1.0 - threshold) - (a - 1.0) / threshold
    return rate if rate != 0.0 else 1e-100


@outline
def _classify(firm: Firm, arm: int) -> None:
    """Store a long shot's chance of entering, or add the arm to the contenders."""
    memory = firm.memory
    threshold, chance = memory[_THRESHOLD], 1.0
    a, b = posterior(firm, arm)
    if 0.0 < threshold < 1.0 and min(a, b) >= 1.0 and a + b < _MAX_PULLS and a < threshold * (a + b):
        rate = _decay(a, b, threshold)
        log_density = (a - 1.0) * math.log(threshold) + (b - 1.0) * math.log1p(-threshold)
        log_density += math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
        chance = math.exp(log_density) * -math.expm1(-rate * (1.0 - threshold)) / rate
    if chance < _MAX_CHANCE:
        memory[_CHANCES + arm] = chance
    else:
        memory[_CHANCES + arm] = _CONTENDER
        _contenders(firm)[int(memory[_N_CONTENDERS])] = arm
        memory[_N_CONTENDERS] += 1.0


@outline
def _multiply_chances(firm: Firm) -> None:
    none_enter = 1.0
    for arm in range(firm.n_arms):
        none_enter *= 1.0 - max(firm.memory[_CHANCES + arm], 0.0)
    firm.memory[_NONE_ENTER] = none_enter


@outline
def _sample_above(firm: Firm, draw: float, best_arm: int, best: float) -> tuple[int, float]:
    """Let long shots enter. The next to do so is where the chance that none has falls to `draw`."""
    threshold, none_enter = firm.memory[_THRESHOLD], 1.0
    for arm in range(firm.n_arms):
        none_enter *= 1.0 - max(firm.memory[_CHANCES + arm], 0.0)
        if draw >= none_enter:
            a, b = posterior(firm, arm)
            rate = _decay(a, b, threshold)
            excess = -math.log1p(uniform(firm.stream) * math.expm1(-rate * (1.0 - threshold))) / rate
            # A proposal that cannot win needs no test: `best` is then above the threshold either way.
            if threshold + excess > best:
                log_ratio = (a - 1.0) * math.log1p(excess / threshold) + rate * excess
                log_ratio += (b - 1.0) * math.log1p(-excess / (1.0 - threshold))
                if uniform(firm.stream) < math.exp(log_ratio):
                    best_arm, best = arm, threshold + excess
            draw, none_enter = uniform(firm.stream), 1.0
    return best_arm, best


@outline
def _sample_below(firm: Firm, best_arm: int, best: float) -> tuple[int, float]:
    """Sample the long shots, given that none exceeds the threshold."""
    for arm in range(firm.n_arms):
        if firm.memory[_CHANCES + arm] != _CONTENDER:
            a, b = posterior(firm, arm)
            sample = beta(firm.stream, a, b)
            while sample > firm.memory[_THRESHOLD]:
                sample = beta(firm.stream, a, b)
            if sample > best:
                best_arm, best = arm, sample
    return best_arm, best


class Thompson(BayesianPolicy):
    """TS in Aridor et al. (2019): the arm with the highest sample from its posterior."""

    names = ("thompson", "ts")
    choose = _choose

    def memory_size(self, config: MarketConfig) -> int:
        return _CHANCES + config.n_arms + (config.n_arms + 3) // 4
