"""The passes of bucket elimination.

Tables hold the weights themselves (`linear`) where those are sure to fit in float64, which spares
an exp and a log for each entry. Otherwise they hold logs to base 2, so no weight is too large.

The upward pass leaves each unit's odds given its scope. They are a Bayesian network for the
model, which is all that marginals, joint tables, MAP states and samples need.

A child's table holds pairs: the entries for states 0 and 1 of the bucket's unit. It may span only
some of the bucket's scope, and `mask` says which of the lowest bits of an index it has. Whatever
they are, the pairs for one vector lie side by side, so one load and a shuffle fetch them. Shuffles
must be constants, so `_read_pairs` and `_add_pairs` switch over the few possible masks.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic

from rbm_pgm._compiled.functions import both_states, log2_add
from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import (
    NARROW,
    WIDE,
    Lanes,
    lane_max,
    lane_sum,
    load,
    maximum,
    spread,
    store,
)
from rbm_pgm._support.arrays import Array
from rbm_pgm.engines.tree.schedule import CHUNK_BITS, MIN_TABLE, SAME_SCOPE, Schedule

_CHUNK = 1 << CHUNK_BITS
_INDEX = ir.IntType(32)


@inlined
def _extract(index: int, mask: int, offsets: Array) -> int:
    """The bits of `index` that `mask` selects, packed together, a byte at a time."""
    packed, scale = 0, 1
    while index:
        row = np.uint64(mask & (_CHUNK - 1))
        packed += scale * offsets[row, np.uint64(index & (_CHUNK - 1))]
        scale *= offsets[row, _CHUNK - 1] + 1
        index, mask = index >> CHUNK_BITS, mask >> CHUNK_BITS
    return packed


@inlined
def _times(x: Any, y: Any, linear: bool) -> Any:
    return x * y if linear else x + y


@inlined
def _over(x: Any, y: Any, linear: bool) -> Any:
    return x / y if linear else x - y


@inlined
def _plus(x: Any, y: Any, linear: bool) -> Any:
    return x + y if linear else log2_add(x, y)


@inlined
def _split_by_odds(odds: Any, probability: Any, linear: bool) -> tuple[Any, Any]:
    """`probability`, divided between states 0 and 1."""
    if linear:
        off = probability / (odds + 1.0)
        return off, off * odds
    return both_states(odds, probability)


@inlined
def _next_within(index: int, mask: int) -> int:
    """The next larger integer that has only bits of `mask`; 0 after the last."""
    return (index - mask) & mask


@inlined
def _chunks_of_part(schedule: Schedule, bucket: int, part: int) -> tuple[int, int, int]:
    """The bits that all the part's chunks have, those that tell them apart, and their number."""
    split, fixed = schedule.split[bucket], 0
    for _ in range(part):
        fixed = _next_within(fixed, split)
    moving = ((1 << schedule.width[bucket]) - 1) & ~split & ~(_CHUNK - 1)
    return fixed, moving, max((1 << schedule.width[bucket]) // (_CHUNK * schedule.parts[bucket]), 1)


@kernel
def upward(
    schedule: Schedule,
    start: int,
    stop: int,
    thread: int,
    threads: int,
    linear: bool,
    scratch: Array,
    bias: Array,
    coupling: Array,
    maximised: Array,
    offsets: Array,
    stack: Array,
    peaks: Array,
    odds: Array,
) -> None:
    """Eliminate a run of buckets, or one thread's parts of one.

    `coupling` is the weight for each entry of `scope_unit`. `peaks` gets the largest entry of each
    part. A message is read relative to its peak, so the peaks multiply to Z and the tables stay
    small enough to keep their precision. An empty `odds` asks for none.
    """
    off, on, low_field = scratch[thread, 0], scratch[thread, 1], scratch[thread, 2]
    neutral = 1.0 if linear else 0.0
    for bucket in range(start, stop):
        width, scope = schedule.width[bucket], schedule.scope_start[bucket]
        links = range(schedule.child_start[bucket], schedule.child_start[bucket + 1])
        chunk = min(max(1 << width, MIN_TABLE), _CHUNK)
        low_field[0], bit = bias[schedule.unit[bucket]], 0
        while 1 << bit < chunk:
            step = coupling[scope + bit] if bit < width else neutral
            for low in range(1 << bit):
                low_field[low + (1 << bit)] = _times(low_field[low], step, linear)
            bit += 1
        shift = neutral
        for link in links:
            highest = -np.inf
            for part in range(schedule.parts[schedule.child[link]]):
                highest = max(highest, peaks[schedule.part_start[schedule.child[link]] + part])
            shift = _over(shift, highest, linear)

        for part in range(thread, schedule.parts[bucket], threads):
            fixed, moving, count = _chunks_of_part(schedule, bucket, part)
            first, peak = fixed, spread(-np.inf, WIDE)
            for _ in range(count):
                field = shift
                for bit in range(CHUNK_BITS, width):
                    step = coupling[scope + bit] if first >> bit & 1 else neutral
                    field = _times(field, step, linear)
                for low in range(0, chunk, WIDE):
                    store(off, low, spread(shift, WIDE))
                    store(on, low, _times(load(low_field, low, WIDE), field, linear))
                for link in links:
                    mask, at = schedule.child_mask[link], schedule.message_at[schedule.child[link]]
                    if mask == SAME_SCOPE:
                        at += first
                        for low in range(0, chunk, WIDE):
                            factor = load(stack, at + low, WIDE)
                            store(off, low, _times(load(off, low, WIDE), factor, linear))
                            store(on, low, _times(load(on, low, WIDE), factor, linear))
                        continue
                    at += 2 * _extract(first, mask, offsets)
                    row = np.uint64(mask & (_CHUNK - 1))
                    for low in range(0, chunk, NARROW):
                        zero, one = _read_pairs(stack, at + 2 * offsets[row, np.uint64(low)], mask)
                        store(off, low, _times(load(off, low, NARROW), zero, linear))
                        store(on, low, _times(load(on, low, NARROW), one, linear))
                for low in range(0, chunk, WIDE):
                    if_off, if_on = load(off, low, WIDE), load(on, low, WIDE)
                    if maximised[bucket]:
                        message = maximum(if_off, if_on)
                    else:
                        message = _plus(if_off, if_on, linear)
                    store(stack, schedule.message_at[bucket] + first + low, message)
                    peak = maximum(peak, message)
                    if len(odds):
                        ratio = _over(if_on, if_off, linear)
                        store(odds, schedule.odds_at[bucket] + first + low, ratio)
                first = _next_within(first & moving, moving) | fixed
            peaks[schedule.part_start[bucket] + part] = lane_max(peak)


@kernel
def downward(
    schedule: Schedule,
    start: int,
    stop: int,
    thread: int,
    threads: int,
    linear: bool,
    scratch: Array,
    odds: Array,
    offsets: Array,
    stack: Array,
    ones: Array,
) -> None:
    """Visit a run of buckets, last first, or one thread's parts of one.

    `stack` holds the probability table of each scope. A part adds to its stretch of `ones`, for
    each unit of the scope, P(it = 1, the bucket's unit = 1), and last P(the bucket's unit = 1).
    """
    off, on, by_low = scratch[thread, 0], scratch[thread, 1], scratch[thread, 2]
    for bucket in range(stop - 1, start - 1, -1):
        width, own = schedule.width[bucket], schedule.message_at[bucket]
        links = range(schedule.child_start[bucket], schedule.child_start[bucket + 1])
        chunk = min(max(1 << width, MIN_TABLE), _CHUNK)
        if width == 0:
            stack[own] = 1.0
        for padding in range(1 << width, MIN_TABLE):
            stack[own + padding] = 0.0

        for part in range(thread, schedule.parts[bucket], threads):
            fixed, moving, count = _chunks_of_part(schedule, bucket, part)
            first, sums = fixed, schedule.ones_at[bucket] + part * (width + 1)
            for low in range(0, chunk, WIDE):
                store(by_low, low, spread(0.0, WIDE))
            for _ in range(count):
                if_on = spread(0.0, WIDE)
                for low in range(0, chunk, WIDE):
                    given = load(odds, schedule.odds_at[bucket] + first + low, WIDE)
                    zero, one = _split_by_odds(given, load(stack, own + first + low, WIDE), linear)
                    store(off, low, zero)
                    store(on, low, one)
                    store(by_low, low, load(by_low, low, WIDE) + one)
                    if_on = if_on + one
                total = lane_sum(if_on)
                for bit in range(CHUNK_BITS, width):
                    ones[sums + bit] += (first >> bit & 1) * total
                for link in links:
                    mask, child = schedule.child_mask[link], schedule.child[link]
                    if mask == SAME_SCOPE:
                        for low in range(first, first + chunk, WIDE):
                            marginal = load(stack, own + low, WIDE)
                            store(stack, schedule.message_at[child] + low, marginal)
                        continue
                    at, row = 2 * _extract(first, mask, offsets), np.uint64(mask & (_CHUNK - 1))
                    if schedule.copies_at[link] < 0:
                        at += schedule.message_at[child]
                        # The first chunk to reach these entries clears them.
                        if first & ~mask == 0:
                            for entry in range(at, at + 2 * (offsets[row, _CHUNK - 1] + 1)):
                                stack[np.uint64(entry)] = 0.0
                    else:
                        at += schedule.copies_at[link] + (part << schedule.width[child])
                    for low in range(0, chunk, NARROW):
                        place = at + 2 * offsets[row, np.uint64(low)]
                        _add_pairs(
                            stack, place, mask, load(off, low, NARROW), load(on, low, NARROW)
                        )
                first = _next_within(first & moving, moving) | fixed

            for bit in range(min(width, CHUNK_BITS) - 1, -1, -1):
                for low in range(1 << bit):
                    ones[sums + bit] += by_low[low + (1 << bit)]
                    by_low[low] += by_low[low + (1 << bit)]
            ones[sums + width] = by_low[0]


@kernel
def backtrack(
    schedule: Schedule, start: int, stop: int, odds: Array, thresholds: Array, states: Array
) -> None:
    """Set these buckets' units, last first: a unit is 1 if its odds pass its threshold."""
    for bucket in range(stop - 1, start - 1, -1):
        scope = schedule.scope_start[bucket]
        for row in range(len(states)):
            entry = schedule.odds_at[bucket]
            for bit in range(schedule.width[bucket]):
                entry += np.int64(states[row, schedule.scope_unit[scope + bit]]) << bit
            states[row, schedule.unit[bucket]] = odds[entry] > thresholds[bucket, row]


def _partners(mask: int) -> list[int]:
    """For each lane, the place of its pair in the child's table."""
    kept = [bit for bit in range(NARROW.bit_length() - 1) if mask >> bit & 1]
    return [sum((lane >> bit & 1) << k for k, bit in enumerate(kept)) for lane in range(NARROW)]


def _shuffled(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    return builder.shuffle_vector(first, second, order)


def _cases(
    context: Any, builder: Any, signature: Any, values: Any
) -> Iterator[tuple[list[int], Any]]:
    """With the builder in the branch of each mask: its partners, and the address of their pairs."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start, done = builder.gep(data, [values[1]]), builder.append_basic_block()
    blocks = [builder.append_basic_block() for _ in range(NARROW)]
    switch = builder.switch(builder.and_(values[2], values[2].type(NARROW - 1)), blocks[-1])
    for mask, block in enumerate(blocks):
        switch.add_case(mask, block)
        builder.position_at_end(block)
        pairs = ir.VectorType(ir.DoubleType(), 2 << mask.bit_count())
        yield _partners(mask), builder.bitcast(start, pairs.as_pointer())
        builder.branch(done)
    builder.position_at_end(done)


@intrinsic
def _read_pairs(_: Any, table: Any, offset: Any, mask: Any) -> Any:
    """The child's entries for state 0 and for state 1, one a lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        branches = []
        for partners, address in _cases(context, builder, signature, values):
            pairs = builder.load(address, align=8)
            states = [
                _shuffled(builder, pairs, pairs, [2 * p + x for p in partners]) for x in (0, 1)
            ]
            branches.append(
                (context.make_tuple(builder, signature.return_type, states), builder.block)
            )
        merged = builder.phi(branches[0][0].type)
        for value, block in branches:
            merged.add_incoming(value, block)
        return merged

    return UniTuple(Lanes(NARROW), 2)(table, types.intp, types.intp), emit


@intrinsic
def _add_pairs(_: Any, table: Any, offset: Any, mask: Any, off: Any, on: Any) -> Any:
    """Add each lane's values for states 0 and 1 to its pair in the child's table."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for partners, address in _cases(context, builder, signature, values):
            sharing = [
                [k for k, p in enumerate(partners) if p == pair] for pair in sorted(set(partners))
            ]
            total = builder.load(address, align=8)
            # Each round takes, for every pair, the next of the lanes that share it.
            for lanes in zip(*sharing, strict=True):
                both = [lane + NARROW * state for lane in lanes for state in (0, 1)]
                total = builder.fadd(total, _shuffled(builder, values[3], values[4], both))
            builder.store(total, address, 8)

    return types.void(table, types.intp, types.intp, off, on), emit
