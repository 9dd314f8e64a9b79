"""The equivariant network's forward pass, compiled, so that a trained firm plays fast and without torch.

    embedding[arm] = relu(embed(relu(sense(arm's features))))
    query          = ask(relu(pool(max over arms of embedding, own features)))
    score[arm]     = embedding[arm] . query

An arm's embedding changes only when the arm is pulled, so it is kept in the firm's memory.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.classic.scores import SCORES, changed_arms, highest
from competing_bandits_env.market.observation import N_ARM_FEATURES
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.compiler import inline
from competing_bandits_env.native.rows import WIDTH, add_product, filled, load, maximum, store, total
from competing_bandits_env.policy.base import policy_kernel

Floats = NDArray[np.float32]

# Where each block starts in the packed weights. The last varies in size with the own features.
_SQUARE = WIDTH * (WIDTH + 1)
_SENSE, _EMBED = 0, WIDTH * (N_ARM_FEATURES + 1)
_POOL, _ASK, _OWN = _EMBED + _SQUARE, _EMBED + 2 * _SQUARE, _EMBED + 3 * _SQUARE


def weight_shapes(n_own_features: int) -> dict[str, tuple[int, ...]]:
    inputs = {"sense": N_ARM_FEATURES, "embed": WIDTH, "pool": WIDTH + n_own_features, "ask": WIDTH}
    shapes: dict[str, tuple[int, ...]] = {f"{layer}.weight": (WIDTH, size) for layer, size in inputs.items()}
    return shapes | {f"{layer}.bias": (WIDTH,) for layer in inputs}


def pack(weights: Mapping[str, Floats]) -> NDArray[np.float64]:
    """The weights as `firm.params`, two to a cell. A layer is its bias, then a row for each input."""
    pool = weights["pool.weight"]
    blocks = [
        *(weights["sense.bias"], weights["sense.weight"].T),
        *(weights["embed.bias"], weights["embed.weight"].T),
        *(weights["pool.bias"], pool[:, :WIDTH].T),
        *(weights["ask.bias"], weights["ask.weight"].T),
        pool[:, WIDTH:].T,
    ]
    return np.concatenate([block.ravel() for block in blocks], dtype=np.float32).view(np.float64)


def memory_size(n_arms: int) -> int:
    """The scores, then in float32 each arm's embedding and one row to work in."""
    return SCORES + n_arms + (n_arms + 1) * WIDTH // 2


@inline
def _add_matrix(row: Any, weights: NDArray[np.float64], matrix: int, inputs: Floats) -> Any:
    for index in range(len(inputs)):
        row = add_product(row, filled(inputs[index]), load(weights, matrix + index * WIDTH))
    return row


@inline
def _layer(weights: NDArray[np.float64], layer: int, inputs: Floats) -> Any:
    return _add_matrix(load(weights, layer), weights, layer + WIDTH, inputs)


@policy_kernel
def choose(firm: Firm) -> int:
    n_arms, weights, zero = firm.n_arms, firm.params, filled(0.0)
    scores, embeddings = (
        firm.memory[SCORES : SCORES + n_arms],
        firm.memory[SCORES + n_arms :].view(np.float32),
    )
    hidden = embeddings[n_arms * WIDTH : (n_arms + 1) * WIDTH]

    start, stop = changed_arms(firm)
    for arm in range(start, stop):
        features = firm.observation[arm * N_ARM_FEATURES : (arm + 1) * N_ARM_FEATURES]
        store(hidden, 0, maximum(_layer(weights, _SENSE, features), zero))
        store(embeddings, arm * WIDTH, maximum(_layer(weights, _EMBED, hidden), zero))

    summary = load(embeddings, 0)
    for arm in range(1, n_arms):
        summary = maximum(summary, load(embeddings, arm * WIDTH))
    store(hidden, 0, summary)
    own = firm.observation[n_arms * N_ARM_FEATURES :][: (2 * len(weights) - _OWN) // WIDTH]
    store(hidden, 0, maximum(_add_matrix(_layer(weights, _POOL, hidden), weights, _OWN, own), zero))
    query = _layer(weights, _ASK, hidden)

    for arm in range(n_arms):
        scores[arm] = total(add_product(zero, query, load(embeddings, arm * WIDTH)))
    return highest(firm, scores, False)
