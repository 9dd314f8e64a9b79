"""What a user's compiled policy is shown: the attributes and draws of `FirmView`, and `memory`.

The market's own counts are unsigned and 32 bits wide, so a user's arithmetic on them could wrap round. The
policy sees a 64-bit copy instead, which lies at the end of the firm's memory.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from competing_bandits_env.market.draws import BETA, NORMAL, UNIFORM, draw
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, inline_view, outline, unsigned
from competing_bandits_env.native.views import Computed, View, structure
from competing_bandits_env.policy.leader import only_last_arm_changed


@inline
def counts_size(n_arms: int) -> int:
    """The floats of memory that the copy takes: one to keep it up to date, the pulls and the successes."""
    return 1 + 2 * n_arms


@inline_view
def _memory(firm: Firm) -> NDArray[np.float64]:
    return part(firm.memory, 0, len(firm.memory) - counts_size(firm.n_arms))


@inline_view
def _pulls(firm: Firm) -> NDArray[np.int64]:
    return part(firm.memory, len(firm.memory) - 2 * firm.n_arms, firm.n_arms).view(np.int64)


@inline_view
def _successes(firm: Firm) -> NDArray[np.int64]:
    return part(firm.memory, len(firm.memory) - firm.n_arms, firm.n_arms).view(np.int64)


@inline
def _widen(firm: Firm, arm: int) -> None:
    _pulls(firm)[unsigned(arm)], _successes(firm)[unsigned(arm)] = firm.pulls[arm], firm.successes[arm]


@outline
def _widen_all(firm: Firm) -> None:
    for arm in range(firm.n_arms):
        _widen(firm, arm)


@inline
def widen_counts(firm: Firm) -> None:
    """Bring the copy up to date."""
    if only_last_arm_changed(firm, unsigned(len(_memory(firm)))):
        _widen(firm, firm.last_arm)
    else:
        _widen_all(firm)


_NUMBERS = ("n_arms", "horizon", "customers", "last_arm", "last_reward", "reputation", "round", "phase")
_FIELDS = {
    **{name: name for name in (*_NUMBERS, "observation")},
    "pulls": Computed(_pulls, types.int64[::1]),
    "successes": Computed(_successes, types.int64[::1]),
}
FIRM = View("firm", Firm, {**_FIELDS, "memory": Computed(_memory, types.float64[::1])})  # type: ignore[dict-item]
FIRM_WITHOUT_MEMORY = FIRM.narrowed(list(_FIELDS))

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
