"""A tile's weights for rows whose gaps differ, several times faster than by a matrix product.

Each row needs the sum of its own gaps' log factors. The units are cut into groups of `_GROUP`, and
the sums of all subsets of a group are tabulated once. A row then adds one entry a group, not one
a unit. That is the "method of four Russians". All logs here are to base 2.
"""

import math

import numpy as np

from rbm_pgm._compiled.functions import exp2, log2_add
from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import NARROW, lane_max, lane_sum, load, maximum, spread, store
from rbm_pgm._support.arrays import Array, aligned

# The tables of one round, for `_STATES` states at a time, stay in the level 1 cache.
_GROUP = 5
_GROUPS_PER_ROUND = 8
_STATES = 2 * NARROW
_TABLE = _STATES << _GROUP
# Log weights are clipped at this, as arithmetic that underflows is slow.
_LEAST_LOG = -400.0


def _subset_codes(gaps: Array) -> Array:
    """Which subset of each group is a row's gaps, as (round, row, group) places in the tables."""
    padded = np.pad(gaps, ((0, 0), (0, -gaps.shape[1] % (_GROUP * _GROUPS_PER_ROUND))))
    bits = padded.reshape(len(gaps), -1, _GROUPS_PER_ROUND, _GROUP)
    subsets = bits @ (1 << np.arange(_GROUP, dtype=np.uint16))
    places = subsets * _STATES + _TABLE * np.arange(_GROUPS_PER_ROUND)
    return places.transpose(1, 0, 2).astype(np.uint16, order="C")


@inlined
def _tabulate(tables: Array, fields: Array, offsets: Array, first_unit: int, state: int) -> None:
    for group in range(_GROUPS_PER_ROUND):
        table = group * _TABLE
        store(tables, table, spread(0.0, _STATES))
        for bit in range(_GROUP):
            # Places past the last unit are never looked up, so any unit may stand in for them.
            unit = min(first_unit + group * _GROUP + bit, len(offsets) - 1)
            field = load(fields, unit * fields.shape[1] + state, _STATES) + offsets[unit]
            factor, half = log2_add(field, 0.0), _STATES << bit
            for at in range(table, table + half, _STATES):
                store(tables, at + half, load(tables, at, _STATES) + factor)


@kernel
def _weigh(
    fields: Array,
    offsets: Array,
    codes: Array,
    row_logs: Array,
    work: Array,
    weights: Array,
    peaks: Array,
    totals: Array,
) -> None:
    rows, states = weights.shape
    tables, sums = work[: _GROUPS_PER_ROUND * _TABLE], work[_GROUPS_PER_ROUND * _TABLE :]
    for state in range(0, states, _STATES):
        for row in range(rows):
            store(sums, state * rows + row * _STATES, load(row_logs, row * states + state, _STATES))
        for turn in range(len(codes)):
            _tabulate(tables, fields, offsets, turn * _GROUP * _GROUPS_PER_ROUND, state)
            places = codes[turn]
            for row in range(rows):
                at = state * rows + row * _STATES
                total = load(sums, at, _STATES)
                for group in range(_GROUPS_PER_ROUND):
                    total = total + load(tables, places[row, group], _STATES)
                store(sums, at, total)
    for row in range(rows):
        highest, total = spread(-np.inf, _STATES), spread(0.0, _STATES)
        for state in range(0, states, _STATES):
            highest = maximum(highest, load(sums, state * rows + row * _STATES, _STATES))
        peak = lane_max(highest)
        for state in range(0, states, _STATES):
            log = load(sums, state * rows + row * _STATES, _STATES) - peak
            weight = exp2(maximum(log, _LEAST_LOG))
            store(weights, row * states + state, weight)
            total = total + weight
        peaks[row], totals[row] = peak, lane_sum(total)


class CompiledTiles:
    """As `own_gaps.PlainTiles`."""

    def __init__(self, gaps: Array, fields: Array, row_logs: Array) -> None:
        self._codes = _subset_codes(gaps)
        self._fields = np.ascontiguousarray(fields / math.log(2))
        self._row_logs = np.ascontiguousarray(row_logs / math.log(2))

    def weigh(self, offsets: Array, rows: Array | slice) -> tuple[Array, Array, Array]:
        codes, row_logs = np.ascontiguousarray(self._codes[:, rows]), self._row_logs[rows]
        work = aligned(_GROUPS_PER_ROUND * _TABLE + row_logs.size)
        weights, (peaks, totals) = np.empty_like(row_logs), np.empty((2, len(row_logs)))
        _weigh(self._fields, offsets / math.log(2), codes, row_logs, work, weights, peaks, totals)
        return weights, peaks * math.log(2), totals
