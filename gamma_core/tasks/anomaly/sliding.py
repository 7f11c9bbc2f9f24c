"""Sliding sums and maxima along the last axis, over widths that are powers of two.

They double the width step by step. Unlike a running sum, that gives a window the same bits
wherever it lies, and a huge value leaves no rounding error behind it.
"""

import numpy as np

from gamma_core.arrays import Singles


def over_windows(join: np.ufunc, values: Singles, width: int, stride: int = 1) -> Singles:
    """`join` over each `width` values that lie `stride` apart, wherever they all exist."""
    for power in range(width.bit_length() - 1):
        values = join(values[..., : -(stride << power)], values[..., stride << power :])
    return values


def padded(values: Singles, before: int, after: int, fill: float = np.nan) -> Singles:
    rows = values.shape[-1]
    wider = np.full((*values.shape[:-1], before + rows + after), fill, values.dtype)
    wider[..., before : before + rows] = values
    return wider


def known_mean(values: Singles, width: int, fewest: int = 1) -> Singles:
    """The mean of each window's known values, or NaN where it has fewer than `fewest`."""
    known = np.isfinite(values)
    totals = over_windows(np.add, np.where(known, values, 0), width)
    counts = over_windows(np.add, known.astype(np.float32), width)
    return totals / np.where(counts >= fewest, counts, np.nan)


def mean_around(values: Singles, width: int) -> Singles:
    """The mean of the `width` rows around each row, where three quarters of them are known."""
    return known_mean(padded(values, width // 2, (width - 1) // 2), width, width - width // 4)


def extreme_around(pick: np.ufunc, values: Singles, rows: int) -> Singles:
    """`np.fmax` or `np.fmin` of the known values within so many rows of each row."""
    extremes = over_windows(pick, padded(values, rows, rows), 2 * rows)
    return pick(extremes[..., :-1], extremes[..., 1:])
