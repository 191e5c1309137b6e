"""Numerical helpers, and tables over binary states with the first unit slowest."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

CACHE_LINE = 64
# The binary states that a Gibbs kernel takes at a time. Its rows are padded to a multiple of this.
VECTOR = 16


def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(−x)), accurate in both tails."""
    denominator = np.exp(np.minimum(-x, 709.0))
    denominator += 1.0
    return np.divide(x > -709.0, denominator, out=denominator)


def softplus_sum(x: Array) -> Array:
    """Σ log(1 + exp(x)) over the last axis, in float64. Overwrites `x`."""
    total = np.maximum(x, 0).sum(axis=-1, dtype=np.float64)
    np.abs(x, out=x)
    np.negative(x, out=x)
    np.exp(x, out=x)
    x += 1
    # A factor is at most 2, so a thousand of them can share one logarithm.
    for start in range(0, x.shape[-1], 1000):
        total += np.log(x[..., start : start + 1000].prod(axis=-1, dtype=np.float64))
    return total


def normalise(log_weights: Array) -> tuple[float, Array]:
    """The log of the total weight, and each entry's share of it."""
    peak = log_weights.max()
    shares = np.exp(log_weights - peak)
    total = shares.sum()
    shares /= total
    return float(peak + np.log(total)), shares


def bits_of(indices: Any, units: int) -> Array:
    """The states with these indices, one int8 row each."""
    return ((np.asarray(indices)[..., None] >> np.arange(units - 1, -1, -1)) & 1).astype(np.int8)


@cache
def all_states(units: int) -> Array:
    """Every state of a few units, as read-only float64 rows."""
    states = bits_of(np.arange(1 << units), units).astype(np.float64)
    states.flags.writeable = False
    return states


def subset_sums(terms: Array) -> Array:
    """`all_states(len(terms)) @ terms`, in one addition an entry and without waking BLAS."""
    sums = np.empty((1 << len(terms), *terms.shape[1:]))
    sums[0] = 0.0
    for bit, term in enumerate(terms[::-1]):
        np.add(sums[: 1 << bit], term, out=sums[1 << bit : 2 << bit])
    return sums


def product_table(fields: Array) -> Array:
    """The law of independent units: (units, cases) log odds to (2^units, cases) probabilities."""
    off = np.exp(-fields.clip(-700.0, 700.0))
    on = 1.0 / (1.0 + off)
    off *= on
    table = np.empty((1 << len(fields), fields.shape[1]))
    table[0] = 1.0
    for bit in range(len(fields)):
        np.multiply(table[: 1 << bit], on[-1 - bit], out=table[1 << bit : 2 << bit])
        table[: 1 << bit] *= off[-1 - bit]
    return table


def state_blocks(units: int, block_bits: int) -> Iterator[tuple[slice, Array]]:
    """All states in order, as float64 rows with their places. One buffer serves every block."""
    low = min(units, block_bits)
    block = np.empty((1 << low, units))
    block[:, units - low :] = all_states(low)
    for top in range(1 << (units - low)):
        block[:, : units - low] = bits_of(top, units - low)
        yield slice(top << low, (top + 1) << low), block


def frozen(array: Array) -> Array:
    """The array itself, made read-only: what is kept and handed out again must not change."""
    array.flags.writeable = False
    return array


def from_bfloat16(halves: Array) -> Array:
    """numpy has no bfloat16, which is the upper half of a float32."""
    return (halves.astype(np.uint32) << 16).view(np.float32)


def places_in(known: Array, wanted: Array) -> Array:
    """The index of each of `wanted` among the distinct integers `known`, or −1 if it is absent."""
    if not len(known):
        return np.full(len(wanted), -1)
    order = np.argsort(known, kind="stable")
    places = order[known.searchsorted(wanted, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[places] == wanted, places, -1)


def aligned(
    shape: Any, dtype: Any = np.float64, allocate: Callable[..., Array] = np.empty
) -> Array:
    """An array that starts on a cache line, so that no vector load spans two."""
    shape = shape if isinstance(shape, tuple) else (shape,)
    memory = allocate(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


aligned_zeros = partial(aligned, allocate=np.zeros)


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """For rows of bytes: the first place of each distinct one, and each row's number among them."""
    if (rows == rows[:1]).all():
        return np.arange(min(len(rows), 1)), np.zeros(len(rows), np.intp)
    if rows.shape[1] <= 8:
        # Integers sort several times faster than strings of bytes, and big-endian ones alike.
        words = np.zeros((len(rows), 8), np.uint8)
        words[:, : rows.shape[1]] = rows
        keys = words.view(">u8").ravel().astype(np.uint64)
    else:
        keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def groups(labels: Array) -> list[Array]:
    """The places that share each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def slices(count: int, step: int) -> Iterator[slice]:
    """Slices that cover `range(count)` in pieces of `step`. A step below 1 counts as 1."""
    return (slice(start, start + max(step, 1)) for start in range(0, count, max(step, 1)))
