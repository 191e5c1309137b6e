"""A layer's log odds, from the states of the other.

States are binary, so the product with the weights needs no multiplication. There are three routes.

- If few units have changed, their rows of the weights are added to the last result.
- If many have, the method of the four Russians is used. For every four given units, the sums of all
  sixteen subsets of their rows are tabulated once for a group of chains, and each chain then adds
  one entry. That halves the additions where half of the units are on.
- A sparse model has a chain in each vector lane, so that an edge is one instruction.
"""

from typing import Any

import numpy as np

from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import (
    NARROW,
    as_bits,
    count_bits,
    list_bits,
    load,
    load_states,
    multiply_add,
    spread,
    store,
    transpose,
)
from rbm_pgm._support.arrays import CACHE_LINE, VECTOR, Array
from rbm_pgm.sampling.kernel.layout import Layer, LayerWeights

# The chains that share a tile of the weights while it is in cache.
_GROUP = 64
# Each update rounds the fields once. This many lose no more than one long sum does.
_MAX_AGE = 64
# Eight registers of float32.
_CHANGES_TILE = 16 * NARROW
# One table has the sums of all subsets of this many units. The units are taken a stripe at a time,
# so that the tables in use fit the level 1 cache.
_SUBSET_UNITS = 4
_SUBSETS = 1 << _SUBSET_UNITS
_STRIPE = 2 * VECTOR
_TABLES = _STRIPE // _SUBSET_UNITS
# Four registers of float32.
_SUBSETS_TILE = 8 * NARROW

# The cost of going by subsets, for each given unit, in additions of one row of the weights.
_COST_PER_CHAIN = 0.17
_COST_OF_TABLING = 6.0


@kernel
def sum_fields(weights: LayerWeights, given: Array, layer: Layer) -> None:
    """Find the fields of the first `len(given)` chains afresh, as is due if the weights changed."""
    for chain in range(len(given)):
        layer.ages[chain] = 0
    update_fields(weights, given, layer)


