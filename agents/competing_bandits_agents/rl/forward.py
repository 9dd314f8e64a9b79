"""The equivariant network's forward pass, compiled, so that a trained firm plays fast and without torch.

    embedding[arm] = relu(embed(relu(sense(arm's features))))
    query          = ask(relu(pool(max over arms of embedding, own features)))
    score[arm]     = embedding[arm] . query

An arm's embedding changes only when its counts do, so it is kept in the firm's memory. A network that also
reads the features for drift works out every arm's in every round. It reads the arms in their own
order under the ranked view too, since reordering them only reorders the scores.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import (
    ARM_FEATURES,
    DRIFT_FEATURES,
    N_ARM_FEATURES,
    N_DRIFT_FEATURES,
    N_OWN_FEATURES,
    OWN_FEATURES,
    VIEWS,
)
from competing_bandits_env.market.state import NO_ARM, Firm
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, unsigned
from competing_bandits_env.native.vectors import (
    WIDTH,
    add_product,
    filled_row,
    first_of,
    load_row,
    maximum,
    positive_lanes,
    store,
    total,
)
from competing_bandits_env.policy.base import policy_kernel
from competing_bandits_env.policy.leader import HEARD, SCORES, highest, only_last_arm_changed

Floats = NDArray[np.float32]
_RANKED = VIEWS.index("ranked")

# Where each block starts in the packed weights. The rows for rivals' reputations, and then any for drift, end
# them.
_SQUARE = WIDTH * (WIDTH + 1)
_SENSE, _EMBED = 0, WIDTH * (N_ARM_FEATURES + 1)
_POOL, _ASK, _OWN = _EMBED + _SQUARE, _EMBED + 2 * _SQUARE, _EMBED + 3 * _SQUARE
_RIVALS = _OWN + WIDTH * N_OWN_FEATURES


def weight_shapes(n_own_features: int, drift: bool = False) -> dict[str, tuple[int, ...]]:
    n_senses = N_ARM_FEATURES + N_DRIFT_FEATURES * drift
    inputs = {"sense": n_senses, "embed": WIDTH, "pool": WIDTH + n_own_features, "ask": WIDTH}
    shapes: dict[str, tuple[int, ...]] = {f"{layer}.weight": (WIDTH, size) for layer, size in inputs.items()}
    return shapes | {f"{layer}.bias": (WIDTH,) for layer in inputs}


def check_known(reader: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ValueError(
            f"{reader} reads {', '.join(map(repr, unknown))}, which this release does not have. If a later "
            "release saved it, upgrade competing-bandits-env."
        )


def in_present_layout(weights: Mapping[str, Floats], layout: Mapping[str, Any]) -> dict[str, Floats]:
    """A saved network's weights, with a column for each of today's features. One that it never saw gets 0."""
    reads_drift = any(name in DRIFT_FEATURES for name in layout["arm"])
    arm = [*ARM_FEATURES, *(DRIFT_FEATURES if reads_drift else ())]
    # The other inputs of `pool` have no names, and keep their order.
    summary, rivals = range(WIDTH), range(WIDTH, WIDTH + layout["rival_reputations"])
    inputs: dict[str, tuple[list[Any], list[Any]]] = {
        "sense.weight": (layout["arm"], arm),
        "pool.weight": ([*summary, *layout["own"], *rivals], [*summary, *OWN_FEATURES, *rivals]),
    }
    moved = dict(weights)
    for name, (saved, present) in inputs.items():
        check_known("it", saved, present)
        if weights[name].shape != (WIDTH, len(saved)) or len(set(saved)) < len(saved):
            raise ValueError(f"its observation layout does not name each column of {name} once.")
        moved[name] = np.zeros((WIDTH, len(present)), np.float32)
        moved[name][:, [present.index(each) for each in saved]] = weights[name]
    return moved


def check_features(label: str, n_rivals_seen: int, reads_drift: bool, config: MarketConfig) -> None:
    """Refuse a market that lacks a feature which a network reads."""
    if n_rivals_seen not in (0, config.n_firms - 1):
        raise ValueError(
            f"Firm {label!r} was trained on public observations with n_firms={n_rivals_seen + 1}, "
            f"but this market has n_firms={config.n_firms}."
        )
    if reads_drift and not config.drift:
        raise ValueError(
            f"Firm {label!r} reads {', '.join(DRIFT_FEATURES)}, which only a market with drift has."
        )


@inline
def _add_matrix(row: Any, weights: NDArray[np.float64], matrix: int, inputs: Floats) -> Any:
    for index in range(len(inputs)):
        row = add_product(row, filled_row(inputs[index]), load_row(weights, matrix + index * WIDTH))
    return row


@inline
def _layer(weights: NDArray[np.float64], layer: int, before: Any, hidden: Floats) -> Any:
    """A layer on relu(before). Each sum waits for the last, so skipping the zeros saves most of the time."""
    store(hidden, 0, before)
    row, active = load_row(weights, layer), positive_lanes(before)
    while active:
        unit = first_of(active)
        row = add_product(
            row, filled_row(hidden[unsigned(unit)]), load_row(weights, layer + (unit + 1) * WIDTH)
        )
        active &= active - 1
    return row


@inline
def _best_place(firm: Firm, scores: NDArray[np.float64]) -> int:
    """Ties go to the first place, as in torch. The ranking has drawn lots among equal arms already."""
    best = 0
    for place in range(1, firm.n_arms):
        if scores[firm.order[place]] > scores[firm.order[best]]:
            best = place
    return best


@inline
def _choose(firm: Firm, n_drift_features: int) -> int:
    n_arms, weights, seen, zero = firm.n_arms, firm.params, firm.features, filled_row(0.0)
    scores = part(firm.memory, SCORES, n_arms)
    embeddings = part(firm.memory, SCORES + n_arms, (n_arms + 1) * WIDTH // 2).view(np.float32)
    hidden, own = part(embeddings, n_arms * WIDTH, WIDTH), n_arms * N_ARM_FEATURES
    drift_rows = 2 * len(weights) - n_drift_features * WIDTH

    # A firm that acts in every round may be asked again before it has had a customer.
    is_one = only_last_arm_changed(firm, HEARD) and firm.last_arm != NO_ARM and not n_drift_features
    for arm in range(firm.last_arm, firm.last_arm + 1) if is_one else range(0, n_arms):
        sensed = _add_matrix(
            load_row(weights, _SENSE),
            weights,
            _SENSE + WIDTH,
            part(seen, arm * N_ARM_FEATURES, N_ARM_FEATURES),
        )
        recent = part(seen, own + N_OWN_FEATURES + arm * n_drift_features, n_drift_features)
        sensed = _add_matrix(sensed, weights, drift_rows, recent)
        store(embeddings, arm * WIDTH, maximum(_layer(weights, _EMBED, sensed, hidden), zero))

    summary = load_row(embeddings, 0)
    for arm in range(1, n_arms):
        summary = maximum(summary, load_row(embeddings, arm * WIDTH))
    pooled = _add_matrix(
        _layer(weights, _POOL, summary, hidden), weights, _OWN, part(seen, own, N_OWN_FEATURES)
    )
    n_rivals = (drift_rows - _RIVALS) // WIDTH
    pooled = _add_matrix(pooled, weights, _RIVALS, part(seen, len(seen) - n_rivals, n_rivals))
    query = _layer(weights, _ASK, pooled, hidden)

    for arm in range(n_arms):
        scores[arm] = total(add_product(zero, query, load_row(embeddings, arm * WIDTH)))
    return _best_place(firm, scores) if firm.view_index == _RANKED else highest(firm, scores, False)


@policy_kernel
def choose(firm: Firm) -> int:
    return _choose(firm, 0)


@policy_kernel
def choose_with_drift(firm: Firm) -> int:
    return _choose(firm, N_DRIFT_FEATURES)


class NetworkForm:
    """How a `TrainedFirm` plays the weights of an equivariant network."""

    observes = True

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        pool, sense = (np.size(weights.get(f"{layer}.weight", ())) // WIDTH for layer in ("pool", "sense"))
        self._n_rivals, self.reads_drift = max(pool - WIDTH - N_OWN_FEATURES, 0), sense > N_ARM_FEATURES
        self.is_public = bool(self._n_rivals)
        self.shapes = weight_shapes(N_OWN_FEATURES + self._n_rivals, self.reads_drift)
        self.layout = {
            "arm": [*ARM_FEATURES, *(DRIFT_FEATURES if self.reads_drift else ())],
            "own": list(OWN_FEATURES),
            "rival_reputations": self._n_rivals,
        }

    def searched(self, configs: Sequence[MarketConfig]) -> dict[str, NDArray[np.bool_]]:
        """Which weights a search varies: enough to shift the firm's tastes, and few enough to search."""
        return dict.fromkeys(("pool.bias", "ask.bias"), np.ones(WIDTH, bool))

    def check_market(self, label: str, config: MarketConfig) -> None:
        check_features(label, self._n_rivals, self.reads_drift, config)

    def address(self) -> int:
        return (choose_with_drift if self.reads_drift else choose).address

    def parameters(self, weights: Mapping[str, Floats], config: MarketConfig) -> NDArray[np.float64]:
        """The weights, two to a cell. A layer is its bias, then a row for each input."""
        sense, pool = weights["sense.weight"], weights["pool.weight"]
        blocks = [
            *(weights["sense.bias"], sense[:, :N_ARM_FEATURES].T),
            *(weights["embed.bias"], weights["embed.weight"].T),
            *(weights["pool.bias"], pool[:, :WIDTH].T),
            *(weights["ask.bias"], weights["ask.weight"].T),
            *(pool[:, WIDTH:].T, sense[:, N_ARM_FEATURES:].T),
        ]
        return np.concatenate([block.ravel() for block in blocks], dtype=np.float32).view(np.float64)

    def memory_size(self, n_arms: int) -> int:
        """The scores, then in float32 each arm's embedding and one row to work in."""
        return SCORES + n_arms + (n_arms + 1) * WIDTH // 2
