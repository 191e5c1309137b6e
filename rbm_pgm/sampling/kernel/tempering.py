"""The compiled steps of annealing, on the path f^β · q^(1 − β) from a base q to f = exp(−E)."""

import math
from typing import Any, NamedTuple

import numpy as np

from rbm_pgm._compiled import lanes
from rbm_pgm._compiled.functions import decay_single
from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import double, load, multiply_add, spread, store
from rbm_pgm._compiled.streams import VECTOR_STRIDE, uniform, uniforms
from rbm_pgm._support.arrays import VECTOR, Array
from rbm_pgm.sampling.kernel.draws import active_sum, draw_tempered, softplus_sums
from rbm_pgm.sampling.kernel.fields import update_fields
from rbm_pgm.sampling.kernel.layout import Chains, Layer, LayerWeights, PackedWeights


class LayerPath(NamedTuple):
    """One layer's parameters at the two ends of the path, and the groups of units to be flipped."""

    base: Array  # Padded log odds, with one row for each component of the base.
    weights: LayerWeights
    flip_starts: Array  # Where each group begins in `flip_units`, and last where they all end.
    flip_units: Array
    flips_per_step: int


@kernel
def temper(chains: Chains, paths: Any, rows: Array, betas: Array, log_weights: Array) -> None:
    """Take a Gibbs step at each β but the last, and after each add Δβ · log(f/q) to `log_weights`.

    `paths` has a `LayerPath` for each layer, and `rows` picks each chain's row of the base.
    """
    (visible, hidden, streams), (visible_path, hidden_path) = chains, paths
    for step in range(len(betas) - 1):
        beta, bias = betas[step], visible_path.weights.bias
        _half_step(hidden, visible, (hidden_path, visible_path), rows, beta, streams)
        _half_step(visible, hidden, (visible_path, hidden_path), rows, beta, streams)
        for chain, row in enumerate(rows):
            # −E is the sum of the active visible units' biases and active hidden units' fields.
            ratio = active_sum(visible.states[chain], bias, visible_path.base[row])
            ratio += active_sum(hidden.states[chain], hidden.fields[chain], hidden_path.base[row])
            log_weights[chain] += (betas[step + 1] - beta) * ratio


@kernel
def _half_step(
    given: Layer, drawn: Layer, paths: Any, rows: Array, beta: float, streams: Array
) -> None:
    """Propose flips in the given layer, with the other summed out, and then draw the other."""
    given_path, weights, base = paths[0], paths[1].weights, paths[1].base
    update_fields(weights, given.states, drawn)
    if given_path.flips_per_step:
        count, choices = len(streams), len(given_path.flip_starts) - 1
        before, after, from_biases = np.empty(count), np.empty(count), np.empty(count)
        groups = np.empty(count, np.intp)
        softplus_sums(drawn, beta, base, rows, before)
        for _ in range(given_path.flips_per_step):
            for chain in range(count):
                group = groups[chain] = int(uniform(streams, chain) * choices)
                from_biases[chain] = _flip(given, chain, group, given_path, rows[chain], beta)
            update_fields(weights, given.states, drawn)
            softplus_sums(drawn, beta, base, rows, after)
            for chain in range(count):
                log_acceptance = from_biases[chain] + after[chain] - before[chain]
                if math.log(uniform(streams, chain)) < log_acceptance:
                    before[chain] = after[chain]
                else:
                    _flip(given, chain, groups[chain], given_path, rows[chain], beta)
        update_fields(weights, given.states, drawn)
    draw_tempered(drawn, streams, beta, base, rows)


@inlined
def _flip(layer: Layer, chain: int, group: int, path: LayerPath, row: int, beta: float) -> float:
    """Flip a group in one chain, and return what its own biases add to the log probability."""
    gain = 0.0
    for place in range(path.flip_starts[group], path.flip_starts[group + 1]):
        unit = path.flip_units[place]
        layer.states[chain, unit] ^= 1
        bias = beta * path.weights.bias[unit] + (1 - beta) * path.base[row, unit]
        gain += bias if layer.states[chain, unit] else -bias
    return gain


@kernel
def temper_sparse(
    packed: PackedWeights, states: Array, betas: Array, streams: Array, log_weights: Array
) -> None:
    """As `temper`, by Metropolis sweeps, for float32 lists of edges, the uniform base and no flips.

    Each vector lane holds one chain throughout, so that an edge is one instruction for 16 chains.
    """
    m, bias, ratios = packed.to_visible.units, packed.to_visible.bias, np.empty(VECTOR)
    columns = np.zeros((states.shape[1], VECTOR), np.float32)
    visible, hidden, fields = columns[:m], columns[m:], np.empty_like(columns)
    for first in range(0, len(states), VECTOR):
        count = min(VECTOR, len(states) - first)
        for lane, unit in np.ndindex(count, len(columns)):
            columns[unit, lane] = states[first + lane, unit]
        for step in range(len(betas) - 1):
            _sweep(packed.to_visible, hidden, visible, fields, betas[step], streams[first:])
            _sweep(packed.to_hidden, visible, hidden, fields, betas[step], streams[first:])
            ratio = spread(0.0, VECTOR)
            for unit in range(m):
                ratio = ratio + double(load(visible, unit * VECTOR, VECTOR) * bias[unit])
            for cell in range(0, hidden.size, VECTOR):
                ratio = ratio + double(load(hidden, cell, VECTOR) * load(fields, cell, VECTOR))
            store(ratios, 0, ratio)
            for lane in range(count):
                log_weights[first + lane] += (betas[step + 1] - betas[step]) * ratios[lane]
        for lane, unit in np.ndindex(count, len(columns)):
            states[first + lane, unit] = columns[unit, lane]


@inlined
def _sweep(
    weights: LayerWeights, given: Array, layer: Array, fields: Array, beta: float, stream: Array
) -> None:
    """Find a layer's fields, and propose to flip each of its units."""
    # An unsigned index spares the test for one that counts from the end.
    for unit in range(np.uint64(weights.units)):
        field = spread(weights.bias[unit], VECTOR)
        for edge in range(weights.starts[unit], weights.starts[unit + np.uint64(1)]):
            neighbour = load(given, weights.sources[edge] * VECTOR, VECTOR)
            field = multiply_add(neighbour, weights.values[edge], field)
        store(fields, unit * VECTOR, field)
    position, scale = stream[0], 2 * beta * math.log2(math.e)
    for cell in range(0, layer.size, VECTOR):
        # A flip multiplies f^β by 2^−loss. It is applied by arithmetic: masked stores are slow.
        state = load(layer, cell, VECTOR)
        loss = lanes.maximum(load(fields, cell, VECTOR) * (state - 0.5) * scale, 0.0)
        flips = lanes.where_positive(uniforms(position) - decay_single(loss), 0.0, 1.0)
        store(layer, cell, lanes.absolute(state - flips))
        position += VECTOR_STRIDE
    stream[0] = position