@kernel
def update_fields(weights: LayerWeights, given: Array, layer: Layer) -> None:
    """Bring the fields of the first `len(given)` chains up to date with the padded rows `given`."""
    rows, bias, count = weights.rows, weights.bias, len(given)
    if len(rows) == 0:
        _sum_edges(weights, given, layer.fields, _scratch((given.shape[1] + VECTOR) * VECTOR, bias))
        return
    groups = -(-count // _GROUP)
    for group in range(groups):
        first, last = count * group // groups, count * (group + 1) // groups
        states, counted = given[first:last], layer.counted[first:last]
        fields, ages = layer.fields[first:last], layer.ages[first:last]
        cost_of_subsets = len(rows) * (len(states) * _COST_PER_CHAIN + _COST_OF_TABLING)
        if _plan_changes(states, counted, ages) < cost_of_subsets:
            changed = np.empty((len(states), states.shape[1] + VECTOR), np.uint32)
            _add_changes(rows, bias, states, counted, ages, changed, fields)
        else:
            # The tables, and then each chain's running sums.
            scratch = _scratch((_TABLES * _SUBSETS + len(states)) * _SUBSETS_TILE, bias)
            column = _wide_subsets(rows, bias, states, fields, scratch, 0)
            _narrow_subsets(rows, bias, states, fields, scratch, column)
            ages[:] = 0
        for chain in range(len(states)):
            ages[chain] += 1
            for unit in range(states.shape[1]):
                counted[chain, unit] = states[chain, unit]


@kernel
def _scratch(size: int, like: Array) -> Array:
    """Memory that starts on a cache line."""
    memory = np.empty(size + VECTOR, like.dtype)
    return memory[-np.intp(memory.ctypes.data) % CACHE_LINE // memory.itemsize :]


@inlined
def _plan_changes(given: Array, counted: Array, ages: Array) -> int:
    """How many rows are to be added. A chain that is to start from its bias gets an age of 0.

    That is one that is old, or has fewer active units than changed ones.
    """
    width, total = given.shape[1], 0
    for chain in range(len(given)):
        active = changed = 0
        for offset in range(chain * width, (chain + 1) * width, VECTOR):
            now = as_bits(given, offset)
            active += count_bits(now)
            changed += count_bits(now ^ as_bits(counted, offset))
        if active <= changed or ages[chain] >= _MAX_AGE:
            ages[chain] = 0
        total += changed if ages[chain] else active
    return total


@inlined
def _add_changes(
    rows: Array,
    bias: Array,
    given: Array,
    counted: Array,
    ages: Array,
    changed: Array,
    fields: Array,
) -> None:
    """Carry out the plan. Each row of `changed` has room to list all units, and one vector more."""
    width = given.shape[1]
    for chain in range(len(given)):
        kept = -1 if ages[chain] else 0
        if not kept:
            for column in range(0, len(bias), VECTOR):
                store(fields, chain * len(bias) + column, load(bias, column, VECTOR))
        end = start = chain * changed.shape[1]
        for unit in range(0, width, VECTOR):
            offset = chain * width + unit
            differing = as_bits(given, offset) ^ (as_bits(counted, offset) & kept)
            end = list_bits(changed, end, differing, unit)
        changed[chain, -1] = end - start
    column = _wide_tiles(rows, given, changed, fields, 0)
    column = _middle_tiles(rows, given, changed, fields, column)
    _narrow_tiles(rows, given, changed, fields, column)


def _adding_rows(width: int) -> Any:
    """A helper that adds the rows in tiles of `width` from `column` on, and returns their end."""

    def add(rows: Array, given: Array, changed: Array, fields: Array, column: int) -> int:
        while column + width <= fields.shape[1]:
            for chain in range(len(given)):
                total = spread(rows.dtype.type(0), width)
                for place in range(changed[chain, -1]):
                    unit = changed[chain, place]
                    row = load(rows, unit * rows.shape[1] + column, width)
                    total = multiply_add(row, 2 * given[chain, unit] - 1, total)
                offset = chain * fields.shape[1] + column
                store(fields, offset, load(fields, offset, width) + total)
            column += width
        return column

    return inlined(add)


_wide_tiles, _middle_tiles, _narrow_tiles = map(_adding_rows, (_CHANGES_TILE, 3 * VECTOR, VECTOR))


def _adding_subsets(width: int) -> Any:
    """A helper that sums the fields in tiles of `width` from `column` on, and returns the end."""
    sums = _TABLES * _SUBSETS * width

    @inlined
    def tabulate(rows: Array, first: int, column: int, scratch: Array, table: int) -> None:
        store(scratch, table, spread(0.0, width))
        for bit in range(_SUBSET_UNITS):
            # Units past the last are never on, so any row can stand in for theirs.
            row = load(rows, min(first + bit, len(rows) - 1) * rows.shape[1] + column, width)
            for place in range(table, table + (width << bit), width):
                store(scratch, place + (width << bit), load(scratch, place, width) + row)

    def add(
        rows: Array, bias: Array, given: Array, fields: Array, scratch: Array, column: int
    ) -> int:
        chains, units = given.shape
        while column + width <= fields.shape[1]:
            for chain in range(chains):
                store(scratch, sums + chain * width, load(bias, column, width))
            for first in range(0, units, _STRIPE):
                for table in range(_TABLES):
                    tabulate(
                        rows,
                        first + table * _SUBSET_UNITS,
                        column,
                        scratch,
                        table * _SUBSETS * width,
                    )
                for chain in range(chains):
                    bits = as_bits(given, chain * units + first)
                    if first + VECTOR < units:
                        bits |= as_bits(given, chain * units + first + VECTOR) << VECTOR
                    total = load(scratch, (bits % _SUBSETS) * width, width)
                    for table in range(1, _TABLES):
                        entry = table * _SUBSETS + (bits >> table * _SUBSET_UNITS) % _SUBSETS
                        total = total + load(scratch, entry * width, width)
                    place = sums + chain * width
                    store(scratch, place, load(scratch, place, width) + total)
            for chain in range(chains):
                total = load(scratch, sums + chain * width, width)
                store(fields, chain * fields.shape[1] + column, total)
            column += width
        return column

    return inlined(add)


_wide_subsets, _narrow_subsets = map(_adding_subsets, (_SUBSETS_TILE, VECTOR))


@inlined
def _sum_edges(weights: LayerWeights, given: Array, fields: Array, scratch: Array) -> None:
    """Find the fields afresh. `scratch` holds a vector for each given unit, and a square more."""
    starts, sources, values = weights.starts, weights.sources, weights.values
    width, last = given.shape[1], len(given) - 1
    square = width * VECTOR
    for first in range(0, len(given), VECTOR):
        for unit in range(0, width, VECTOR):
            for lane in range(VECTOR):
                states = load_states(given, min(first + lane, last) * width + unit)
                store(scratch, (unit + lane) * VECTOR, states)
            transpose(scratch, unit * VECTOR, VECTOR)
        for column in range(0, fields.shape[1], VECTOR):
            for lane in range(VECTOR):
                # An unsigned index spares the test for one that counts from the end.
                wanted = np.uint64(column + lane)
                total = spread(weights.bias[wanted], VECTOR)
                for edge in range(starts[wanted], starts[wanted + np.uint64(1)]):
                    total = multiply_add(
                        load(scratch, sources[edge] * VECTOR, VECTOR), values[edge], total
                    )
                store(scratch, square + lane * VECTOR, total)
            transpose(scratch, square, VECTOR)
            for lane in range(min(VECTOR, len(given) - first)):
                total = load(scratch, square + lane * VECTOR, VECTOR)
                store(fields, (first + lane) * fields.shape[1] + column, total)
