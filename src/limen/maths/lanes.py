"""Vectors of 64 bytes for Numba kernels: `LANES` float32 values, `BYTE_LANES` bytes, or eight words of bits.

Numba vectorises loops but cannot hold running sums in registers across them, which is what a matrix product needs.
LLVM lowers these vectors to whatever the processor has. Each lane is one row and never meets another, so a row's result
cannot depend on its batch; BLAS makes no such promise.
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


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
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
    vector = _vector(element)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, vector.count)([0] * vector.count))

    return _Lanes(element)(element), generate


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
