"""Minibatches of rows, with their missing cells filled in.

A batch that holds the whole table gives each row its exact share of the weight. Otherwise an epoch
draws rows in proportion to their weights, and the rows of a batch have equal shares.

The missing cells of each row are a persistent Gibbs chain of their own, which moves whenever the
row is in a batch.
"""

import math
from typing import NamedTuple

import numpy as np

from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.streams import uniform
from rbm_pgm._support.arrays import Array, aligned_zeros
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.model.inputs import FREE
from rbm_pgm.sampling.kernel.draws import draw, restore_clamped
from rbm_pgm.sampling.kernel.fields import sum_fields, update_fields
from rbm_pgm.sampling.kernel.layout import Chains, PackedWeights, new_chains, new_streams, padded

_GAP_STEPS = 2


class Minibatches(NamedTuple):
    """A table, the order in which an epoch goes through it, and the present batch."""

    cells: Array
    filled: Array  # The same with a state in each gap.
    gap_steps: int  # Gibbs steps over the gaps of a row, each time it is in a batch.
    cumulative_weights: Array  # Scaled so that their total is the number of rows.
    order: Array
    per_epoch: int
    stream: Array
    batch: Chains  # The present batch: its visible states, and the hidden fields given them.
    batch_cells: Array  # The same rows with their gaps.
    batch_shares: Array


def new_minibatches(
    packed: PackedWeights, examples: Examples, batch_size: int, rng: np.random.Generator
) -> Minibatches:
    cells = filled = examples.cells
    if examples.has_gaps:
        filled = cells.copy()
        for column, mean in zip(filled.T, examples.means, strict=True):
            gaps = np.flatnonzero(column == FREE)
            column[gaps] = rng.random(len(gaps)) < mean
    count, size = len(cells), min(batch_size, len(cells))
    cumulative_weights = examples.shares.cumsum() * count
    cumulative_weights[-1] = np.inf  # So that rounding cannot take a draw past the last row.
    return Minibatches(
        cells,
        filled,
        _GAP_STEPS * examples.has_gaps,
        cumulative_weights,
        np.arange(count),
        math.ceil(count / size),
        new_streams(1, rng),
        new_chains(packed, new_streams(size, rng)),
        aligned_zeros((size, padded(cells.shape[1])), np.int8),
        examples.shares[:size].copy(),
    )


@kernel
def next_minibatch(packed: PackedWeights, batches: Minibatches, update: int) -> Array:
    """Put the rows of this update in `batches.batch`, and return their shares."""
    index, order = update % batches.per_epoch, batches.order
    first = len(order) * index // batches.per_epoch
    rows = order[first : len(order) * (index + 1) // batches.per_epoch]
    shares = batches.batch_shares[: len(rows)]
    if batches.per_epoch > 1:
        shares[:] = 1 / len(rows)
        if index == 0:
            _draw_order(batches.cumulative_weights, order, batches.stream)
    visible, hidden, streams = batches.batch
    states, cells = visible.states[: len(rows)], batches.batch_cells[: len(rows)]
    gather_rows(batches.filled, rows, states)
    sum_fields(packed.to_hidden, states, hidden)
    if batches.gap_steps:
        gather_rows(batches.cells, rows, cells)
        for _ in range(batches.gap_steps):
            draw(hidden, streams[: len(rows)])
            sum_fields(packed.to_visible, hidden.states[: len(rows)], visible)
            draw(visible, streams[: len(rows)])
            restore_clamped(visible, cells)
            update_fields(packed.to_hidden, states, hidden)
        for place, row in enumerate(rows):
            for unit in range(batches.filled.shape[1]):
                batches.filled[row, unit] = states[place, unit]
    return shares


@inlined
def _draw_order(cumulative_weights: Array, order: Array, stream: Array) -> None:
    """Systematic resampling, which takes rows of equal weight once each, into a shuffled order."""
    row, shift = 0, uniform(stream, 0)
    for place in range(len(order)):
        while cumulative_weights[row] - place <= shift:
            row += 1
        other = int(uniform(stream, 0) * (place + 1))
        order[place] = order[other]
        order[other] = row


@inlined
def gather_rows(table: Array, rows: Array, out: Array) -> None:
    """`table[rows]`, into the first rows and columns of `out`."""
    for place in range(len(rows)):
        row = rows[place]
        for unit in range(table.shape[1]):
            out[place, unit] = table[row, unit]
