"""The arrays that the Gibbs kernel works on.

A chain is one row of each. Rows are padded to whole vectors and start on a cache line, and the
states in the padding are always 0.
"""

from typing import Any, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import VECTOR, Array, aligned_zeros
from rbm_pgm.model.rbm import RBM

# Fields up to this size keep float32's rounding far below any sampling error.
_MAX_FLOAT32_FIELD = 2000.0
# Lists of edges are used if under one pair in this many is an edge. That halves a grid's time.
_PAIRS_PER_EDGE = 10


class LayerWeights(NamedTuple):
    """What a given layer adds to the log odds of a wanted one: a matrix, or lists of edges."""

    rows: Array  # One for each given unit, or none if the edges are listed.
    starts: Array  # Where the edges of each place in a wanted row begin, and last their end.
    sources: Array  # Each edge's given unit.
    values: Array
    bias: Array
    given: int  # The number of given units,
    units: int  # and of wanted ones.


class PackedWeights(NamedTuple):
    """A model's weights, laid out for each direction."""

    to_hidden: LayerWeights
    to_visible: LayerWeights


class Layer(NamedTuple):
    """One layer of a block of chains."""

    units: int
    states: Array  # int8
    fields: Array  # The log odds, given the states in `counted`.
    counted: Array  # The other layer's states when the fields were last brought up to date.
    ages: Array  # The updates since a chain's fields were summed afresh; 0 makes the next do so.


class Chains(NamedTuple):
    """A block of chains. Each has its own random stream, so none depends on its neighbours."""

    visible: Layer
    hidden: Layer
    streams: Array


def padded(units: int) -> int:
    """The length of a row of that many units."""
    return -(-units // VECTOR) * VECTOR


def padded_copy(values: Array, dtype: Any) -> Array:
    """An aligned copy, with zeros along its last axis up to whole vectors."""
    rows = aligned_zeros((*values.shape[:-1], padded(values.shape[-1])), dtype)
    rows[..., : values.shape[-1]] = values
    return rows


def chain_dtype(rbm: RBM) -> type[np.floating[Any]]:
    """float32, unless the model's fields are too large for it."""
    sizes = abs(rbm.couplings.operator)
    visible = sizes.sum(axis=1) + np.abs(rbm.visible_bias)
    hidden = sizes.sum(axis=0) + np.abs(rbm.hidden_bias)
    largest = max(visible.max(initial=0), hidden.max(initial=0))
    return np.float32 if largest <= _MAX_FLOAT32_FIELD else np.float64


def layer_weights(operator: Any, bias: Array, dtype: Any) -> LayerWeights:
    """From a (given, wanted) array or scipy sparse array, and the wanted layer's bias."""
    given, wanted = operator.shape
    if isinstance(operator, np.ndarray):
        # With an odd number of vectors in a row, a column of them spreads over the whole cache.
        rows = aligned_zeros((given, padded(wanted) | VECTOR), dtype)
        rows[:, :wanted] = operator
        starts, sources, values = np.zeros(1), np.zeros(0), np.zeros(0)
    else:
        rows, edges = np.zeros((0, 0), dtype), operator.tocsc()
        starts, sources, values = edges.indptr, edges.indices, edges.data
    starts = np.concatenate([starts, np.full(padded(wanted) + 1 - len(starts), starts[-1])])
    listed = starts.astype(np.uint32), sources.astype(np.uint32), values.astype(dtype)
    return LayerWeights(rows, *listed, padded_copy(bias, dtype), given, wanted)


def fastest_operator(rbm: RBM) -> Any:
    """The weights, as a sparse array if that makes long runs faster."""
    operator = rbm.couplings.operator
    if isinstance(operator, np.ndarray) and operator.size > _PAIRS_PER_EDGE * (operator != 0).sum():
        from scipy.sparse import csr_array

        return csr_array(operator)
    return operator


def pack_weights(rbm: RBM, dtype: Any = None, operator: Any = None) -> PackedWeights:
    """The model's weights in `dtype`, by default `chain_dtype`, laid out as `operator` has them."""
    dtype = dtype or chain_dtype(rbm)
    operator = rbm.couplings.operator if operator is None else operator
    return PackedWeights(
        layer_weights(operator, rbm.hidden_bias, dtype),
        layer_weights(operator.T, rbm.visible_bias, dtype),
    )


def new_layer(weights: LayerWeights, chains: int) -> Layer:
    """The layer that `weights` leads to, with every unit off."""
    width = len(weights.bias)
    return Layer(
        weights.units,
        aligned_zeros((chains, width), np.int8),
        aligned_zeros((chains, width), weights.bias.dtype),
        aligned_zeros((chains, padded(weights.given)), np.int8),
        np.zeros(chains, np.int32),
    )


def new_streams(count: int, rng: "np.random.Generator") -> Array:
    """A random stream for each of `count` chains."""
    return rng.integers(0, 1 << 64, count, dtype=np.uint64)


def new_chains(packed: PackedWeights, streams: Array) -> Chains:
    """A chain for each stream, with every unit off. Running them moves `streams` on."""
    count = len(streams)
    return Chains(new_layer(packed.to_visible, count), new_layer(packed.to_hidden, count), streams)
