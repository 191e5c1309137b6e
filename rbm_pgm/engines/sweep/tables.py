"""The tables that the sweep's kernels read. All logs here are to base 2.

A summed unit contributes 1 + 2^(x + y), where x depends on the top and high bits and y on the
low bits. With y centred on 0, and s the sign of the unit's mean field,

    1 + 2^(x + y) = (2^(−s·x) + 2^(s·y)) · (2^x if s > 0, else 2^y).

The last factor is linear in the bits and moves into the swept layer's bias. What remains is one
addition of two table entries, and choosing s keeps it near 1 however large the unit's bias is.
A unit whose weights are too large for that is not *tabulated*: its tables hold x and y as such.
"""

import math
from typing import NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, aligned, subset_sums
from rbm_pgm.engines.sweep.slabs import Partition
from rbm_pgm.model.rbm import RBM

# The units of a segment share the level 1 cache.
SEGMENT = 96
# Unit counts are padded to a multiple of every vector width.
PADDING = 8

# A unit's half range, ½ Σ|w| in bits, is how far the swept layer can move its field from its mean.
# These are the largest half ranges that keep one term, and the quotient by a product of four terms
# that the moments take, within float64's exponents.
MASS_HALF_RANGE = 440.0
MOMENT_HALF_RANGE = 150.0
# A maximum over states needs every unit in logs.
NONE_TABULATED = -1.0
# The linear factor cancels against the products, so its size bounds the rounding error.
_MAX_CANCELLED = 1e5
# A unit this far from ever changing state is moved no further, so that no entry underflows.
_SATURATED = 100.0


class Tables(NamedTuple):
    """Units are in order of half range, the tabulated ones first."""

    origin: Array  # (units,) −s·x, or x if not tabulated, with every top and high bit 0.
    top_steps: Array  # (top, units) What each top bit adds to that log.
    high_steps: Array  # (high, units) Each high bit's factor on 2^(−s·x), or its part of x.
    low: Array  # The low table, in tiles: see `tables_for`.
    segments: Array  # Rows of (start, stop, units between rescalings or 0 if not tabulated).
    tabulated: int
    constant: float
    top_bias: Array  # (top,)
    high_bias: Array  # (2^high,)
    low_bias: Array  # (2^low,)


class Arrangement(NamedTuple):
    """The model's units in the tables' order, and which have s > 0 and are tabulated."""

    order: Array
    usually_on: Array

    def restored(self, sums: Array) -> Array:
        """Sums over (the kernels' probabilities, 1) as sums over (v, 1), in the model's order."""
        sums[..., self.usually_on] = sums[..., -1:] - sums[..., self.usually_on]
        return sums.take(np.append(np.argsort(self.order), -1), axis=-1)


def count_tabulated(ascending: Array, limit: float = MASS_HALF_RANGE) -> int:
    """How many units, taken in order of half range, are tabulated."""
    count = int(((ascending <= limit) & (ascending.cumsum() <= _MAX_CANCELLED)).sum())
    return count if count == len(ascending) else count - count % PADDING


def half_ranges(rbm: RBM) -> Array:
    return np.abs(rbm.weights).sum(axis=1) / (2 * math.log(2))


def tables_for(
    rbm: RBM, partition: Partition, limit: float, lanes: int, across_units: bool
) -> tuple[Tables, Arrangement]:
    """Tables with the units tabulated whose half range is at most `limit`.

    The low table's axes are (tile of units, low state, lane) if vectors run `across_units`,
    else (tile of low states, unit, lane).
    """
    halves = half_ranges(rbm)
    order = np.argsort(halves, kind="stable")
    count, units, split = count_tabulated(halves[order], limit), len(order), -partition.low
    weights = np.zeros((rbm.shape[1], units + -units % PADDING))
    origin = np.zeros(weights.shape[1])
    weights[:, :units] = rbm.weights[order].T / math.log(2)
    origin[:units] = rbm.visible_bias[order] / math.log(2)

    upper, lower = weights[:split, :count], weights[split:, :count]
    upper_mean, lower_mean = upper.sum(axis=0) / 2, lower.sum(axis=0) / 2
    upper_half, lower_half = np.abs(upper).sum(axis=0) / 2, np.abs(lower).sum(axis=0) / 2
    mean = origin[:count] + upper_mean + lower_mean
    on = mean > 0
    bias = rbm.hidden_bias / math.log(2)
    bias += np.concatenate([(upper * on).sum(axis=1), (lower * ~on).sum(axis=1)])
    constant = np.where(on, origin[:count] + lower_mean, -lower_mean).sum()

    sign = np.where(on, 1.0, -1.0)
    # Where the mean field is further from 0 than the swept layer can move it, plus `_SATURATED`,
    # the smaller term is below rounding for every state, so its exact size does not matter.
    distance = np.minimum(np.abs(mean), upper_half + lower_half + _SATURATED)
    origin[:count] = sign * upper_mean - distance
    upper *= -sign
    lower *= sign
    low = subset_sums(weights[split:])
    low[:, :count] -= sign * lower_mean
    high_steps = weights[partition.top : split]
    for table in (low[:, :count], high_steps[:, :count]):
        np.exp2(table, out=table)
    if across_units:
        low = low.reshape(len(low), -1, lanes).transpose(1, 0, 2)
    else:
        low = low.reshape(-1, lanes, low.shape[1]).transpose(0, 2, 1)
    tiled = aligned(low.size).reshape(low.shape)
    tiled[...] = low

    tables = Tables(
        origin=origin,
        top_steps=weights[: partition.top],
        high_steps=high_steps,
        low=tiled,
        segments=_segments(np.maximum(lower_half, upper_half - distance) + 1, units),
        tabulated=count,
        constant=float(constant),
        top_bias=bias[: partition.top],
        high_bias=subset_sums(bias[partition.top : split]),
        low_bias=subset_sums(bias[split:]),
    )
    return tables, Arrangement(order, np.flatnonzero(on))


def _segments(exponent_bounds: Array, units: int) -> Array:
    """If each term is within 2^±bound, 1000 // bound of them can be multiplied in float64."""
    count = len(exponent_bounds)
    tabulated = [
        (start, min(start + SEGMENT, count), 1000 // exponent_bounds[start:][:SEGMENT].max())
        for start in range(0, count, SEGMENT)
    ]
    others = [(start, min(start + SEGMENT, units), 0) for start in range(count, units, SEGMENT)]
    return np.array(tabulated + others, dtype=np.int64)
