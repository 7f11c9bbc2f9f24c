"""Quadratic regressions held by units: finding a state's units, and blending what they say."""

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.simd.access import address, load, store
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.simd.hints import keep_rolled
from gamma_core.kernels.simd.vector import Vector, mask_bits, splat, where


@kernel
def nearest_units(states: Floats, units: Floats, nearest: Integers, distances: Floats) -> None:
    """Fill `nearest` and the squared `distances`, both (row, rank). `units` is (axis, unit).

    Where there are fewer units than ranks, the rest are unit 0 at an infinite distance.
    """
    (axes, n_units), ranks = units.shape, nearest.shape[1]
    # Rows lie along the lanes.
    block, best, names = np.empty((axes, TILE)), np.empty((ranks, TILE)), np.empty((ranks, TILE))
    for first in range(0, len(states), TILE):
        count = min(TILE, len(states) - first)
        for lane in range(TILE):
            for axis in range(axes):
                keep_rolled()
                block[axis, lane] = states[first + min(lane, count - 1), axis]
        for rank in range(ranks):
            store(best, rank * TILE, splat(np.inf, TILE))
            store(names, rank * TILE, splat(0.0, TILE))
        for unit in range(n_units):
            distance = splat(0.0, TILE)
            for axis in range(axes):
                keep_rolled()
                gap = load(block, axis * TILE, TILE) - address(units, unit)[axis * n_units]
                distance = distance + gap * gap
            if mask_bits(distance < load(best, (ranks - 1) * TILE, TILE)):
                _insert(best, names, distance, unit)
        for lane in range(count):
            for rank in range(ranks):
                keep_rolled()
                nearest[first + lane, rank] = names[rank, lane]
                distances[first + lane, rank] = best[rank, lane]


@inline
def _insert(best: Floats, names: Floats, distance: Vector, unit: int) -> None:
    """Rank `unit` in each lane, behind any that is as near."""
    moving, name = distance, splat(float(unit), TILE)
    for at in range(0, best.size, TILE):
        keep_rolled()
        held, held_name = load(best, at, TILE), load(names, at, TILE)
        nearer = distance < held
        store(best, at, where(nearer, moving, held))
        store(names, at, where(nearer, name, held_name))
        moving, name = where(nearer, held, moving), where(nearer, held_name, name)


@inline
def _write_terms(state: Floats, unit: Floats, stretch: Floats, weight: float, out: Floats) -> None:
    """`weight` times 1, u and ½ uᵢuⱼ for j ≤ i, where u = (state − unit) × stretch."""
    axes = len(state)
    out[0] = weight
    for i in range(axes):
        out[1 + i] = (state[i] - unit[i]) * stretch[i]
    at = 1 + axes
    for i in range(axes):
        factor = 0.5 * weight * out[1 + i]
        for j in range(i + 1):
            out[at + j] = factor * out[1 + j]
        at += i + 1
    for i in range(axes):
        out[1 + i] *= weight


@kernel
def quadratic_terms(
    states: Floats, unit: Floats, stretch: Floats, weights: Floats, out: Floats
) -> None:
    """Fill `out`, (row, term), with the inputs of one unit's weighted regression."""
    for row in range(len(states)):
        _write_terms(states[row], unit, stretch, weights[row], out[row])


@kernel
def add_regressions(
    states: Floats,
    nearest: Integers,
    weights: Floats,
    units: Floats,
    stretches: Floats,
    coefficients: Floats,
    out: Floats,
) -> None:
    """Add to `out` what the nearest units predict. `coefficients` is (unit, output, term)."""
    outputs, size = coefficients.shape[1:]
    terms, products = np.empty(size), np.empty((outputs, size))
    for row in range(len(states)):
        products[:] = 0
        for rank in range(weights.shape[1]):
            unit = nearest[row, rank]
            _write_terms(states[row], units[unit], stretches[unit], weights[row, rank], terms)
            for output in range(outputs):
                for term in range(size):
                    products[output, term] += coefficients[unit, output, term] * terms[term]
        for term in range(size):
            for output in range(outputs):
                out[row, output] += products[output, term]
