"""The units as the kernels store them: `table[panel, component, lane]`, 32 units to a panel.

A component is one channel of one tap, tap by tap. Lanes without a unit hold NaN, which never wins
a search and which no update can change.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gamma_core.kernels.hints import keep_rolled
from gamma_core.kernels.jit import inline
from gamma_core.kernels.simd import Pointer, Vector, address, difference, fma

PANEL = 32
_PANEL_BITS = 5
_CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike, fill: float) -> NDArray[Any]:
    """A filled array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    array = raw[skip : skip + size].view(dtype).reshape(shape)
    array.fill(fill)
    return array


def to_table(units: NDArray[Any], dtype: DTypeLike, capacity: int = 0) -> NDArray[Any]:
    """Lay out `units` (unit, component), with room for `capacity` units."""
    panels = -(-max(len(units), capacity) // PANEL)
    table = aligned((panels, units.shape[1], PANEL), dtype, np.nan)
    panel, lane = np.divmod(np.arange(len(units)), PANEL)
    table[panel, :, lane] = units
    return table


def from_table(table: NDArray[Any], n_units: int) -> NDArray[Any]:
    """The first `n_units` units as (unit, component)."""
    return np.ascontiguousarray(table.transpose(0, 2, 1).reshape(-1, table.shape[1])[:n_units])


@inline
def panels_for(n_units: int) -> int:
    return (n_units + PANEL - 1) >> _PANEL_BITS


@inline
def panel_of(table: NDArray[Any], panel: int) -> Pointer:
    """A pointer to a panel: component c of its units starts at `c * PANEL`."""
    return address(table, panel * table.shape[1] * PANEL)


@inline
def unit_of(table: NDArray[Any], unit: int) -> Pointer:
    """A pointer to a unit: its component c is at `c * PANEL`."""
    return address(panel_of(table, unit >> _PANEL_BITS), unit & (PANEL - 1))


@inline
def moved(value: Vector, target: Vector, step: Vector) -> Vector:
    """The learning rule, c += ε h (C − c), where `step` is ε h. Vectors or scalars."""
    return fma(step, difference(target, value), value)


@inline
def move_unit(table: NDArray[Any], unit: int, query: Pointer, step: float) -> None:
    """Move every component of one unit towards `query`."""
    values = unit_of(table, unit)
    for c in range(table.shape[1]):
        keep_rolled()
        values[c * PANEL] = moved(values[c * PANEL], query[c], step)


@inline
def read_unit(table: NDArray[Any], unit: int, out: Pointer) -> None:
    values = unit_of(table, unit)
    for c in range(table.shape[1]):
        keep_rolled()
        out[c] = values[c * PANEL]
