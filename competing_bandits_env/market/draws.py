"""Random numbers.

The generator is counter-based (SplitMix64; Steele, Lea and Flood, 2014): draw number `i` under a key is a
hash of the two. The realisation table therefore needs no storage, and no game depends on another.
"""

import math

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.native.compiler import inline, outline
from competing_bandits_env.native.structs import Struct

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Stream(Struct):
    """Successive draws under one key."""

    position: np.uint64


@inline
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def bits_at(key: np.uint64, index: int) -> np.uint64:
    """Draw number `index` under `key`. It also serves as a key for further draws."""
    return scramble(key + np.uint64(index + 1) * _GOLDEN)


@inline
def _fraction(bits: np.uint64) -> float:
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inline
def uniform_at(key: np.uint64, index: int) -> float:
    return _fraction(bits_at(key, index))


@inline
def chance_at(key: np.uint64, index: int, chance: float) -> int:
    """1 if `uniform_at` is below `chance`, else 0. In integers, so that less has to wait for the draw."""
    return int(np.int64(bits_at(key, index) >> np.uint64(11)) < np.int64(np.ceil(chance * 2.0**53)))


@inline
def below_at(key: np.uint64, index: int, count: int) -> int:
    """`uniform_at` times `count` (at most 1,024), rounded down. In integers, which is quicker."""
    return int((np.int64(bits_at(key, index) >> np.uint64(11)) * count) >> 53)


@inline
def _next_bits(stream: Stream) -> np.uint64:
    stream.position += _GOLDEN
    return scramble(stream.position)


@inline
def uniform(stream: Stream) -> float:
    """Uniform on [0, 1)."""
    return _fraction(_next_bits(stream))


@inline
def below(stream: Stream, count: int) -> int:
    """Uniform on 0 to count - 1."""
    return int(uniform(stream) * count)


def _ziggurat() -> NDArray[np.float64]:
    """Right edges of 256 layers of equal area under exp(-x^2 / 2) (Marsaglia and Tsang, 2000)."""
    height = math.exp(-0.5 * _TAIL**2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / height, _TAIL]
    while len(edges) < 256:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-0.5 * edges[-1] ** 2))))
    return np.array([*edges, 0.0])


_TAIL = 3.6541528853610088
_EDGES = _ziggurat()
_HEIGHTS = np.exp(-0.5 * _EDGES**2)


@inline
def _propose_normal(stream: Stream) -> tuple[float, int, bool]:
    """A point in a layer of the ziggurat, the layer, and whether the point is surely under the curve."""
    bits = _next_bits(stream)
    layer = int(np.int64(bits & np.uint64(255)))
    x = (2.0 * _fraction(bits) - 1.0) * _EDGES[layer]
    return x, layer, abs(x) < _EDGES[layer + 1]


@inline
def normal(stream: Stream) -> float:
    while True:
        x, layer, is_sure = _propose_normal(stream)
        if is_sure:
            return x
        if layer == 0:
            return math.copysign(_normal_tail(stream), x)
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-0.5 * x * x):
            return x


@outline
def _normal_tail(stream: Stream) -> float:
    while True:
        excess = -math.log(1.0 - uniform(stream)) / _TAIL
        if -2.0 * math.log(1.0 - uniform(stream)) > excess * excess:
            return _TAIL + excess


@inline
def _root(d: float, x: float) -> float:
    """Gamma(d + 1/3) is proposed as d times the cube of this, for a normal x (Marsaglia and Tsang, 2000)."""
    return 1.0 + 1.0 / math.sqrt(9.0 * d) * x


@inline
def _surely_accepts(d: float, x: float, root: float, shortfall: float) -> bool:
    """The log of the chance of acceptance is at least -x^4 / (108 d min(1, root)), by the series for log.

    That is far tighter than the paper's bound, so the logarithms are seldom needed.
    """
    return shortfall * 108.0 * d * min(1.0, root) > (x * x) * (x * x)


@outline
def _gamma(stream: Stream, shape: float) -> float:
    """For a shape of 1 or more."""
    d = shape - 1.0 / 3.0
    while True:
        x = normal(stream)
        root = _root(d, x)
        if root > 0.0:
            v, shortfall = root * root * root, uniform(stream)
            if _surely_accepts(d, x, root, shortfall):
                return d * v
            if math.log(1.0 - shortfall) < 0.5 * (x * x) + d * (1.0 - v + math.log(v)):
                return d * v


@inline
def _first_try(stream: Stream, shape: float) -> tuple[float, bool]:
    """`_gamma`'s first proposal, and whether that is surely its answer. This has no branch."""
    d, (x, _, is_sure) = shape - 1.0 / 3.0, _propose_normal(stream)
    root = _root(d, x)
    return d * (root * root * root), is_sure & _surely_accepts(d, x, root, uniform(stream))


@inline
def beta(stream: Stream, a: float, b: float) -> float:
    """Beta(a, b), exactly in distribution."""
    start = stream.position
    if min(a, b) >= 1.0 and max(a, b) > 1.0:
        (x, is_x), (y, is_y) = _first_try(stream, a), _first_try(stream, b)
        if is_x & is_y:
            return x / (x + y)
        stream.position = start
    return _any_beta(stream, a, b)


@outline
def _any_beta(stream: Stream, a: float, b: float) -> float:
    if a == 1.0 and b == 1.0:
        return uniform(stream)
    x = _gamma(stream, a + 1.0 if a < 1.0 else a)
    y = _gamma(stream, b + 1.0 if b < 1.0 else b)
    if a < 1.0 or b < 1.0:
        # Gamma(a) is Gamma(a + 1) U^(1/a). In logarithms, so that tiny shapes do not give 0 / 0.
        shift = math.log(1.0 - uniform(stream)) / b if b < 1.0 else 0.0
        shift -= math.log(1.0 - uniform(stream)) / a if a < 1.0 else 0.0
        y *= math.exp(shift)
    return x / (x + y)


UNIFORM, BETA, NORMAL = range(3)


@inline
def draw(stream: Stream, kind: int, a: float, b: float) -> float:
    """One of the draws that a user's policy may ask for, with its parameters checked."""
    if kind == UNIFORM:
        return uniform(stream)
    if kind == NORMAL:
        if not b >= 0.0:
            raise ValueError("The deviation of a normal draw must be at least 0.")
        return a + b * normal(stream)
    if not (0.0 < a < math.inf and 0.0 < b < math.inf):
        raise ValueError("Both parameters of a Beta draw must be above 0, and finite.")
    return beta(stream, a, b)
