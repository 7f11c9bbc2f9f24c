"""The linear algebra of the signal's metric.

BLAS and LAPACK round differently on each CPU, and training amplifies a last bit into another map,
so these few sums are done here in one fixed order.
"""

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.simd.access import Pointer, address, load, store
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.simd.hints import keep_rolled

_BLOCK = 64  # rows, which stay in the cache while they are in use


@inline
def add_multiple(total: Pointer, factor: float, row: Pointer, size: int) -> None:
    for j in range(size):
        total[j] += factor * row[j]


@inline
def _add_product(
    out: Floats, rows: int, left: Pointer, strides: tuple[int, int], right: Floats, terms: int
) -> None:
    """out += left @ right, four rows at a time. `out` and `right` are whole tiles wide."""
    width, last = out.shape[1], rows - 1
    for i0 in range(0, rows, 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        for j in range(0, width, TILE):
            s0, s1 = load(out, i0 * width + j, TILE), load(out, i1 * width + j, TILE)
            s2, s3 = load(out, i2 * width + j, TILE), load(out, i3 * width + j, TILE)
            for k in range(terms):
                keep_rolled()
                values, column = load(right, k * width + j, TILE), address(left, k * strides[1])
                s0 = s0 + values * column[i0 * strides[0]]
                s1 = s1 + values * column[i1 * strides[0]]
                s2 = s2 + values * column[i2 * strides[0]]
                s3 = s3 + values * column[i3 * strides[0]]
            store(out, i0 * width + j, s0)
            store(out, i1 * width + j, s1)
            store(out, i2 * width + j, s2)
            store(out, i3 * width + j, s3)


@kernel
def product(left: Floats, right: Floats) -> Floats:
    """left @ right."""
    terms, columns = right.shape
    out = np.empty((len(left), columns))
    wide = np.zeros((terms, _whole_tiles(columns)))
    block = np.empty((min(len(left), _BLOCK), wide.shape[1]))
    for k in range(terms):
        copy(address(wide, k * wide.shape[1]), address(right, k * columns), columns)
    for first in range(0, len(left), _BLOCK):
        rows = min(_BLOCK, len(left) - first)
        clear(address(block, 0), block.size)
        _add_product(block, rows, address(left, first * terms), (terms, 1), wide, terms)
        for i in range(rows):
            copy(address(out, (first + i) * columns), address(block, i * wide.shape[1]), columns)
    return out


@kernel
def lagged_products(
    taps: Floats, x: Floats, starts: Integers, rows: Integers, first: int, count: int
) -> Floats:
    """Σ over the ascending `rows` n of taps[n]ᵀ [taps[n], x[n + first] … x[n + first + count − 1]].

    Outside n's sequence, x counts as 0.
    """
    components, channels, sequence = taps.shape[1], x.shape[1], 0
    columns = components + count * channels
    sums = np.zeros((components, _whole_tiles(columns)))
    block = np.empty((_BLOCK, sums.shape[1]))
    for begin in range(0, len(rows), _BLOCK):
        terms = min(_BLOCK, len(rows) - begin)
        clear(address(block, 0), block.size)
        for k in range(terms):
            n, line = rows[begin + k], address(block, k * block.shape[1])
            while starts[sequence + 1] <= n:
                sequence += 1
            low = max(n + first, starts[sequence])
            high = min(n + first + count, starts[sequence + 1])
            window = address(line, components + (low - n - first) * channels)
            copy(line, address(taps, n * components), components)
            copy(window, address(x, low * channels), (high - low) * channels)
        _add_product(sums, components, address(block, 0), (1, block.shape[1]), block, terms)
    return sums[:, :columns]


@inline
def _whole_tiles(count: int) -> int:
    return (count + TILE - 1) & -TILE


@inline
def copy(target: Pointer, source: Pointer, size: int) -> None:
    for j in range(size):
        target[j] = source[j]


@inline
def clear(values: Pointer, size: int) -> None:
    for j in range(size):
        values[j] = 0


@kernel
def cholesky(matrix: Floats) -> tuple[Floats, Floats]:
    """The upper factor U of a positive definite matrix UᵀU, and the inverse of Uᵀ."""
    size = len(matrix)
    both = np.zeros((size, 2 * size))
    for i in range(size):
        both[i, size + i] = 1
        for j in range(size):
            both[i, j] = matrix[i, j]
    upper, inverse = np.zeros((size, size)), np.zeros((size, size))
    for i in range(size):
        row = address(both, i * 2 * size)
        for k in range(i):
            add_multiple(row, -both[k, i], address(both, k * 2 * size), 2 * size)
        root = np.sqrt(row[i])
        for j in range(2 * size):
            row[j] /= root
        for j in range(size):
            upper[i, j], inverse[i, j] = row[j] if j >= i else 0, row[size + j]
    return upper, inverse
