"""Winners of many independent rows at once, in float32, wherever that is sure to be enough.

Rows lie along the lanes here, so no step waits for a minimum across lanes, and a distance is
‖x‖² + ‖u‖² − 2 x·u. A row whose two best distances are within rounding error of each other, or
that is not finite, is left to the exact search.
"""

from typing import NamedTuple

import numpy as np

from gamma_core.arrays import Floats, Integers, Singles
from gamma_core.kernels.distance import NO_KEY, admit_four, index_mask_for
from gamma_core.kernels.jit import HAS_AVX512, inline, kernel
from gamma_core.kernels.simd.access import Pointer, address, load, load_apart, store, store_apart
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.simd.hints import keep_rolled, prefetch
from gamma_core.kernels.simd.vector import (
    Vector,
    fma,
    reinterpret,
    splat,
    transposed,
    where,
)
from gamma_core.kernels.table import aligned

IN_DOUBT = -1
_UNITS_AT_ONCE = 4
_ROWS = 4 * TILE if HAS_AVX512 else TILE  # as many as keep their sums in registers
_SQUARE = TILE * TILE
_ROUNDING = 2.0**-24
_UNDERFLOW = np.float32(1e-30)


class Screen(NamedTuple):
    """A row x stands at (x − centre) × gain, where the units lie within the unit ball."""

    centre: Floats  # both are repeated for a block of rows
    gain: Floats
    units: Singles  # times −2, and padded with NaN
    norms: Singles  # squared
    index_mask: np.uint32
    by_row: Singles  # room for a block …
    by_channel: Singles  # … in either order


def make_screen(units: Floats, origin: Floats, scale: Floats) -> Screen:
    """For `units` (unit, channel) that are matched with (x − origin) / scale."""
    middle = np.sort(units, axis=0)[len(units) // 2]  # errors grow with the distance from it
    centre = origin + middle * scale
    units = units - (centre - origin) / scale
    radius = np.linalg.norm(units, axis=1).max() or 1.0
    padding = np.full((-len(units) % _UNITS_AT_ONCE, len(centre)), np.nan)
    placed = np.concatenate([units / radius, padding])
    return Screen(
        np.tile(centre, _ROWS),
        np.tile(1 / (scale * radius), _ROWS),
        (-2 * placed).astype(np.float32),
        np.square(placed).sum(axis=1).astype(np.float32),
        index_mask_for(len(placed)),
        aligned((_ROWS * len(centre) + TILE,), np.float32, 0),
        aligned((units.shape[1] + TILE, _ROWS), np.float32, 0),
    )


@kernel
def screen_winners(screen: Screen, x: Floats, winners: Integers) -> None:
    channels, found = x.shape[1], np.empty(_ROWS, np.int32)
    # Rounding moves a distance d by less than this times ‖x‖² + d, and its key by less than
    # `cut` times d.
    error = np.float32(5 * (channels + 6) * _ROUNDING)
    cut = np.float32(2 * (screen.index_mask + 1) * _ROUNDING)
    for first in range(0, len(x), _ROWS):
        rows = min(_ROWS, len(x) - first)
        norms = _take_rows(screen, address(x, first * channels), rows)
        upcoming = address(x, min(first + _ROWS, len(x) - rows) * channels)
        best, second = _two_least_keys(screen, fma(norms, error, norms), upcoming)  # never < 0
        near, far = reinterpret(best, np.float32), reinterpret(second, np.float32)
        sure = far - near > (norms + far) * (2 * error) + far * (2 * cut) + _UNDERFLOW
        store(found, 0, where(sure, reinterpret(best & screen.index_mask, np.int32), IN_DOUBT))
        source, out = address(found, 0), address(winners, first)
        for row in range(rows):
            out[row] = source[row]


@inline
def _take_rows(screen: Screen, x: Pointer, rows: int) -> Vector:
    """Fill `by_channel`, and return the rows' squared norms."""
    channels, by_row = screen.units.shape[1], address(screen.by_row, 0)
    centre, gain = address(screen.centre, 0), address(screen.gain, 0)
    for i in range(rows * channels):
        by_row[i] = (x[i] - centre[i]) * gain[i]
    for row in range(0, _ROWS, TILE):
        for c in range(0, channels, TILE):
            keep_rolled()
            square = load_apart(by_row, row * channels + c, splat(0, _SQUARE), channels)
            store_apart(screen.by_channel, c * _ROWS + row, transposed(square), _ROWS)
    norms = splat(np.float32(0), _ROWS)
    for c in range(channels):
        keep_rolled()
        values = load(screen.by_channel, c * _ROWS, _ROWS)
        norms = fma(values, values, norms)
    return norms


@inline
def _two_least_keys(screen: Screen, norms: Vector, upcoming: Pointer) -> tuple[Vector, Vector]:
    """Meanwhile the `upcoming` block is fetched from memory."""
    channels, mask = screen.units.shape[1], screen.index_mask
    best = second = splat(NO_KEY, _ROWS)
    for unit in range(0, len(screen.units), _UNITS_AT_ONCE):
        group, own = address(screen.units, unit * channels), address(screen.norms, unit)
        d0, d1, d2, d3 = norms + own[0], norms + own[1], norms + own[2], norms + own[3]
        for c in range(channels):
            keep_rolled()
            prefetch(address(upcoming, min(unit, _ROWS) * channels + _UNITS_AT_ONCE * c))
            rows = load(screen.by_channel, c * _ROWS, _ROWS)
            d0 = fma(rows, group[c], d0)
            d1 = fma(rows, group[channels + c], d1)
            d2 = fma(rows, group[2 * channels + c], d2)
            d3 = fma(rows, group[3 * channels + c], d3)
        best, second = admit_four((d0, d1, d2, d3), unit, mask, best, second)
    return best, second
