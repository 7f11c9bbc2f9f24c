"""Bitonic sorting of 32-bit keys in vector registers, free of data-dependent branches."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from gamma_core.kernels.distance import NO_KEY
from gamma_core.kernels.jit import helper, inline
from gamma_core.kernels.simd.access import Pointer, load, store
from gamma_core.kernels.simd.emitter import TILE, Emitter, operation
from gamma_core.kernels.simd.vector import Vector, lane_numbers, maximum, minimum, where

RUN = 128


class _Register(NamedTuple):
    keys: Any
    places: list[int]  # of each lane in the sorted order


def _picked(code: Emitter, one: _Register, other: _Register, places: list[int]) -> _Register:
    lanes = [(one.places + other.places).index(place) for place in places]
    return _Register(code.shuffle(one.keys, other.keys, lanes), places)


def _exchange(code: Emitter, registers: list[_Register], partner: int) -> list[_Register]:
    """Place i meets place i ^ partner, and the lower one keeps the smaller key.

    Places stay in whichever lanes the round leaves them, so it shuffles at most once a register.
    """
    waiting, done = list(registers), []
    while waiting:
        one = waiting.pop(0)
        holds = [i for i, each in enumerate(waiting) if one.places[0] ^ partner in each.places]
        other = waiting.pop(holds[0] if holds else 0)
        firsts = one.places
        if not holds:
            # Four lanes of each in turn, which makes the cheapest shuffles.
            fours = np.reshape([one.places, other.places], (2, -1, 4))
            both = fours.swapaxes(0, 1).ravel().tolist()
            firsts = [p for p in both if both.index(p) < both.index(p ^ partner)]
        left = _picked(code, one, other, firsts)
        right = _picked(code, one, other, [p ^ partner for p in firsts])
        for symbol, place in (("<", min), (">", max)):
            keys = code.pick(symbol, left.keys, right.keys)
            done.append(_Register(keys, [place(p, p ^ partner) for p in firsts]))
    return done


def _in_order(code: Emitter, registers: list[_Register]) -> list[Any]:
    """Bring each key to its place, by halving: a shuffle draws on two registers only."""
    if len(registers) == 1:
        return [_picked(code, registers[0], registers[0], sorted(registers[0].places)).keys]
    size = len(registers[0].places)
    ordered = sorted(registers, key=lambda register: min(register.places))
    lower, upper = [], []
    for one, other in zip(ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :], strict=True):
        places = sorted(one.places + other.places)
        lower.append(_picked(code, one, other, places[:size]))
        upper.append(_picked(code, one, other, places[size:]))
    return _in_order(code, lower) + _in_order(code, upper)


def halvings(size: int) -> list[int]:
    return [size >> level for level in range(1, size.bit_length())]


def _network(vector: Any, places: list[list[int]], partners: list[int]) -> Any:
    def emit(code: Emitter) -> Any:
        tiles = code.tiles(0)
        if len(tiles) == 1:
            tiles = code.halves(tiles[0])
        registers = list(map(_Register, tiles, places))
        for partner in partners:
            registers = _exchange(code, registers, partner)
        tiles = _in_order(code, registers)
        if vector.tiles == 1:
            tiles = [code.shuffle(tiles[0], tiles[1], [*range(TILE)])]
        return code.joined(tiles)

    return operation(vector, (vector,), emit)


@intrinsic
def _sorted(_: Any, vector: Any) -> Any:
    sizes = [2 * half for half in reversed(halvings(vector.lanes))]
    partners = [partner for size in sizes for partner in (size - 1, *halvings(size // 2))]
    # Near places meet most often. In different registers they need no shuffle to do so.
    count = max(vector.tiles, 2)
    return _network(vector, [[*range(i, vector.lanes, count)] for i in range(count)], partners)


@intrinsic
def _merged(_: Any, vector: Any) -> Any:
    """Sort lanes that rise and then fall, or a rotation of such."""
    places = [[*range(i, i + TILE)] for i in range(0, vector.lanes, TILE)]
    return _network(vector, places, halvings(vector.lanes))


@intrinsic
def _reversed(_: Any, vector: Any) -> Any:
    def emit(code: Emitter) -> Any:
        lanes = [*range(TILE)][::-1]
        return code.joined([code.shuffle(tile, tile, lanes) for tile in code.tiles(0)[::-1]])

    return operation(vector, (vector,), emit)


@inline
def _padded(keys: Vector, count: int) -> Vector:
    return where(lane_numbers(keys) < count, keys, NO_KEY)


@helper
def sort_keys(source: Pointer, count: int, keys: Pointer) -> None:
    """Sort `count` keys into `keys`, which may be `source`. Both need room for `RUN` more."""
    if count <= 16:
        store(keys, 0, _sorted(_padded(load(source, 0, 16), count)))
    elif count <= 32:
        store(keys, 0, _sorted(_padded(load(source, 0, 32), count)))
    elif count <= 64:
        store(keys, 0, _sorted(_padded(load(source, 0, 64), count)))
    else:
        for run in range(0, count, RUN):
            store(keys, run, _sorted(_padded(load(source, run, RUN), count - run)))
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
