"""CD-k on one block of rows, with two chains from each. Importing this module loads numba."""

from threading import Event

import numpy as np

from rbm_pgm._support.arrays import Array, aligned_zeros
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.sampling.kernel.draws import to_means
from rbm_pgm.sampling.kernel.fields import update_fields
from rbm_pgm.sampling.kernel.layout import (
    PackedWeights,
    layer_weights,
    new_chains,
    new_layer,
    new_streams,
    padded,
)
from rbm_pgm.sampling.kernel.steps import advance
from rbm_pgm.sampling.kernel.threads import in_chunks, step_seconds


def paired_sums(
    packed: PackedWeights,
    starts: Array,
    shares: Array,
    k: int,
    rng: "np.random.Generator",
    stop: Event,
) -> tuple[Gradient, Gradient]:
    """Σ share · (2s₀ − s − s′) and Σ share² · (s − s′)² over the rows, in float32.

    s₀ is the statistics of a row of `starts`, and s and s′ are those of its chains after k steps.
    """
    count = len(starts)
    visible, hidden, _ = chains = new_chains(packed, new_streams(2 * count, rng))

    def weighted_means() -> list[Array]:
        update_fields(packed.to_hidden, visible.states, hidden)
        means = np.empty(hidden.fields.shape, np.float32)
        to_means(hidden, means)
        return [
            half[:, : hidden.units] * shares[:, None] for half in (means[:count], means[count:])
        ]

    states = visible.states[:, : visible.units]
    states[:count] = states[count:] = starts
    first = 2 * weighted_means()[0]
    for chunk in in_chunks(k, 2 * count * step_seconds(packed), stop):
        advance(packed, chains, chunk)
    (v, u), (h, g) = (states[:count], states[count:]), weighted_means()

    update = Gradient(
        _product([starts, v, u], [first, -h, -g]),
        shares @ (2 * starts - v - u),
        (first - h - g).sum(axis=0, dtype=np.float64),
    )
    # A unit is on in both chains, in the first alone, in the second alone, or in neither.
    both, apart = v & u, (h - g) ** 2
    pairs = _product([both, v - both, u - both], [apart, h**2, g**2])
    return update, Gradient(pairs, shares**2 @ (v ^ u), apart.sum(axis=0))


def _product(flags: list[Array], values: list[Array]) -> Array:
    """Σ flagsᵀ · values. Like a layer's fields, that is a sum of the rows that the flags pick."""
    picks, rows = np.vstack(flags).T, np.vstack(values)
    given = aligned_zeros((len(picks), padded(len(rows))), np.int8)
    given[:, : len(rows)] = picks
    weights = layer_weights(rows, np.zeros(rows.shape[1]), np.float32)
    layer = new_layer(weights, len(picks))
    update_fields(weights, given, layer)
    return layer.fields[:, : layer.units]
