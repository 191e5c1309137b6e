"""One update, compiled: the data's statistics minus the model's, in centred coordinates.

Centring writes the energy as −(v − μ)ᵀW(h − λ) − a′·v − b′·h, where the offsets μ and λ are the
data's visible and hidden means. That takes the biases' share out of the weights' gradient. It
changes the path of the ascent and not the model, whose own biases are a′ − Wλ and b′ − Wᵀμ.
"""

from typing import NamedTuple

import numpy as np

from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import lane_sum, load, load_states, multiply_add, spread, store
from rbm_pgm._support.arrays import VECTOR, Array
from rbm_pgm.learning.training.minibatches import Minibatches
from rbm_pgm.sampling.kernel.draws import to_means
from rbm_pgm.sampling.kernel.layout import Chains, PackedWeights

# The hidden offsets are a moving average of the data's hidden means, with this weight on a batch.
_OFFSET_RATE = 0.01


class CentredGradient(NamedTuple):
    """Room for the gradient of one batch, with respect to W, a′ and b′."""

    weights: Array
    visible: Array
    hidden: Array
    hidden_shift: Array  # The data's hidden means, less the offsets.
    # The centred units of both phases, one above the other, so that they share one product.
    visible_rows: Array
    hidden_rows: Array


class Workspace(NamedTuple):
    """The model in training, and all that an update needs. Arrays are padded."""

    packed: PackedWeights
    mask: Array  # It has no rows if every edge is allowed.
    weight_decay: float
    smoothing: Array  # Added to the gradient of the visible biases.
    visible_offset: Array
    hidden_offset: Array
    centred: bool
    gradient: CentredGradient
    batches: Minibatches
    chains: Chains
    k: int


@kernel
def estimate_gradient(work: Workspace, data_shares: Array, model: Chains, shares: Array) -> None:
    """From the visible states and hidden fields of the batch, and of the chains with `shares`."""
    gradient, size, end = work.gradient, len(data_shares), len(data_shares) + len(shares)
    rows, means = gradient.visible_rows[:end], gradient.hidden_rows[:end]
    gradient.visible[:], gradient.hidden[:] = 0, 0
    _add_phase(work, work.batches.batch, 1.0, data_shares, rows[:size], means[:size])
    for unit in range(len(gradient.hidden)):
        gradient.hidden_shift[unit] = gradient.hidden[unit]
    _add_phase(work, model, -1.0, shares, rows[size:], means[size:])
    np.dot(rows.T, means, gradient.weights)


@inlined
def _add_phase(
    work: Workspace, chains: Chains, sign: float, shares: Array, rows: Array, means: Array
) -> None:
    """Write v − μ and sign · share · (E[h | v] − λ) for each row, and sum the biases' gradient."""
    to_means(chains.hidden, means)
    gradient = work.gradient
    for unit in range(0, rows.shape[1], VECTOR):
        offset = load(work.visible_offset, unit, VECTOR)
        total = spread(rows.dtype.type(0), VECTOR)
        for row in range(len(shares)):
            place = row * rows.shape[1] + unit
            store(rows, place, load_states(chains.visible.states, place))  # Into the rows' dtype.
            centred = load(rows, place, VECTOR) - offset
            store(rows, place, centred)
            total = multiply_add(centred, shares[row], total)
        store(gradient.visible, unit, load(gradient.visible, unit, VECTOR) + total * sign)
    for unit in range(0, means.shape[1], VECTOR):
        offset = load(work.hidden_offset, unit, VECTOR)
        total = load(gradient.hidden, unit, VECTOR)
        for row in range(len(shares)):
            place = row * means.shape[1] + unit
            weighted = (load(means, place, VECTOR) - offset) * (sign * shares[row])
            store(means, place, weighted)
            total = total + weighted
        store(gradient.hidden, unit, total)


@kernel
def apply_update(work: Workspace, rate: float) -> None:
    """Move W, a′ and b′ by `rate` times the gradient, and the model's own biases with them."""
    (to_hidden, to_visible), gradient = work.packed, work.gradient
    weights, hidden_bias, width = to_hidden.rows, to_hidden.bias, len(to_hidden.bias)
    # However strong it is, the decay takes a weight no further than to 0.
    shrinking = min(rate * work.weight_decay, 1.0)
    for row in range(len(weights)):
        offset, moved = work.visible_offset[row], spread(weights.dtype.type(0), VECTOR)
        for unit in range(0, width, VECTOR):
            place = row * weights.shape[1] + unit
            before = load(weights, place, VECTOR)
            step = load(gradient.weights, row * width + unit, VECTOR) * rate - before * shrinking
            if len(work.mask):
                step = step * load(work.mask, row * width + unit, VECTOR)
            store(weights, place, before + step)
            moved = multiply_add(step, load(work.hidden_offset, unit, VECTOR), moved)
            store(hidden_bias, unit, load(hidden_bias, unit, VECTOR) - step * offset)
        own = rate * (gradient.visible[row] + work.smoothing[row])
        to_visible.bias[row] += own - lane_sum(moved)
    for unit in range(to_hidden.units):
        hidden_bias[unit] += rate * gradient.hidden[unit]
        work.hidden_offset[unit] += _OFFSET_RATE * work.centred * gradient.hidden_shift[unit]
    _transpose(weights, to_visible.rows)


@inlined
def _transpose(source: Array, target: Array) -> None:
    """A few rows at a time, so that each line of the cache is read and written once."""
    for first in range(0, len(source), VECTOR):
        for column in range(len(target)):
            for row in range(first, min(first + VECTOR, len(source))):
                target[np.uintp(column), np.uintp(row)] = source[np.uintp(row), np.uintp(column)]
