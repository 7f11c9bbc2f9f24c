"""Which pairs of points lie within a distance, 64 pairs to a word.

A float32 screen settles nearly every pair, and float64 settles those that it leaves in doubt.
"""

import numpy as np

from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.simd.access import address, load
from gamma_core.kernels.simd.vector import (
    difference,
    fma,
    mask_bits,
    popcount,
    splat,
    trailing_zeros,
)

WORD = 64
ROWS_AT_ONCE = 32
"""Rows that share each tile of columns while it is in the first-level cache."""


@kernel
def pair_distances(points: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The float64 Euclidean distance of each pair: the definition that all else must agree with."""
    distances = np.zeros(len(rows))
    dimensions = points.shape[1]
    for pair in range(len(rows)):
        one = address(points, rows[pair] * dimensions)
        other = address(points, columns[pair] * dimensions)
        total = 0.0
        for d in range(dimensions):
            total += (one[d] - other[d]) * (one[d] - other[d])
        distances[pair] = np.sqrt(total)
    return distances


@inline
def _screen_word(
    tiles: np.ndarray, row: int, word: int, inner: float, outer: float
) -> tuple[np.uint64, np.uint64]:
    size = tiles.shape[1] * WORD
    point, tile = address(tiles, (row >> 6) * size + (row & 63)), address(tiles, word * size)
    squared = splat(np.float32(0), WORD)
    for d in range(tiles.shape[1]):
        step = difference(point[d * WORD], load(tile, d * WORD, WORD))
        squared = fma(step, step, squared)
    near = mask_bits(squared < inner)
    return near, mask_bits(squared <= outer) ^ near


@kernel
def screen(
    tiles: np.ndarray,
    first_column: np.ndarray,
    top: int,
    left: int,
    inner: float,
    outer: float,
    near: np.ndarray,
    doubtful: np.ndarray,
) -> int:
    """Mark pairs whose squared distance is under `inner` as near, or up to `outer` as doubtful.

    `tiles` is float32 (word, dimension, 64), with NaN for points that never recur. The outputs are
    zeroed uint64 (row, word), from row `top` and word `left` of the plot; row i is filled from
    `first_column[i]`, which never falls. Returns the number of doubtful pairs.
    """
    height, width = near.shape
    near_at, doubtful_at = address(near, -left), address(doubtful, -left)
    for group in range(0, height, ROWS_AT_ONCE):
        rows = range(group, min(group + ROWS_AT_ONCE, height))
        first_word = first_column[top + group] >> 6
        for word in range(first_word, len(tiles)):
            for row in rows:
                at = row * width + word
                near_at[at], doubtful_at[at] = _screen_word(tiles, top + row, word, inner, outer)
        for row in rows:
            for column in range(first_word * WORD, first_column[top + row], WORD):
                excess = first_column[top + row] - column
                kept = ~np.uint64(0) << np.uint64(excess) if excess < WORD else np.uint64(0)
                near_at[row * width + (column >> 6)] &= kept
                doubtful_at[row * width + (column >> 6)] &= kept
    count = 0
    for at in range(doubtful.size):
        count += popcount(doubtful_at[left + at])
    return count


@kernel
def list_pairs(
    bits: np.ndarray, top: int, left: int, rows: np.ndarray, columns: np.ndarray
) -> None:
    """Write the place in the plot of each set bit."""
    pair = 0
    for row in range(bits.shape[0]):
        for word in range(bits.shape[1]):
            pending = bits[row, word]
            while pending:
                rows[pair] = top + row
                columns[pair] = (left + word) * WORD + trailing_zeros(pending)
                pending &= pending - np.uint64(1)
                pair += 1


@kernel
def mark_pairs(
    bits: np.ndarray, top: int, left: int, rows: np.ndarray, columns: np.ndarray, chosen: np.ndarray
) -> None:
    """Set the bit of each chosen pair."""
    for pair in range(len(rows)):
        bit = np.uint64(chosen[pair]) << np.uint64(columns[pair] & 63)
        bits[rows[pair] - top, (columns[pair] >> 6) - left] |= bit
