"""What a user's compiled policy is shown: the attributes and draws of `FirmView`, and `memory`."""

import numpy as np
from numba import types

from competing_bandits_env.market.draws import BETA, NORMAL, UNIFORM, draw
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.views import View, structure

_FIELDS = [
    *("n_arms", "horizon", "pulls", "successes", "customers", "last_arm", "last_reward"),
    *("reputation", "round", "phase", "observation"),
]
FIRM = View("firm", Firm, [*_FIELDS, "memory"])
FIRM_WITHOUT_MEMORY = FIRM.narrowed(_FIELDS)

# Numba requires each implementation to repeat its method's parameters exactly, so these have no annotations.
# mypy: allow-untyped-defs, disable-error-code="misc,return-value"


def _drawing(kind, a, b):
    """A function (firm, a, b) for one draw, or for an array of them if `a` or `b` is an array."""
    if not (isinstance(a, types.Array) or isinstance(b, types.Array)):
        return lambda firm, a, b: draw(structure(firm).stream, kind, float(a), float(b))

    def several(firm, a, b):
        a, b = a + 0.0 * b, b + 0.0 * a
        out = np.empty(a.shape)
        for index in np.ndindex(a.shape):
            out[index] = draw(structure(firm).stream, kind, a[index], b[index])
        return out

    return several


@FIRM.method("beta")
def _beta(firm, a, b):
    return _drawing(BETA, a, b)


@FIRM.method("normal")
def _normal(firm, mean=0.0, deviation=1.0):
    return lambda firm, mean=0.0, deviation=1.0: firm.shifted_normal(mean, deviation)


@FIRM.method("shifted_normal", listed=False)
def _shifted_normal(firm, a, b):
    return _drawing(NORMAL, a, b)


@FIRM.method("random")
def _random(firm, count=None):
    if not isinstance(count, types.Integer):
        return lambda firm, count=None: draw(structure(firm).stream, UNIFORM, 0.0, 0.0)
    return lambda firm, count=None: np.array([firm.random() for _ in range(count)])
