"""Bitonic sorting of 32-bit keys in vector registers, free of data-dependent branches."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from gamma_core.kernels.jit import helper
from gamma_core.kernels.simd import (
    Emitter,
    Pointer,
    load,
    maximum,
    minimum,
    operation,
    splat,
    store,
)

RUN = 64
_LAST = np.uint32(0xFFFFFFFF)


def _network(vector: Any, partners: list[int]) -> Any:
    """In each round, lane i meets lane i ^ partner and the lower lane keeps the smaller key."""

    def emit(code: Emitter) -> Any:
        keys, lanes = code.values[0], range(vector.lanes)
        for partner in partners:
            others = code.shuffle(keys, keys, [i ^ partner for i in lanes])
            low, high = (code.pick(symbol, keys, others, vector.dtype) for symbol in "<>")
            keys = code.shuffle(low, high, [i + len(lanes) * (i > i ^ partner) for i in lanes])
        return keys

    return operation(vector, (vector,), emit)


def _halvings(size: int) -> list[int]:
    return [size >> level for level in range(1, size.bit_length())]


@intrinsic
def _sorted(_: Any, vector: Any) -> Any:
    sizes = [2 * half for half in reversed(_halvings(vector.lanes))]
    return _network(vector, [p for size in sizes for p in (size - 1, *_halvings(size // 2))])


@intrinsic
def _merged(_: Any, vector: Any) -> Any:
    """Sort lanes that rise and then fall, or a rotation of such."""
    return _network(vector, _halvings(vector.lanes))


@intrinsic
def _reversed(_: Any, vector: Any) -> Any:
    lanes = list(range(vector.lanes))[::-1]
    return operation(
        vector, (vector,), lambda code: code.shuffle(code.values[0], code.values[0], lanes)
    )


@helper
def sort_keys(keys: Pointer, count: int) -> None:
    """Sort `count` keys in place. The `RUN` entries after them are overwritten."""
    store(keys, count, splat(_LAST, RUN))
    if count <= 16:
        store(keys, 0, _sorted(load(keys, 0, 16)))
        return
    if count <= 32:
        store(keys, 0, _sorted(load(keys, 0, 32)))
        return
    for run in range(0, count, RUN):
        store(keys, run, _sorted(load(keys, run, RUN)))
    size = RUN
    while size < count:
        size *= 2
        _merge_runs(keys, count, size)


@helper
def _merge_runs(keys: Pointer, count: int, size: int) -> None:
    """Merge sorted halves into sorted stretches of `size`. Runs past `count` count as greatest."""
    for run in range(0, count, RUN):
        mirror = run ^ (size - RUN)
        if run < mirror < count:
            low, high = load(keys, run, RUN), _reversed(load(keys, mirror, RUN))
            store(keys, run, minimum(low, high))
            store(keys, mirror, _reversed(maximum(low, high)))
    gap = size // 4
    while gap >= RUN:
        for run in range(0, count - gap, RUN):
            if not run & gap:
                low, high = load(keys, run, RUN), load(keys, run + gap, RUN)
                store(keys, run, minimum(low, high))
                store(keys, run + gap, maximum(low, high))
        gap //= 2
    for run in range(0, count, RUN):
        store(keys, run, _merged(load(keys, run, RUN)))
