"""A vector type for numba, made of generic LLVM operations.

LLVM maps a vector of any length onto the registers that the CPU has, and every operation here is
exact or correctly rounded lane by lane, so all CPUs compute the same bits. Vectors support
`+ - * & | ^` and comparisons; a scalar on the right is converted to the vector's type and repeated.
Memory operations take a C-contiguous array or a pointer, and a flat index that nothing checks.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from gamma_core.kernels.emitter import INDEX, Emitter, VectorType, operation

Vector: TypeAlias = Any
Pointer: TypeAlias = Any


def _define(function: Any, gives_mask: bool, emit: Callable[[Emitter, Any, Any], Any]) -> None:
    def result(left, right):  # type: ignore[no-untyped-def]  # numba compares the annotations
        if isinstance(left, VectorType):
            return VectorType(types.boolean, left.lanes) if gives_mask else left
        return None

    def generate(*state: Any) -> Any:
        code = Emitter(*state)
        return emit(code, code.values[0], code.vector(1, code.types[0]))

    type_callable(function)(lambda context: result)
    lower_builtin(function, VectorType, types.Any)(generate)


def _arithmetic(name: str) -> Callable[[Emitter, Any, Any], Any]:
    def emit(code: Emitter, left: Any, right: Any) -> Any:
        prefix = "f" if isinstance(code.result.dtype, types.Float) else ""
        return getattr(code.builder, prefix + name)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[[Emitter, Any, Any], Any]:
    return lambda code, left, right: code.compare(symbol, left, right, code.types[0].dtype)


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define(getattr(operator, _name), False, _arithmetic(_name))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), True, _comparison(_symbol))


@intrinsic
def difference(_: Any, target: Any, value: Any) -> Any:
    """`target - value` in the type of `value`, for vectors or scalars."""

    def emit(code: Emitter) -> Any:
        read = code.vector if isinstance(value, VectorType) else code.scalar
        return code.builder.fsub(read(0, value), code.values[1])

    return operation(value, (target, value), emit)


@intrinsic
def address(_: Any, memory: Any, index: Any) -> Any:
    """A pointer to an element. Indexing it costs no test for negative indices."""
    return operation(types.CPointer(memory.dtype), (memory, index), Emitter.element)


@intrinsic(prefer_literal=True)
def load(_: Any, memory: Any, index: Any, lanes: Any) -> Any:
    """`lanes` consecutive elements; `lanes` is a constant."""

    def emit(code: Emitter) -> Any:
        kind = code.context.get_value_type(code.result).as_pointer()
        return code.builder.load(code.builder.bitcast(code.element(), kind), align=1)

    return operation(VectorType(memory.dtype, lanes.literal_value), (memory, index, lanes), emit)


@intrinsic
def store(_: Any, memory: Any, index: Any, vector: Any) -> Any:
    def emit(code: Emitter) -> Any:
        target = code.builder.bitcast(code.element(), code.values[2].type.as_pointer())
        code.builder.store(code.values[2], target, align=1)

    return operation(types.void, (memory, index, vector), emit)


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in each of a constant number of lanes."""
    result = VectorType(types.unliteral(value), lanes.literal_value)
    return operation(result, (value, lanes), lambda code: code.vector(0, result))


@intrinsic
def full_like(_: Any, vector: Any, value: Any) -> Any:
    return operation(vector, (vector, value), lambda code: code.vector(1, vector))


@intrinsic
def lane_numbers(_: Any, vector: Any) -> Any:
    """0, 1, 2, … in a vector of the same type."""
    numbers = list(range(vector.lanes))
    return operation(vector, (vector,), lambda code: code.values[0].type(numbers))


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend` in one rounding, for vectors or scalars, in the addend's type."""

    def emit(code: Emitter) -> Any:
        read = code.vector if isinstance(addend, VectorType) else code.scalar
        return code.call("fma", code.values[2].type, *(read(i, addend) for i in range(3)))

    return operation(addend, (left, right, addend), emit)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Lanes of the vector `chosen` where `mask` holds, else `other`."""

    def emit(code: Emitter) -> Any:
        return code.builder.select(code.values[0], code.values[1], code.vector(2, chosen))

    return operation(chosen, (mask, chosen, other), emit)


def _extreme(symbol: str, left: Any, right: Any) -> Any:
    def emit(code: Emitter) -> Any:
        return code.pick(symbol, code.values[0], code.vector(1, left), left.dtype)

    return operation(left, (left, right), emit)


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return _extreme("<", left, right)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _extreme(">", left, right)


@intrinsic
def least(_: Any, vector: Any) -> Any:
    """The smallest lane, of a power-of-two number that holds no NaN."""

    def emit(code: Emitter) -> Any:
        value, half = code.values[0], vector.lanes // 2
        while half:
            low, high = (code.shuffle(value, value, [*range(i, i + half)]) for i in (0, half))
            value, half = code.pick("<", low, high, vector.dtype), half // 2
        return code.builder.extract_element(value, INDEX(0))

    return operation(vector.dtype, (vector,), emit)


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits as another type of the same size, such as `np.uint32`."""
    result = VectorType(dtype.dtype, value.lanes) if isinstance(value, VectorType) else dtype.dtype

    def emit(code: Emitter) -> Any:
        return code.builder.bitcast(code.values[0], code.context.get_value_type(result))

    return operation(result, (value, dtype), emit)


@intrinsic
def mask_bits(_: Any, mask: Any) -> Any:
    """A comparison of up to 64 lanes as an unsigned integer, lane 0 in the lowest bit."""

    def emit(code: Emitter) -> Any:
        bits = code.builder.bitcast(code.values[0], ir.IntType(mask.lanes))
        return code.builder.zext(bits, ir.IntType(64))

    return operation(types.uint64, (mask,), emit)


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    def emit(code: Emitter) -> Any:
        return code.builder.ctpop(code.scalar(0, types.uint64))

    return operation(types.int64, (bits,), emit)


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""

    def emit(code: Emitter) -> Any:
        return code.builder.cttz(code.scalar(0, types.uint64), cgutils.false_bit)

    return operation(types.int64, (bits,), emit)


@intrinsic
def compress(_: Any, vector: Any, mask: Any, filler: Any) -> Any:
    """The chosen lanes first, then `filler`. Integer lanes only: floats abort LLVM on AVX2."""

    def emit(code: Emitter) -> Any:
        arguments = code.values[0], code.values[1], code.vector(2, vector)
        return code.call("experimental.vector.compress", code.values[0].type, *arguments)

    return operation(vector, (vector, mask, filler), emit)
