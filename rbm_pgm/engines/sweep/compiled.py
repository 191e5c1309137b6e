"""The arithmetic on slabs, compiled. `tables` has the algebra.

`_weigh_slab` finds the weight of every state in a slab, as mantissa · 2^score.

`_slab_moments` then takes O(1) work for each state and summed unit. For each such unit, weight ×
probability is summed over the low states and over the high states. Folding those two lists gives
the unit's moment with each bit. Vectors run across units, and low states are taken four at a time
so that they can share a division.
"""

import math
import threading
from typing import Any

import numpy as np

from rbm_pgm._compiled.functions import both_states, decay, exp2
from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import (
    NARROW,
    WIDE,
    exponent,
    lane_max,
    lane_sum,
    load,
    mantissa,
    maximum,
    multiply_add,
    spread,
    store,
    where_positive,
)
from rbm_pgm._support.arrays import Array, aligned
from rbm_pgm.engines.sweep.slabs import Partition, Slabs
from rbm_pgm.engines.sweep.tables import (
    MASS_HALF_RANGE,
    MOMENT_HALF_RANGE,
    NONE_TABULATED,
    SEGMENT,
    Arrangement,
    Tables,
    tables_for,
)
from rbm_pgm.model.rbm import RBM

_scratch = threading.local()
# The slab's largest weight is at least 1, so all its states below this sum to less than 2^−57
# of it: they cannot change a float64 total.
_BELOW_ROUNDING = 2.0**-72


