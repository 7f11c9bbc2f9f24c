"""Hints to the compiler and the CPU. They change no result."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gamma_core.kernels.simd.emitter import INDEX, Emitter, operation


@intrinsic
def keep_rolled(_: Any) -> Any:
    """Keep LLVM from unrolling or vectorising the loop that holds this call, which emits nothing.

    For a loop of a few turns, the set-up and the tests for overlap cost more than the loop.
    """

    def emit(code: Emitter) -> Any:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "")
        code.builder.call(nothing, [], attrs=("convergent", "nounwind", "readnone"))

    return operation(types.void, (), emit)


@intrinsic
def expect(_: Any, actual: Any, guess: Any) -> Any:
    """The integer `actual`, through a branch, so that the CPU can run ahead with `guess`."""

    def emit(code: Emitter) -> Any:
        builder, (late, early) = code.builder, (code.scalar(i, actual) for i in (0, 1))
        # Copies that LLVM cannot see through, or it would drop the branch as pointless.
        copy = ir.InlineAsm(ir.FunctionType(late.type, [late.type]), "", "=r,0", side_effect=True)
        result = cgutils.alloca_once_value(builder, builder.call(copy, [early]))
        with builder.if_then(builder.icmp_signed("!=", late, early), likely=False):
            builder.store(builder.call(copy, [late]), result)
        return builder.load(result)

    return operation(actual, (actual, guess), emit)


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """The condition, with word to LLVM that it should save its registers for the other branch."""

    def emit(code: Emitter) -> Any:
        truth = code.scalar(0, types.boolean)
        return code.call("expect.i1", truth.type, truth, cgutils.false_bit)

    return operation(types.boolean, (condition,), emit)


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    """Start to bring a cache line in. Any address will do."""

    def emit(code: Emitter) -> Any:
        place = code.builder.bitcast(code.values[0], cgutils.voidptr_t)
        code.call("prefetch.p0", ir.VoidType(), place, INDEX(0), INDEX(3), INDEX(1))  # to read

    return operation(types.void, (pointer,), emit)
