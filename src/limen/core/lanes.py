"""Vectors of 64 bytes for Numba kernels: `LANES` float32 values, `BYTE_LANES` bytes, or eight words of bits.

Numba vectorises loops but cannot hold running sums in registers across them, which is what a matrix product needs.
LLVM lowers these vectors to whatever the processor has. Each lane is one row and never meets another, so a row's result
cannot depend on its batch; BLAS makes no such promise.

The same kernels as plain Numba loops over a tile, with fused multiply-adds, took this many times as long (one core
with AVX-512, 10 and 100 columns):

    scaling         1.7 to 4.2    without only `prefetch`, 1.1 to 1.5
    Gaussian        1.5 to 2.1
    embedding       1.4 to 1.8
    kernel ridge    1.8 to 2.5
    forest votes    3.9 to 6.1    without only `choose_bits`, 1.6 to 1.9; without only `add_bits`, 1.1
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its own annotation counts the typing context among the arguments

LANES = 16
BYTE_LANES = 64
_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)
_FUSE = ("contract",)  # lets a multiply and an add become one instruction


class _Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"Lanes({element})")


def _vector(element: Any) -> ir.VectorType:
    scalar = ir.FloatType() if element == types.float32 else ir.IntType(element.bitwidth)
    return ir.VectorType(scalar, 8 * BYTE_LANES // element.bitwidth)


_floats, _bytes, _words = _Lanes(types.float32), _Lanes(types.uint8), _Lanes(types.uint64)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes.element))


def _spread(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, count)([0] * count))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = cgutils.create_struct_proxy(array_type)(context, builder, value=array).data
    return builder.bitcast(builder.gep(data, [offset]), _vector(array_type.dtype).as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The lanes that start at a flat offset into a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1, typ=_vector(array.dtype))

    return _Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.none(array, types.intp, _Lanes(array.dtype)), generate


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """One byte, or any other number as float32, in every lane."""
    element = types.uint8 if value == types.uint8 else types.float32

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0], _vector(element).count)

    return _Lanes(element)(element), generate


def _element(context: Any, builder: Any, array_type: Any, array: Any, *indices: Any) -> Any:
    """The address of an element of a matrix. A contiguous one is counted in elements, so that LLVM sees neighbours."""
    matrix = cgutils.create_struct_proxy(array_type)(context, builder, value=array)
    if array_type.layout in "CF":
        inner = 1 if array_type.layout == "C" else 0
        start = builder.mul(indices[1 - inner], builder.extract_value(matrix.shape, inner))
        return builder.gep(matrix.data, [builder.add(start, indices[inner])])
    offsets = [builder.mul(index, builder.extract_value(matrix.strides, axis)) for axis, index in enumerate(indices)]
    place = builder.gep(builder.bitcast(matrix.data, _BYTE.as_pointer()), [builder.add(*offsets)])
    return builder.bitcast(place, matrix.data.type)


def _down_column(context: Any, builder: Any, array_type: Any, array: Any, row: Any, column: Any) -> Any:
    """Element by element; where the layout makes them neighbours, LLVM joins the loads into one."""
    values = ir.VectorType(context.get_value_type(array_type.dtype), LANES)(ir.Undefined)
    for lane in range(LANES):
        place = _element(context, builder, array_type, array, builder.add(row, row.type(lane)), column)
        values = builder.insert_element(values, builder.load(place, align=1), _INT32(lane))
    return values


@intrinsic
def standardised(_: Any, array: Any, row: Any, column: Any, centre: Any, scale: Any, limit: Any) -> Any:
    """`(x - centre) * scale` within plus or minus `limit`, or 0 if `x` is not finite, for `LANES` rows of a column.

    The matrix has any dtype and layout. Centring in double precision keeps the digits of a column with a large offset.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        raw, doubles = _down_column(context, builder, array, *arguments[:3]), ir.VectorType(ir.DoubleType(), LANES)
        is_float = isinstance(array.dtype, types.Float)
        widen = builder.fpext if is_float else builder.sitofp if array.dtype.signed else builder.uitofp
        centres, scales, highest = (_spread(builder, value, LANES) for value in arguments[3:])
        values = builder.fptrunc(builder.fmul(builder.fsub(widen(raw, doubles), centres), scales), highest.type)
        for sign, end in (("<", highest), (">", builder.fneg(highest))):
            values = builder.select(builder.fcmp_ordered(sign, values, end), values, end)
        if not is_float:
            return values
        nothing = builder.fsub(raw, raw)  # NaN for NaN and for infinity
        return builder.select(builder.fcmp_ordered("ord", nothing, nothing), values, highest.type(None))

    return _floats(array, types.intp, types.intp, types.float64, types.float64, types.float32), generate


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask for an element of a matrix ahead of its use. It may lie beyond the end, since nothing is read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = builder.bitcast(_element(context, builder, array, *arguments), _BYTE.as_pointer())
        name = "llvm.prefetch.p0"
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[_INT32] * 3])
        reading, keep, data = map(_INT32, (0, 3, 1))
        function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
        builder.call(function, [place, reading, keep, data])

    return types.none(array, types.intp, types.intp), generate


@intrinsic
def bits_above(_: Any, values: Any, cuts: Any) -> Any:
    """A word with a bit for each byte, set where the value exceeds the cut."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned(">", *arguments), ir.IntType(BYTE_LANES))

    return types.uint64(_bytes, _bytes), generate


@intrinsic
def add_bits(_: Any, counts: Any, word: Any) -> Any:
    """Add each bit of a word to its own byte."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[1], ir.VectorType(ir.IntType(1), BYTE_LANES))
        return builder.add(arguments[0], builder.zext(bits, _vector(types.uint8)))

    return _bytes(_bytes, types.uint64), generate


@intrinsic
def choose_bits(_: Any, conditions: Any, chosen: Any, otherwise: Any) -> Any:
    """Bit by bit, `chosen` where the condition is set and `otherwise` elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.xor(arguments[2], builder.and_(arguments[0], builder.xor(*arguments[1:])))

    return _words(_words, _words, _words), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def lane_by_lane(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FUSE)

        return _floats(_floats, _floats), generate

    @overload(operation)
    def choose(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return lane_by_lane(left, right)

        return apply if left == right == _floats else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
