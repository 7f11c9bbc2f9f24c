"""Winners of many independent rows at once, in float32, wherever that is sure to be enough.

Rows lie along the lanes here, so no step waits for a minimum across lanes. A row whose two best
distances are within rounding error of each other is left to the exact search.
"""

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.access import Pointer, address, load, store
from gamma_core.kernels.hints import keep_rolled
from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.search import NO_KEY, add_squared_gap, key_distance, key_unit, make_keys
from gamma_core.kernels.simd import Vector, maximum, minimum, splat

IN_DOUBT = -1
UNITS_AT_ONCE = 4
ROWS = 64
_ROUNDING = 2.0**-24


@kernel
def screen_winners(
    x: NDArray[np.float64],
    origin: NDArray[np.float64],
    gain: NDArray[np.float64],
    units: NDArray[np.float32],
    index_mask: np.uint32,
    block: NDArray[np.float32],
    winners: NDArray[np.int64],
) -> None:
    """Match `(x − origin) × gain` with `units`, which lie within the unit ball.

    NaN pads them to a multiple of `UNITS_AT_ONCE`. `block` is room for (channel, `ROWS`).
    """
    channels, keys = x.shape[1], np.empty(2 * ROWS, np.uint32)
    # Twice the bounds on a squared distance's error: from its sum and key, and from its two points.
    relative = np.float32((2 * channels + 16 + 4 * index_mask) * _ROUNDING)
    absolute = np.float32(8 * _ROUNDING)
    for first in range(0, len(x), ROWS):
        rows = min(ROWS, len(x) - first)
        for c in range(channels):
            source, target = address(x, first * channels + c), address(block, c * ROWS)
            shift, factor = origin[c], gain[c]
            for row in range(rows):
                keep_rolled()
                target[row] = (source[row * channels] - shift) * factor
        best, second = _two_least_keys(address(block, 0), units, index_mask)
        store(keys, 0, best)
        store(keys, ROWS, second)
        found, out = address(keys, 0), address(winners, first)
        for row in range(rows):
            near, far = np.sqrt(key_distance(found[row])), np.sqrt(key_distance(found[ROWS + row]))
            sure = far - near > relative * far + absolute  # false if either overflowed
            out[row] = key_unit(found[row], index_mask) if sure else IN_DOUBT


@inline
def _two_least_keys(
    block: Pointer, units: NDArray[np.float32], index_mask: np.uint32
) -> tuple[Vector, Vector]:
    channels = units.shape[1]
    best = second = splat(NO_KEY, ROWS)
    for unit in range(0, len(units), UNITS_AT_ONCE):
        group = address(units, unit * channels)
        d0 = d1 = d2 = d3 = splat(np.float32(0), ROWS)
        for c in range(channels):
            keep_rolled()
            rows = load(block, c * ROWS, ROWS)
            d0 = add_squared_gap(d0, group[c], rows)
            d1 = add_squared_gap(d1, group[channels + c], rows)
            d2 = add_squared_gap(d2, group[2 * channels + c], rows)
            d3 = add_squared_gap(d3, group[3 * channels + c], rows)
        best, second = _admit(make_keys(d0, unit, index_mask), best, second)
        best, second = _admit(make_keys(d1, unit + 1, index_mask), best, second)
        best, second = _admit(make_keys(d2, unit + 2, index_mask), best, second)
        best, second = _admit(make_keys(d3, unit + 3, index_mask), best, second)
    return best, second


@inline
def _admit(keys: Vector, best: Vector, second: Vector) -> tuple[Vector, Vector]:
    return minimum(keys, best), minimum(maximum(keys, best), second)
