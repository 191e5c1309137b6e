"""Explicit vectors of floats for numba.

LLVM's auto-vectoriser will not hold a tile of running products in registers, which is where the
sweep's speed comes from. A `Lanes` value is an LLVM vector of any width, which LLVM maps onto
whatever the processor has. It holds float64 or float32 values, and supports + − * / with a vector
of its kind or a number.

`load` and `store` take a flat offset into a C-contiguous array of floats and check no bounds.
The functions from `load_states` on do the same for rows of binary states, as int8 zeros and ones.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from rbm_pgm._support.arrays import VECTOR

_features = numba.config.CPU_FEATURES
_has_avx512 = "+avx512f" in (get_host_cpu_features() if _features is None else _features)

# One register's worth, and as many as four accumulators can span without spilling.
NARROW = 8 if _has_avx512 else 4
WIDE = 32 if _has_avx512 else 8

# A vector of states, a vector of places in a row, and a word of bits.
_BYTES = ir.VectorType(ir.IntType(8), VECTOR)
_PLACES = ir.VectorType(ir.IntType(32), 8)
_WORD = ir.IntType(64)
# For each byte, the places of its set bits, packed one a byte from the low end.
_SET_BITS = [
    int.from_bytes(bytes(place for place in range(8) if byte >> place & 1), "little")
    for byte in range(256)
]


class Lanes(types.Type):
    def __init__(self, width: int, scalar: Any = types.float64) -> None:
        self.width, self.scalar = width, scalar
        super().__init__(f"Lanes({width}, {scalar})")

    @property
    def vector(self) -> Any:
        """The LLVM type."""
        element = ir.FloatType() if self.scalar == types.float32 else ir.DoubleType()
        return ir.VectorType(element, self.width)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def repeated(builder: Any, scalar: Any, width: int) -> Any:
    """The LLVM vector with an LLVM scalar in every lane."""
    blank, index = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined), ir.IntType(32)
    first = builder.insert_element(blank, scalar, index(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, width), None))


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Any) -> Any:
    """The LLVM pointer to a vector at a flat offset in an array of numba type `kind`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _is_flat(array: Any, *scalars: Any) -> bool:
    """Whether a numba type is a C-contiguous array of one of these scalars."""
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype in scalars


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    return repeated(builder, context.cast(builder, value, kind, lanes.scalar), lanes.width)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    if not (_is_flat(array, *types.real_domain) and isinstance(width, types.IntegerLiteral)):
        return None
    lanes = Lanes(width.literal_value, array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, array, values[0], values[1], lanes.vector)
        return builder.load(place, align=lanes.scalar.bitwidth // 8)

    return lanes(array, types.intp, width), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the lanes, in the array's precision."""
    if not _is_flat(array, *types.real_domain):
        return None
    stored = Lanes(lanes.width, array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = address(context, builder, array, values[0], values[1], stored.vector)
        builder.store(_convert(builder, values[2], lanes, stored), place, array.dtype.bitwidth // 8)

    return types.void(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, value: Any, width: Any) -> Any:
    """A vector with `value` in every lane: of float32 if that is one, and else of float64."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = Lanes(width.literal_value, value if value == types.float32 else types.float64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[0], value, lanes)

    return lanes(value, width), emit


@intrinsic(prefer_literal=True)
def transpose(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """Transpose in place the square of `width` vectors at `offset`. It is a power of two."""
    if not (_is_flat(array, *types.real_domain) and isinstance(width, types.IntegerLiteral)):
        return None
    size, item = width.literal_value, array.dtype.bitwidth // 8
    vector, order = Lanes(size, array.dtype).vector, ir.VectorType(ir.IntType(32), size)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = address(context, builder, array, values[0], values[1], vector)
        places = [cgutils.gep(builder, first, row) for row in range(size)]
        rows = [builder.load(place, align=item) for place in places]
        # Within each square of twice `side`, the two squares off the diagonal change places.
        for side in (1 << bit for bit in range(size.bit_length() - 1)):
            upper = order([size + k - side if k & side else k for k in range(size)])
            lower = order([size + k if k & side else k + side for k in range(size)])
            rows = [
                builder.shuffle_vector(
                    rows[k & ~side], rows[k | side], lower if k & side else upper
                )
                for k in range(size)
            ]
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, item)

    return types.void(array, types.intp, width), emit


def _convert(builder: Any, value: Any, source: Lanes, target: Lanes) -> Any:
    if source == target:
        return value
    widen = target.scalar == types.float64
    return (builder.fpext if widen else builder.fptrunc)(value, target.vector)


def _conversion(scalar: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert(builder, values[0], signature.args[0], signature.return_type)

    return intrinsic(lambda _, x: (Lanes(x.width, scalar)(x), emit))


single = _conversion(types.float32)
double = _conversion(types.float64)


def _lanes_among(*kinds: Any) -> Any:
    """The type of the vectors among these, or None unless they have exactly one."""
    found = {kind for kind in kinds if isinstance(kind, Lanes)}
    return found.pop() if len(found) == 1 else None


def _lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    """The code of an operation on vectors, with numbers broadcast."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, lanes = zip(values, signature.args, strict=True), signature.return_type
        return build(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

    return emit


def _unary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: (x(x), _lanewise(build)))


def _binary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x, y: (_lanes_among(x, y)(x, y), _lanewise(build)))


def _ternary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x, y, z: (_lanes_among(x, y, z)(x, y, z), _lanewise(build)))


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, *operands: Any) -> Any:
        vector = operands[0].type
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector, [vector] * len(operands)),
            f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}",
        )
        return builder.call(function, operands)

    return build


