"""The neural gas's cost (equation 3 of the gamma paper)."""

import numpy as np

from gamma_core.kernels.distance import nearest, runner_up
from gamma_core.kernels.jit import kernel
from gamma_core.kernels.simd.access import address
from gamma_core.kernels.simd.emitter import TILE


@kernel
def ranked_distance(
    table: np.ndarray, n_units: int, points: np.ndarray, pulls: np.ndarray
) -> float:
    """The sum over `points` of Σ h(rank) d, where `pulls` is h for the ranks that count."""
    distances, total = np.empty(len(table) * TILE), 0.0
    for n in range(len(points)):
        point = address(points, n * points.shape[1])
        unit = nearest(table, n_units, point, address(distances, 0))[0]
        for pull in pulls:
            total += pull * distances[unit]
            unit = runner_up(address(distances, 0), n_units, unit)
    return total
