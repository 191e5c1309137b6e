"""The moments of a slab in O(1) work a term.

For each summed unit, weight × probability is summed over the low states and over the high states.
Folding those two lists then gives the unit's moment with each bit. Vectors run across units.
"""

import numpy as np

from rbm_pgm.compiled.functions import both_states
from rbm_pgm.compiled.jit import inlined, kernel
from rbm_pgm.compiled.lanes import NARROW, load, spread, store
from rbm_pgm.core.arrays import Array
from rbm_pgm.engines.sweep.mass_kernel import fill_rows
from rbm_pgm.engines.sweep.tables import Tables

# The slab's largest weight is at least 1, so all its states below this sum to less than 2^−57
# of it: they cannot change a float64 total.
_BELOW_ROUNDING = 2.0**-72


@inlined
def _gather(
    weights: Array, highs: int, lows: int, ends: Array, partners: Array, packed: Array
) -> None:
    """For each group of four low states, list the high states that matter, with their weights."""
    count = 0
    for group in range(lows // 4):
        for high in range(highs):
            at, total = np.uint64(high * lows + 4 * group), 0.0
            for k in range(4):
                weight = weights[at + np.uint64(k)]
                weight = weight if weight > _BELOW_ROUNDING else 0.0
                packed[np.uint64(4 * count + k)] = weight
                total += weight
            partners[np.uint64(count)] = high * NARROW
            count += total > 0.0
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


@kernel
def slab_moments(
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

    for unit in range(0, units + NARROW, NARROW):
        if unit < units:
            fill_rows(rows, NARROW, tables, slab, unit, unit + NARROW)
        for at in range(0, highs * NARROW, NARROW):
            store(by_high, at, spread(0.0, NARROW))
        for group in range(lows // 4):
            at = 4 * group * NARROW
            source = min(unit, units - NARROW) * lows + at
            b0, b1 = load(tables.low, source, NARROW), load(tables.low, source + NARROW, NARROW)
            b2 = load(tables.low, source + 2 * NARROW, NARROW)
            b3 = load(tables.low, source + 3 * NARROW, NARROW)
            s0 = s1 = s2 = s3 = spread(0.0, NARROW)
            for entry in range(ends[group], ends[group + 1]):
                partner = partners[np.uint64(entry)]
                row = load(rows, partner, NARROW)
                if unit == units:
                    q0 = q1 = q2 = q3 = spread(1.0, NARROW)
                elif unit < tables.tabulated:
                    # Four quotients row / t for the price of one division.
                    t0, t1, t2, t3 = row + b0, row + b1, row + b2, row + b3
                    t01, t23 = t0 * t1, t2 * t3
                    quotient = row / (t01 * t23)
                    over01, over23 = quotient * t23, quotient * t01
                    q0, q1, q2, q3 = over01 * t1, over01 * t0, over23 * t3, over23 * t2
                else:
                    q0, q1 = both_states(row + b0, 1.0)[1], both_states(row + b1, 1.0)[1]
                    q2, q3 = both_states(row + b2, 1.0)[1], both_states(row + b3, 1.0)[1]
                u0, u1 = q0 * packed[np.uint64(4 * entry)], q1 * packed[np.uint64(4 * entry + 1)]
                u2 = q2 * packed[np.uint64(4 * entry + 2)]
                u3 = q3 * packed[np.uint64(4 * entry + 3)]
                s0, s1, s2, s3 = s0 + u0, s1 + u1, s2 + u2, s3 + u3
                store(by_high, partner, load(by_high, partner, NARROW) + ((u0 + u1) + (u2 + u3)))
            store(by_low, at, s0)
            store(by_low, at + NARROW, s1)
            store(by_low, at + 2 * NARROW, s2)
            store(by_low, at + 3 * NARROW, s3)
        _fold(by_high, high_bits, out, unit, stride)
        _fold(by_low, low_bits, out, high_bits * stride + unit, stride)
        store(out, (high_bits + low_bits) * stride + unit, load(by_low, 0, NARROW))
