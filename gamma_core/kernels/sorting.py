"""Bitonic sorting of 32-bit keys in vector registers, free of data-dependent branches."""

from typing import Any

from numba.extending import intrinsic

from gamma_core.kernels.emitter import Emitter, operation
from gamma_core.kernels.jit import helper, inline
from gamma_core.kernels.search import NO_KEY
from gamma_core.kernels.simd import (
    Pointer,
    Vector,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    where,
)

RUN = 128
_REGISTER = 16


def _exchange(code: Emitter, keys: Any, places: list[int], partners: list[int]) -> Any:
    """In each round, place i meets place i ^ partner, and the lower one keeps the smaller key.

    `places` gives each lane's place in the sorted order.
    """
    for partner in partners:
        others = code.shuffle(keys, keys, [places.index(i ^ partner) for i in places])
        low, high = (code.pick(symbol, keys, others, code.result.dtype) for symbol in "<>")
        upper = [lane + len(places) * (i > i ^ partner) for lane, i in enumerate(places)]
        keys = code.shuffle(low, high, upper)
    return keys


def _halvings(size: int) -> list[int]:
    return [size >> level for level in range(1, size.bit_length())]


@intrinsic
def _sorted(_: Any, vector: Any) -> Any:
    lanes, registers = vector.lanes, vector.lanes // _REGISTER
    sizes = [2 * half for half in reversed(_halvings(lanes))]
    partners = [partner for size in sizes for partner in (size - 1, *_halvings(size // 2))]

    def emit(code: Emitter) -> Any:
        # Near places meet most often. In different registers they need no shuffle to do so.
        places = [lane % _REGISTER * registers + lane // _REGISTER for lane in range(lanes)]
        keys = _exchange(code, code.values[0], places, partners)
        for _ in _halvings(registers):
            keys = code.shuffle(keys, keys, [i // 2 + i % 2 * lanes // 2 for i in range(lanes)])
        return keys

    return operation(vector, (vector,), emit)


@intrinsic
def _merged(_: Any, vector: Any) -> Any:
    """Sort lanes that rise and then fall, or a rotation of such."""
    places, partners = list(range(vector.lanes)), _halvings(vector.lanes)
    return operation(
        vector, (vector,), lambda code: _exchange(code, code.values[0], places, partners)
    )


@intrinsic
def _reversed(_: Any, vector: Any) -> Any:
    lanes = list(range(vector.lanes))[::-1]
    return operation(
        vector, (vector,), lambda code: code.shuffle(code.values[0], code.values[0], lanes)
    )


@inline
def _padded(keys: Vector, count: int) -> Vector:
    return where(lane_numbers(keys) < count, keys, NO_KEY)


@helper
def sort_keys(keys: Pointer, count: int) -> None:
    """Sort `count` keys in place. Up to `RUN` entries after them are overwritten."""
    if count <= 16:
        store(keys, 0, _sorted(_padded(load(keys, 0, 16), count)))
    elif count <= 32:
        store(keys, 0, _sorted(_padded(load(keys, 0, 32), count)))
    elif count <= 64:
        store(keys, 0, _sorted(_padded(load(keys, 0, 64), count)))
    else:
        for run in range(0, count, RUN):
            store(keys, run, _sorted(_padded(load(keys, run, RUN), count - run)))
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
