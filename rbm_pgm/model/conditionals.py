"""What one layer says about the other, for blocks of rows that are already checked.

Each function is about the hidden layer given the visible. For the reverse, pass `rbm.T`.
"""

from typing import Protocol

import numpy as np

from rbm_pgm._support.arrays import Array, normalise, sigmoid, slices, softplus_sum, state_blocks
from rbm_pgm.model.couplings import Couplings

_BLOCK_CELLS = 1 << 16


class Parameters(Protocol):
    """What these functions need of an `RBM`, which itself imports them."""

    couplings: Couplings
    visible_bias: Array
    hidden_bias: Array
    log_constant: float


def hidden_fields(rbm: Parameters, visible: Array) -> Array:
    """The hidden units' log odds, b + Wᵀv, in a new array."""
    fields = visible @ rbm.couplings.operator
    fields += rbm.hidden_bias
    return fields


def hidden_means(rbm: Parameters, visible: Array) -> Array:
    """P(h_j = 1 | v)."""
    return sigmoid(hidden_fields(rbm, visible))


def free_energies(rbm: Parameters, visible: Array) -> Array:
    """F(v) = −log Σ_h exp(−E(v, h))."""
    summed = softplus_sum(hidden_fields(rbm, visible))
    return -(summed + visible @ rbm.visible_bias) - rbm.log_constant


def visible_log_weights(rbm: Parameters) -> Array:
    """log Z + log p(v) for every visible state, less `log_constant`, which would take digits."""
    logs = np.empty(1 << len(rbm.visible_bias))
    for place, states in state_blocks(len(rbm.visible_bias), 12):
        logs[place] = softplus_sum(hidden_fields(rbm, states)) + states @ rbm.visible_bias
    return logs


def visible_law(rbm: Parameters) -> Array:
    """p(v) for every visible state."""
    return normalise(visible_log_weights(rbm))[1]


def draw_hidden(rbm: Parameters, visible: Array, rng: np.random.Generator) -> Array:
    """Exact int8 draws from p(h | v), for any number of rows, in blocks that stay in cache."""
    hidden = np.empty((len(visible), len(rbm.hidden_bias)), dtype=np.int8)
    for rows in slices(len(visible), _BLOCK_CELLS // max(len(rbm.hidden_bias), 1)):
        # u < σ(x) is u · (1 + exp(−x)) < 1, which needs no division and works in place.
        odds = hidden_fields(rbm, visible[rows].astype(np.float64))
        np.exp(np.minimum(np.negative(odds, out=odds), 700.0, out=odds), out=odds)
        odds += 1.0
        odds *= rng.random(odds.shape)
        np.less(odds, 1.0, out=hidden[rows].view(bool))
    return hidden
