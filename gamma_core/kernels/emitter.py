"""The vector type as numba and LLVM see it, and the means to define operations on it."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

INDEX = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


class Emitter:
    """What an operation needs to write its LLVM instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def scalar(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int, like: VectorType) -> Any:
        if isinstance(self.types[position], VectorType):
            return self.values[position]
        empty = self.context.get_value_type(like)(ir.Undefined)
        first = self.builder.insert_element(empty, self.scalar(position, like.dtype), INDEX(0))
        return self.shuffle(first, first, [0] * like.lanes)

    def shuffle(self, left: Any, right: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(left, right, ir.VectorType(INDEX, len(lanes))(lanes))

    def element(self) -> Any:
        """The address of element `arguments[1]` of the memory `arguments[0]`."""
        base = self.values[0]
        if isinstance(self.types[0], types.Array):
            if not self.types[0].is_c_contig:
                raise TypeError(f"flat indices need a C-contiguous array, not {self.types[0]}")
            base = self.context.make_array(self.types[0])(self.context, self.builder, base).data
        return self.builder.gep(base, [self.scalar(1, types.intp)], inbounds=True)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        """Call an LLVM intrinsic that is overloaded on its first argument."""
        kind = arguments[0].type
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if hasattr(kind, "count") else ""
        prototype = ir.FunctionType(result, [argument.type for argument in arguments])
        full_name = f"llvm.{name}.{suffix or kind.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, prototype, full_name)
        return self.builder.call(function, arguments)

    def compare(self, symbol: str, left: Any, right: Any, dtype: Any) -> Any:
        if isinstance(dtype, types.Float):
            return self.builder.fcmp_ordered(symbol, left, right)
        compare = self.builder.icmp_signed if dtype.signed else self.builder.icmp_unsigned
        return compare(symbol, left, right)

    def pick(self, symbol: str, left: Any, right: Any, dtype: Any) -> Any:
        """`left` where `left symbol right`, else `right`: so a NaN on the left is passed over."""
        return self.builder.select(self.compare(symbol, left, right, dtype), left, right)


def operation(result: Any, arguments: tuple[Any, ...], emit: Callable[[Emitter], Any]) -> Any:
    """The signature and code generator that `numba.extending.intrinsic` expects."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(Emitter(context, builder, signature, values))
        return context.get_dummy_value() if result is types.void else value

    return result(*arguments), generate
