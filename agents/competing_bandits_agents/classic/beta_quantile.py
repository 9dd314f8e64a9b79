"""Quantiles of the Beta distribution for compiled code, which cannot be cached if it calls SciPy."""

import math

from competing_bandits_env.native.compiler import inline, outline


@inline
def _continued_fraction(a: float, b: float, x: float) -> float:
    """I_x(a, b) over x^a (1 - x)^b / B(a, b), for x below the mean (Abramowitz and Stegun, 26.5.8)."""
    # Numerators and denominators of the last two convergents, scaled so that the last denominator is 1.
    older, older_below, value = 0.0, 1.0, 1.0
    for m in range(1_000_000):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        older, older_below = value + odd * older, 1.0 + odd * older_below
        scale = 1.0 / (older_below + even)
        before, value = value, (older + even * value) * scale
        older, older_below = older * scale, older_below * scale
        if abs(value - before) < 1e-10 * value:
            break
    return value / a


@outline
def upper_quantile(a: float, b: float, tail: float) -> float:
    """The x that Beta(a, b) exceeds with chance `tail`."""
    if tail >= 1.0:
        return 0.0
    if a == 1.0:
        return -math.expm1(math.log(tail) / b)
    if b == 1.0:
        return math.exp(math.log1p(-tail) / a)
    log_tail, log_beta = math.log(tail), math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    # In log-odds the density is log-concave and near normal, so Newton's steps on the log of the tail
    # converge.
    root = math.sqrt(-2 * log_tail)
    z = root - (2.30753 + 0.27061 * root) / (1 + root * (0.99229 + 0.04481 * root))  # theirs too, 26.2.22
    odds = math.log(a / b) + z * math.sqrt(1 / a + 1 / b) + (z * z + 2) / 6 * (1 / b - 1 / a)
    odds = min(max(odds, -40.0), 40.0)
    for _ in range(200):
        ratio = math.exp(odds)
        x, rest = ratio / (1 + ratio), 1 / (1 + ratio)
        log_density = a * odds - (a + b) * math.log1p(ratio) - log_beta
        if x > (a + 1) / (a + b + 2):
            inverse_hazard = _continued_fraction(b, a, rest)
            excess = log_density + math.log(inverse_hazard) - log_tail
        else:
            above = max(1 - math.exp(log_density) * _continued_fraction(a, b, x), 1e-300)
            inverse_hazard, excess = above * math.exp(min(-log_density, 600.0)), math.log(above) - log_tail
        # Halley's correction, from the slope of the log density.
        step = excess * inverse_hazard
        bend = 1 + 0.5 * step * (a - (a + b) * x + 1 / inverse_hazard)
        step = min(max(step / bend if 0.5 < bend < 2 else step, -5.0), 5.0)
        odds += step
        if abs(step) * math.sqrt(1 + (a + b) * x * rest) < 1e-3 or abs(odds) > 600:
            break
    return 1 / (1 + math.exp(-odds))
