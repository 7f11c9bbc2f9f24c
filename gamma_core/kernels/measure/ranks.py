"""The neural gas's cost (equation 3 of the gamma paper)."""

import numpy as np

from gamma_core.kernels.distance import add_squared_gap
from gamma_core.kernels.jit import kernel
from gamma_core.kernels.simd.access import address, load, store
from gamma_core.kernels.simd.hints import keep_rolled
from gamma_core.kernels.simd.vector import maximum, minimum, splat
from gamma_core.kernels.table import PAIR


@kernel
def ranked_distance(
    units: np.ndarray, points: np.ndarray, pulls: np.ndarray, block: np.ndarray
) -> float:
    """The sum over `points` of Σ h(rank) d, where `pulls` is h for the ranks that count.

    Points lie along the lanes of `block`, which has a row for each component and each rank.
    """
    components, ranks, total = points.shape[1], len(pulls), 0.0
    ranked = address(block, components * PAIR)
    for first in range(0, len(points), PAIR):
        count = min(PAIR, len(points) - first)
        for lane in range(count):
            for c in range(components):
                keep_rolled()
                block[c, lane] = points[first + lane, c]
        for unit in range(len(units)):
            distance = splat(0.0, PAIR)
            for c in range(components):
                keep_rolled()
                distance = add_squared_gap(distance, units[unit, c], load(block, c * PAIR, PAIR))
            for rank in range(min(unit, ranks)):  # an insertion sort, without branches
                keep_rolled()
                held = load(ranked, rank * PAIR, PAIR)
                store(ranked, rank * PAIR, minimum(held, distance))
                distance = maximum(held, distance)
            if unit < ranks:
                store(ranked, unit * PAIR, distance)
        for lane in range(count):
            for rank in range(ranks):
                keep_rolled()
                total += pulls[rank] * ranked[rank * PAIR + lane]
    return total
