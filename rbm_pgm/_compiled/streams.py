"""Random numbers for kernels, from SplitMix64 (Steele, Lea and Flood, 2014).

A stream is one uint64, its position. Each output is a hash of the next position, so a vector of
them is made at once, and is the same whatever the processor's width.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from rbm_pgm._compiled.jit import inlined
from rbm_pgm._compiled.lanes import Lanes, repeated
from rbm_pgm._support.arrays import VECTOR, Array

_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
_WORDS = VECTOR // 2

_ONE_WORD = np.uint64(_INCREMENT)
# How far a stream moves for one call of `uniforms`.
VECTOR_STRIDE = np.uint64(_WORDS * _INCREMENT % 2**64)


def _mix(builder: Any, word: Any) -> Any:
    for shift, multiplier in _ROUNDS:
        word = builder.xor(word, builder.lshr(word, word.type(shift)))
        word = builder.mul(word, word.type(multiplier))
    return builder.xor(word, builder.lshr(word, word.type(_LAST_SHIFT)))


@intrinsic
def _output(_: Any, position: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, values: _mix(builder, values[0])


@inlined
def uniform(streams: Array, index: int) -> float:
    """The next float64 in (0, 1) of one of the streams, which moves on."""
    streams[index] += _ONE_WORD
    return ((_output(streams[index]) >> np.uint64(12)) + 0.5) * 2.0**-52


@intrinsic
def uniforms(_: Any, position: Any) -> Any:
    """The float32 lanes in (0, 1] that follow a position. Near 0 they are 2^−31 apart."""
    lanes = Lanes(VECTOR, types.float32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        positions = repeated(builder, values[0], _WORDS)
        ahead = positions.type([word * _INCREMENT % 2**64 for word in range(1, _WORDS + 1)])
        words = _mix(builder, builder.add(positions, ahead))
        halves = builder.bitcast(words, ir.VectorType(ir.IntType(32), VECTOR))
        # Before AVX-512 only signed integers convert quickly.
        whole = builder.sitofp(builder.lshr(halves, halves.type(1)), lanes.vector)
        return builder.fmul(builder.fadd(whole, lanes.vector(0.5)), lanes.vector(2.0**-31))

    return lanes(types.uint64), emit