def _define_operator(symbol: Any, build: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda x, y: _lanes_among(x, y))
    for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(symbol, *operands)(_lanewise(build))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _bits(builder: Any, x: Any) -> tuple[Any, int, int]:
    """The floats as integers, with the length of their mantissa and the bias of their exponent."""
    info = np.finfo(np.float32 if x.type.element == ir.FloatType() else np.float64)
    integers = ir.VectorType(ir.IntType(info.bits), x.type.count)
    return builder.bitcast(x, integers), info.nmant, info.maxexp - 1


def _mantissa(builder: Any, x: Any) -> Any:
    bits, length, bias = _bits(builder, x)
    fraction = builder.and_(bits, bits.type((1 << length) - 1))
    return builder.bitcast(builder.or_(fraction, bits.type(bias << length)), x.type)


def _exponent(builder: Any, x: Any) -> Any:
    # Placed in the low bits of 2^length, an integer becomes a float without a conversion.
    bits, length, bias = _bits(builder, x)
    carried = builder.or_(
        builder.lshr(bits, bits.type(length)), bits.type((bias + length) << length)
    )
    return builder.fsub(builder.bitcast(carried, x.type), x.type(2.0**length + bias))


def _into_exponent(builder: Any, x: Any) -> Any:
    bits, length, _ = _bits(builder, x)
    return builder.bitcast(builder.shl(bits, bits.type(length)), x.type)


def _where_positive(builder: Any, test: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, ir.Constant(test.type, None)), x, y)


def _maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


absolute = _unary(_llvm("fabs"))
maximum = _binary(_maximum)
multiply_add = _ternary(_llvm("fmuladd"))
where_positive = _ternary(_where_positive)
# A positive, normal x is mantissa(x) · 2^exponent(x), with the mantissa in [1, 2).
mantissa = _unary(_mantissa)
exponent = _unary(_exponent)
# The float whose exponent field is the low bits of x.
into_exponent = _unary(_into_exponent)


def _reduction(build: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width, index = signature.args[0].width, ir.IntType(32)
        items = [builder.extract_element(values[0], index(lane)) for lane in range(width)]
        while len(items) > 1:
            half = len(items) // 2
            items = [build(builder, items[k], items[k + half]) for k in range(half)]
        return items[0]

    return intrinsic(lambda _, x: (x.scalar(x), emit))


lane_sum = _reduction(ir.IRBuilder.fadd)
lane_max = _reduction(_maximum)
lane_product = _reduction(ir.IRBuilder.fmul)


def _read(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.load(address(context, builder, kind, array, offset, _BYTES), align=1)


@intrinsic
def load_states(_: Any, states: Any, offset: Any) -> Any:
    """The states as float32 lanes."""
    if not _is_flat(states, types.int8):
        return None
    lanes = Lanes(VECTOR, types.float32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(_read(context, builder, states, *values), lanes.vector)

    return lanes(states, types.intp), emit


@intrinsic
def store_positive(_: Any, states: Any, offset: Any, lanes: Any) -> Any:
    """Set each state to whether its lane is positive."""
    if not (_is_flat(states, types.int8) and lanes.width == VECTOR):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        positive = builder.fcmp_ordered(">", values[2], lanes.vector(None))
        place = address(context, builder, states, values[0], values[1], _BYTES)
        builder.store(builder.zext(positive, _BYTES), place, 1)

    return types.void(states, types.intp, lanes), emit


@intrinsic
def first_lanes(_: Any, lanes: Any, count: Any) -> Any:
    """The vector with 0 in all but its first `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counts = repeated(builder, values[1], lanes.width)
        kept = builder.icmp_signed("<", counts.type(list(range(lanes.width))), counts)
        return builder.select(kept, values[0], lanes.vector(None))

    return lanes(lanes, types.int32), emit


@intrinsic
def as_bits(_: Any, states: Any, offset: Any) -> Any:
    """The states as the bits of an integer, the first lowest."""
    if not _is_flat(states, types.int8):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        on = builder.icmp_signed("!=", _read(context, builder, states, *values), _BYTES(None))
        return builder.zext(builder.bitcast(on, ir.IntType(VECTOR)), _WORD)

    return types.int64(states, types.intp), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """How many bits of an integer are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def list_bits(_: Any, places: Any, offset: Any, bits: Any, first: Any) -> Any:
    """List `first` plus the place of each set bit from `offset` on, and return where they end.

    It has no branch to mispredict, but may write as far as `offset + VECTOR` whatever it lists.
    """
    if not _is_flat(places, types.uint32):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, end, bits, first = values
        entries = ir.ArrayType(_WORD, len(_SET_BITS))(_SET_BITS)
        table = context.insert_unique_const(builder.module, "set_bits", entries)
        for shift in range(0, VECTOR, 8):
            byte = builder.and_(builder.lshr(bits, _WORD(shift)), _WORD(0xFF))
            entry = builder.load(cgutils.gep_inbounds(builder, table, 0, byte))
            listed = builder.zext(builder.bitcast(entry, ir.VectorType(ir.IntType(8), 8)), _PLACES)
            start = repeated(builder, builder.add(first, first.type(shift)), 8)
            place = address(context, builder, places, array, end, _PLACES)
            builder.store(builder.add(listed, start), place, 4)
            end = builder.add(end, builder.ctpop(byte))
        return end

    return types.int64(places, types.int64, types.int64, types.int32), emit
