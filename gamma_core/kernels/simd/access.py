"""Reading and writing vectors.

Each operation takes a C-contiguous array or a pointer, and a flat index that nothing checks. Given
a tile of indices, each lane goes to its own place.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gamma_core.kernels.jit import HAS_AVX512
from gamma_core.kernels.simd.emitter import INDEX, TILE, Emitter, VectorType, lane_count, operation

Pointer: TypeAlias = Any

SHORT_TABLE = 2 * TILE
_EVERY_LANE = ir.VectorType(ir.IntType(1), TILE)([1] * TILE)


@intrinsic
def address(_: Any, memory: Any, index: Any) -> Any:
    """A pointer to an element. Indexing it costs no test for negative indices.

    An array from `bundle.side_by_side` gives a pointer to tiles.
    """
    kind = memory.dtype
    if isinstance(kind, types.Record):
        kind = VectorType(kind.typeof("lanes").dtype, TILE)

    def emit(code: Emitter) -> Any:
        return code.builder.bitcast(_place(code), code.context.get_value_type(code.result))

    return operation(types.CPointer(kind), (memory, index), emit)


@intrinsic
def element(_: Any, memory: Any, index: Any) -> Any:
    """The number at an index, or the tile of numbers at a tile of indices."""
    if isinstance(index, VectorType):
        return operation(VectorType(memory.dtype, TILE), (memory, index), _read)
    return operation(memory.dtype, (memory, index), lambda code: code.builder.load(_place(code)))


@intrinsic
def look_up(_: Any, memory: Any, indices: Any) -> Any:
    """As `element`, in an array of `SHORT_TABLE` float32s, which AVX-512 can hold in registers."""

    def emit(code: Emitter) -> Any:
        if not HAS_AVX512:
            return _read(code)
        builder, tile = code.builder, code.context.get_value_type(code.result).element
        first = builder.bitcast(_start(code), tile.as_pointer())
        low, high = (builder.load(builder.gep(first, [INDEX(i)]), align=1) for i in (0, 1))
        name = "x86.avx512.vpermi2var.ps.512"
        return code.joined([code.call(name, tile, low, *code.tiles(1), high)])

    return operation(VectorType(memory.dtype, TILE), (memory, indices), emit)


@intrinsic(prefer_literal=True)
def load(_: Any, memory: Any, index: Any, lanes: Any) -> Any:
    """`lanes` elements; `lanes` is a constant, or a vector with as many."""
    return operation(VectorType(memory.dtype, lane_count(lanes)), (memory, index, lanes), _read)


@intrinsic
def store(_: Any, memory: Any, index: Any, vector: Any) -> Any:
    return operation(types.void, (memory, index, vector), _write)


@intrinsic
def load_apart(_: Any, memory: Any, index: Any, lanes: Any, stride: Any) -> Any:
    """As `load`, from tiles whose starts lie `stride` elements apart."""
    return operation(VectorType(memory.dtype, lanes.lanes), (memory, index, lanes, stride), _read)


@intrinsic
def store_apart(_: Any, memory: Any, index: Any, vector: Any, stride: Any) -> Any:
    return operation(types.void, (memory, index, vector, stride), _write)


@intrinsic
def load_listed(_: Any, memory: Any, index: Any, lanes: Any, starts: Any) -> Any:
    """As `load`, from tiles that start as far on as the pointer `starts` lists."""
    return operation(VectorType(memory.dtype, lanes.lanes), (memory, index, lanes, starts), _read)


def _read(code: Emitter) -> Any:
    if isinstance(code.types[1], VectorType):
        tile = code.context.get_value_type(code.result).element
        arguments = _place(code), INDEX(1), _EVERY_LANE, tile(ir.Undefined)
        return code.joined([code.call("masked.gather.{}.v16p0", tile, *arguments)])
    return code.joined([code.builder.load(at, align=1) for at in _tile_places(code, code.result)])


def _write(code: Emitter) -> None:
    if isinstance(code.types[1], VectorType):
        arguments = *code.tiles(2), _place(code), INDEX(1), _EVERY_LANE
        code.call("masked.scatter.{}.v16p0", ir.VoidType(), *arguments)
    else:
        for tile, at in zip(code.tiles(2), _tile_places(code, code.types[2]), strict=True):
            code.builder.store(tile, at, align=1)


def _start(code: Emitter) -> Any:
    memory = code.types[0]
    if not isinstance(memory, types.Array):
        return code.values[0]
    if not memory.is_c_contig:
        raise TypeError(f"flat indices need a C-contiguous array, not {memory}")
    return code.context.make_array(memory)(code.context, code.builder, code.values[0]).data


def _place(code: Emitter) -> Any:
    """The address, or the tile of addresses, that the first two arguments name."""
    kind = code.context.get_data_type(code.types[0].dtype)
    place = code.builder.gep(
        _start(code), code.tiles(1, types.intp), inbounds=True, source_etype=kind
    )
    if isinstance(code.types[1], VectorType):
        place.type = ir.VectorType(place.type, TILE)  # llvmlite does not infer this
    return place


def _tile_places(code: Emitter, vector: VectorType) -> list[Any]:
    builder, tiles = code.builder, [ir.IntType(64)(i) for i in range(vector.tiles)]
    if isinstance(code.types[-1], types.CPointer):
        offsets = [builder.load(builder.gep(code.values[-1], [i])) for i in tiles]
    else:
        stride = code.scalar(3, types.int64) if len(code.types) > 3 else ir.IntType(64)(TILE)
        offsets = [builder.mul(i, stride) for i in tiles]
    first, tile = _place(code), code.context.get_value_type(vector).element.as_pointer()
    return [builder.bitcast(builder.gep(first, [at], inbounds=True), tile) for at in offsets]
