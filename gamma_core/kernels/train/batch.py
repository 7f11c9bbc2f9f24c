"""One step of batch training: find each row's best units, total the rows by unit, and smooth.

Threads share out rows for the search, and rows of the grid for the smoothing. Neither changes the
order of any sum, so the bits do not depend on their number.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats, Integers, Singles
from gamma_core.kernels.distance import NO_KEY, add_squared_gap, admit, admit_four, make_keys
from gamma_core.kernels.jit import HAS_AVX512, inline, kernel
from gamma_core.kernels.linear import add_multiple, clear
from gamma_core.kernels.simd.access import Pointer, address, load, store
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.simd.hints import keep_rolled, prefetch
from gamma_core.kernels.simd.vector import Vector, splat

ROWS = 4 * TILE if HAS_AVX512 else TILE  # as many as keep their distances in registers
REACH = 4.0  # widths; h is under 0.0004 beyond


class UnitSearch(NamedTuple):
    samples: Singles  # (row, component)
    rows: Integers  # those to search for
    units: Singles  # (unit, component)
    index_mask: np.uint32
    keys: NDArray[np.uint32]  # (2, row): the winners', and the runners-up's


class Sheet(NamedTuple):
    """Where a map's units lie: row r at y[r], and its unit c at x[c] + shift × (r mod 2)."""

    y: Floats
    x: Floats
    shift: float
    height: float  # after which a torus repeats, or infinity
    width: float


@kernel
def find_best(search: UnitSearch, block: Singles, first: int, end: int) -> None:
    """Fill `keys[:, first:end]`. `block` is room for `ROWS` rows, and two components more."""
    samples, rows, units, index_mask, keys = search
    components, by_component = units.shape[1], address(block, 0)
    found = address(block.view(np.uint32), components * ROWS)
    for start in range(first, end, ROWS):
        count = min(ROWS, end - start)
        for lane in range(count):
            prefetch(address(samples, rows[min(start + lane + ROWS, end - 1)] * components))
            row = address(samples, rows[start + lane] * components)
            for c in range(components):
                keep_rolled()
                by_component[c * ROWS + lane] = row[c]
        best, second = _two_least_keys(by_component, units, index_mask)
        store(found, 0, best)
        store(found, ROWS, second)
        for lane in range(count):
            keep_rolled()
            keys[0, start + lane], keys[1, start + lane] = found[lane], found[ROWS + lane]


@inline
def _two_least_keys(rows: Pointer, units: Singles, mask: np.uint32) -> tuple[Vector, Vector]:
    """Rows lie along the lanes, and meet four units at a time."""
    n_units, components = units.shape
    best = second = splat(NO_KEY, ROWS)
    zeros = splat(np.float32(0), ROWS)
    for unit in range(0, n_units - 3, 4):
        group, d0, d1, d2, d3 = address(units, unit * components), zeros, zeros, zeros, zeros
        for c in range(components):
            keep_rolled()
            values = load(rows, c * ROWS, ROWS)
            d0 = add_squared_gap(d0, group[c], values)
            d1 = add_squared_gap(d1, group[components + c], values)
            d2 = add_squared_gap(d2, group[2 * components + c], values)
            d3 = add_squared_gap(d3, group[3 * components + c], values)
        best, second = admit_four((d0, d1, d2, d3), unit, mask, best, second)
    for unit in range(n_units & -4, n_units):
        group, d0 = address(units, unit * components), zeros
        for c in range(components):
            keep_rolled()
            d0 = add_squared_gap(d0, group[c], load(rows, c * ROWS, ROWS))
        best, second = admit(make_keys(d0, unit, mask), best, second)
    return best, second


@kernel
def add_rows(totals: Floats, search: UnitSearch, rank: int, pull: float) -> None:
    """Add `pull` × [row, 1] to the totals of each row's unit of this rank."""
    components = search.units.shape[1]
    for n in range(len(search.rows)):
        total = address(totals, (search.keys[rank, n] & search.index_mask) * (components + 1))
        add_multiple(total, pull, address(search.samples, search.rows[n] * components), components)
        total[components] += pull


@kernel
def smooth(
    totals: Floats, old: Sheet, new: Sheet, sigma: float, units: Singles, first: int, end: int
) -> None:
    """Kohonen's batch rule, w = Σ h x / Σ h, for the rows `first:end` of the `new` sheet.

    A Gaussian h is a product of one for each axis, so the grid's rows are blended first.
    """
    size, columns, parities = totals.shape[1], len(old.x), 2 if old.shift else 1
    blend, total = np.empty(parities * columns * size), np.empty(size)
    for r in range(first, end):
        clear(address(blend, 0), len(blend))
        for source in range(len(old.y)):
            h = _gaussian(new.y[r] - old.y[source], old.height, sigma)
            if h > 0:
                line = address(blend, source % parities * columns * size)
                add_multiple(line, h, address(totals, source * columns * size), columns * size)
        for c in range(len(new.x)):
            clear(address(total, 0), size)
            for parity in range(parities):
                x = new.x[c] + new.shift * (r % 2) - old.shift * parity
                for source in range(columns):
                    h = _gaussian(x - old.x[source], old.width, sigma)
                    if h > 0:
                        blended = address(blend, (parity * columns + source) * size)
                        add_multiple(address(total, 0), h, blended, size)
            unit, share = address(units, (r * len(new.x) + c) * (size - 1)), 1 / total[size - 1]
            for j in range(size - 1):
                unit[j] = total[j] * share


@inline
def _gaussian(gap: float, period: float, sigma: float) -> float:
    z = min(abs(gap), period - abs(gap)) / sigma
    # Rounded, since the last bit of exp may differ between processors.
    return np.float64(np.float32(math.exp(-0.5 * z * z))) if z < REACH else 0.0