class CompiledSlabs(Slabs):
    """The same answers from the kernels. Several threads may share one."""

    def __init__(self, rbm: RBM, partition: Partition) -> None:
        self._rbm, self._partition = rbm, partition
        self._built: dict[float, tuple[Tables, Arrangement]] = {}
        self._building = threading.Lock()

    def totals(self, slabs: range, maximise: bool = False) -> Array:
        return self._weigh(slabs, maximise)[0]

    def shares(self, slab: int, maximise: bool = False) -> tuple[float, Array]:
        totals, weights = self._weigh(range(slab, slab + 1), maximise)
        return totals[0], weights / (1.0 if maximise else weights.sum())

    def moments(self, slabs: range) -> tuple[float, Array]:
        tables, arrangement = self._tables(MOMENT_HALF_RANGE)
        highs, lows = 1 << self._partition.high, 1 << self._partition.low
        work = _buffer("work", (2 * highs + lows) * NARROW + highs * lows)
        indices = _buffer("indices", (highs + 1) * lows // 4 + 1).view(np.int64)
        totals = np.empty(len(slabs))
        sums = np.empty((len(slabs), self._partition.slab_bits + 1, len(tables.origin) + NARROW))
        for index, slab in enumerate(slabs):
            totals[index : index + 1], weights = self._weigh(range(slab, slab + 1), False)
            _slab_moments(tables, slab, weights, work, indices, sums[index])
        sums /= sums[:, -1:, -1:].copy()
        scale, summed = self._partition.summed_over(slabs, totals, sums)
        return scale, arrangement.restored(summed)

    def _weigh(self, slabs: range, maximise: bool) -> tuple[Array, Array]:
        tables = self._tables(NONE_TABULATED if maximise else MASS_HALF_RANGE)[0]
        states = 1 << self._partition.slab_bits
        weights, scores = _buffer("weights", states), _buffer("scores", states)
        rows = _buffer("rows", SEGMENT << self._partition.high)
        out = np.empty((len(slabs), 2))
        _weigh_slabs(tables, slabs.start, not maximise, weights, scores, rows, out)
        return out[:, 0] * math.log(2) + (0.0 if maximise else np.log(out[:, 1])), weights

    def _tables(self, limit: float) -> tuple[Tables, Arrangement]:
        with self._building:
            if limit not in self._built:
                across_units = limit == MOMENT_HALF_RANGE
                lanes = NARROW if across_units else WIDE
                self._built[limit] = tables_for(
                    self._rbm, self._partition, limit, lanes, across_units
                )
            return self._built[limit]


def _buffer(name: str, size: int) -> Any:
    """This thread's scratch array, kept between calls: fresh pages cost more than a small slab."""
    kept = getattr(_scratch, name, None)
    if kept is None or len(kept) < size:
        kept = aligned(size)
        setattr(_scratch, name, kept)
    return kept[:size]


@inlined
def _fill_rows(rows: Array, stride: int, tables: Tables, slab: int, start: int, stop: int) -> None:
    """Write the high table of units start to stop: one row of `stride` for each high state."""
    tabulated = start < tables.tabulated
    top, high, units = len(tables.top_steps), len(tables.high_steps), len(tables.origin)
    for unit in range(start, stop, NARROW):
        first = load(tables.origin, unit, NARROW)
        for bit in range(top):
            if slab >> (top - 1 - bit) & 1:
                first = first + load(tables.top_steps, bit * units + unit, NARROW)
        store(rows, unit - start, exp2(first) if tabulated else first)
    for bit in range(high):
        steps = (high - 1 - bit) * units + start
        for row in range(1 << bit):
            for column in range(0, stop - start, NARROW):
                step = load(tables.high_steps, steps + column, NARROW)
                entry = load(rows, row * stride + column, NARROW)
                entry = entry * step if tabulated else entry + step
                store(rows, (row + (1 << bit)) * stride + column, entry)


@inlined
def _rescaled(product: Any, scores: Array, at: int) -> Any:
    store(scores, at, load(scores, at, WIDE) + exponent(product))
    return mantissa(product)


@inlined
def _multiply_tabulated(
    weights: Array, scores: Array, rows: Array, tables: Tables, count: int, start: int, period: int
) -> None:
    """The hot loop: a tile of 4 × WIDE running products, one add and one multiply a term.

    After every `period` units the products' exponents move into `scores`, so that none overflows.
    """
    highs, lows, low_table = len(tables.high_bias), len(tables.low_bias), tables.low
    for tile in range(lows // WIDE):
        panel = (tile * len(tables.origin) + start) * WIDE
        for high in range(0, highs, 4):
            at, row = high * lows + tile * WIDE, np.uint64(high * SEGMENT)
            p0, p1 = load(weights, at, WIDE), load(weights, at + lows, WIDE)
            p2, p3 = load(weights, at + 2 * lows, WIDE), load(weights, at + 3 * lows, WIDE)
            done = 0
            while done < count:
                for unit in range(done, min(done + period, count)):
                    low = load(low_table, panel + unit * WIDE, WIDE)
                    entry = row + np.uint64(unit)
                    p0 = p0 * (low + rows[entry])
                    p1 = p1 * (low + rows[entry + np.uint64(SEGMENT)])
                    p2 = p2 * (low + rows[entry + np.uint64(2 * SEGMENT)])
                    p3 = p3 * (low + rows[entry + np.uint64(3 * SEGMENT)])
                p0, p1 = _rescaled(p0, scores, at), _rescaled(p1, scores, at + lows)
                p2, p3 = _rescaled(p2, scores, at + 2 * lows), _rescaled(p3, scores, at + 3 * lows)
                done += period
            store(weights, at, p0)
            store(weights, at + lows, p1)
            store(weights, at + 2 * lows, p2)
            store(weights, at + 3 * lows, p3)


@inlined
def _multiply_in_logs(
    weights: Array, scores: Array, rows: Array, tables: Tables, count: int, start: int, soft: bool
) -> None:
    """1 + 2^z as 2^max(z, 0) · (1 + 2^−|z|). Without the second factor it is a maximum."""
    highs, lows = len(tables.high_bias), len(tables.low_bias)
    for tile in range(lows // WIDE):
        panel = (tile * len(tables.origin) + start) * WIDE
        for high in range(highs):
            at = high * lows + tile * WIDE
            product, linear = load(weights, at, WIDE), spread(0.0, WIDE)
            for unit in range(count):
                field = load(tables.low, panel + unit * WIDE, WIDE)
                field = field + rows[np.uint64(high * SEGMENT + unit)]
                linear = linear + maximum(field, 0.0)
                if soft:
                    product = multiply_add(product, decay(field), product)
            store(scores, at, load(scores, at, WIDE) + linear)
            store(weights, at, _rescaled(product, scores, at))


@kernel
def _weigh_slab(
    tables: Tables, slab: int, soft: bool, weights: Array, scores: Array, rows: Array
) -> tuple[float, float]:
    """Fill `weights`, scaled by 2^−scale. Returns the scale and their sum.

    Each unit of the larger layer is summed out if `soft`, and else maximised over.
    """
    highs, lows, top = len(tables.high_bias), len(tables.low_bias), len(tables.top_bias)
    for at in range(0, highs * lows, WIDE):
        store(weights, at, spread(1.0, WIDE))
        store(scores, at, spread(0.0, WIDE))
    for segment in range(len(tables.segments)):
        start, stop = tables.segments[segment, 0], tables.segments[segment, 1]
        period = tables.segments[segment, 2]
        _fill_rows(rows, SEGMENT, tables, slab, start, stop)
        if period:
            _multiply_tabulated(weights, scores, rows, tables, stop - start, start, period)
        else:
            _multiply_in_logs(weights, scores, rows, tables, stop - start, start, soft)

    peaks = spread(-np.inf, WIDE)
    for high in range(highs):
        for low in range(0, lows, WIDE):
            bias = load(tables.low_bias, low, WIDE) + tables.high_bias[high]
            score = load(scores, high * lows + low, WIDE) + bias
            store(scores, high * lows + low, score)
            peaks = maximum(peaks, score)
    peak, sums = lane_max(peaks), spread(0.0, WIDE)
    for at in range(0, highs * lows, WIDE):
        weight = load(weights, at, WIDE) * exp2(load(scores, at, WIDE) - peak)
        store(weights, at, weight)
        sums = sums + weight
    scale = tables.constant
    for bit in range(top):
        scale += (slab >> (top - 1 - bit) & 1) * tables.top_bias[bit]
    return scale + peak, lane_sum(sums)


@kernel
def _weigh_slabs(
    tables: Tables, first: int, soft: bool, weights: Array, scores: Array, rows: Array, out: Array
) -> None:
    """Write (scale, sum) for a run of slabs into `out`. The last one's weights are left."""
    for index in range(len(out)):
        out[index, 0], out[index, 1] = _weigh_slab(
            tables, first + index, soft, weights, scores, rows
        )


@inlined
def _gather(
    weights: Array, highs: int, lows: int, ends: Array, partners: Array, packed: Array
) -> None:
    """For each group of four low states, list the high states that matter, with their weights."""
    count = 0
    for group in range(lows // 4):
        for high in range(highs):
            weight = load(weights, high * lows + 4 * group, 4)
            weight = where_positive(weight - _BELOW_ROUNDING, weight, 0.0)
            store(packed, 4 * count, weight)
            partners[np.uint64(count)] = high * NARROW
            count += lane_sum(weight) > 0.0
        ends[group + 1] = count


@inlined
def _fold(sums: Array, bits: int, out: Array, at: int, stride: int) -> None:
    """Write the sum over the states with each bit set. The total is left first in `sums`."""
    for bit in range(bits):
        half = NARROW << (bits - 1 - bit)
        total = spread(0.0, NARROW)
        for entry in range(0, half, NARROW):
            upper = load(sums, half + entry, NARROW)
            store(sums, entry, load(sums, entry, NARROW) + upper)
            total = total + upper
        store(out, at + bit * stride, total)


@inlined
def _four(array: Array, at: int) -> tuple[Any, Any, Any, Any]:
    first, second = load(array, at, NARROW), load(array, at + NARROW, NARROW)
    return first, second, load(array, at + 2 * NARROW, NARROW), load(array, at + 3 * NARROW, NARROW)


@inlined
def _accumulate(
    parts: Any,
    first: Any,
    second: Any,
    sums: Any,
    packed: Array,
    entry: int,
    by_high: Array,
    row: int,
) -> Any:
    """Add four weighted chances: two of `parts` times `first`, and two times `second`."""
    at = np.uint64(4 * entry)
    u0, u1 = parts[0] * packed[at], parts[1] * packed[at + np.uint64(1)]
    u2, u3 = parts[2] * packed[at + np.uint64(2)], parts[3] * packed[at + np.uint64(3)]
    total = multiply_add(u0 + u1, first, load(by_high, row, NARROW))
    store(by_high, row, multiply_add(u2 + u3, second, total))
    s0, s1 = multiply_add(u0, first, sums[0]), multiply_add(u1, first, sums[1])
    return s0, s1, multiply_add(u2, second, sums[2]), multiply_add(u3, second, sums[3])


@inlined
def _on(log2_odds: Any) -> Any:
    return both_states(log2_odds, 1.0)[1]


@kernel
def _slab_moments(
    tables: Tables, slab: int, weights: Array, work: Array, indices: Array, out: Array
) -> None:
    """Write Σ weight · (bits, 1) ⊗ probability into `out`, whose last columns hold the bits alone.

    The probability is that of a tabulated unit's rarer state, and of state 1 for the others.
    """
    highs, lows, units = len(tables.high_bias), len(tables.low_bias), len(tables.origin)
    high_bits, stride = len(tables.high_steps), out.shape[1]
    low_bits = len(out) - 1 - high_bits
    rows, by_high = work[: highs * NARROW], work[highs * NARROW : 2 * highs * NARROW]
    by_low, packed = work[2 * highs * NARROW :], work[(2 * highs + lows) * NARROW :]
    ends, partners = indices[: lows // 4 + 1], indices[lows // 4 + 1 :]
    ends[0] = 0
    _gather(weights, highs, lows, ends, partners, packed)
    zero, one = spread(0.0, NARROW), spread(1.0, NARROW)

    for unit in range(0, units + NARROW, NARROW):
        if unit < units:
            _fill_rows(rows, NARROW, tables, slab, unit, unit + NARROW)
        for at in range(0, highs * NARROW, NARROW):
            store(by_high, at, zero)
        for group in range(lows // 4):
            at, entries = 4 * group * NARROW, range(ends[group], ends[group + 1])
            b0, b1, b2, b3 = _four(tables.low, min(unit, units - NARROW) * lows + at)
            sums = zero, zero, zero, zero
            if unit == units:
                for entry in entries:
                    partner = partners[np.uint64(entry)]
                    sums = _accumulate(
                        (one, one, one, one), one, one, sums, packed, entry, by_high, partner
                    )
            elif unit < tables.tabulated:
                # Four quotients row / t for the price of one division.
                for entry in entries:
                    partner = partners[np.uint64(entry)]
                    row = load(rows, partner, NARROW)
                    t0, t1, t2, t3 = row + b0, row + b1, row + b2, row + b3
                    t01, t23 = t0 * t1, t2 * t3
                    quotient = row / (t01 * t23)
                    over01, over23 = quotient * t23, quotient * t01
                    sums = _accumulate(
                        (t1, t0, t3, t2), over01, over23, sums, packed, entry, by_high, partner
                    )
            else:
                for entry in entries:
                    partner = partners[np.uint64(entry)]
                    row = load(rows, partner, NARROW)
                    chances = _on(row + b0), _on(row + b1), _on(row + b2), _on(row + b3)
                    sums = _accumulate(chances, one, one, sums, packed, entry, by_high, partner)
            for k in range(4):
                store(by_low, at + k * NARROW, sums[k])
        _fold(by_high, high_bits, out, unit, stride)
        _fold(by_low, low_bits, out, high_bits * stride + unit, stride)
        store(out, (high_bits + low_bits) * stride + unit, load(by_low, 0, NARROW))
