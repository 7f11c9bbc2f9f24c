"""Making samples fit to search for valleys: repeats and column scales can fake or hide them."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gamma_core.models.growing.valleys import LEAST_SAMPLES

Points = NDArray[np.float32]

_LEAST_LEVELS = 4  # a column with fewer distinct values holds categories, not rounded numbers
_HEAP_SHARE, _HEAP_WIDTH = 0.05, 0.1
_LEAST_STRETCH, _MOST_STRETCH = 2, 6
_LEAST_PLAIN_COLUMNS = 3  # fewer cannot drown a gap, and stretching would only distort


def without_repeats(samples: Points, rng: np.random.Generator) -> Points:
    """Distinct points in place of `samples`. Left as it is, any repeated row would be a cluster.

    Repeats that come of rounding are scattered over their rounding cell. A heap of 5% of the rows
    stays, as a tight cloud. Other repeats are copies, and count once.
    """
    rows, counts = np.unique(samples, axis=0, return_counts=True)
    repeated = np.flatnonzero(counts > 1)
    if not len(repeated) or len(rows) == 1:
        return rows
    levels = [np.unique(column) for column in rows.T]
    varies = np.array([len(values) > 1 for values in levels])
    cell = np.array([np.median(np.diff(v)) if len(v) >= _LEAST_LEVELS else 0 for v in levels])
    nearest = KDTree(rows).query(rows[repeated], [2])[0]
    rounded = np.median(nearest) <= 1.5 * cell.max() and len(levels[cell.argmax()]) < len(rows) / 2
    heaped = counts[repeated] >= max(LEAST_SAMPLES, _HEAP_SHARE * len(samples))
    extra = (counts[repeated] - 1) * (rounded | heaped)
    widths = np.maximum(rounded * cell, _HEAP_WIDTH * nearest).repeat(extra, axis=0)
    copies = rows[repeated].repeat(extra, axis=0)
    copies[:, varies] += widths[:, varies] * rng.uniform(-0.5, 0.5, (len(copies), varies.sum()))
    return np.concatenate([rows, copies])


def stretched(points: Points) -> Points | None:
    """`points` with the bunched columns stretched, or None unless plain ones could drown them.

    Standardising shrinks just the columns that part the clusters, since the gaps count as spread.
    Such a column packs a quarter of its values into a span that is short for its spread.
    """
    columns = np.sort(points[:, np.ptp(points, axis=0) > 0].T.astype(float))
    if len(columns) < 2:
        return None
    quarter = max(len(points) // 4, 1)
    spans = (columns[:, quarter:] - columns[:, :-quarter]).min(axis=1) / columns.std(axis=1)
    spans = np.maximum(spans, 1e-6)
    stretch = np.minimum((spans.max() / spans) ** 2, _MOST_STRETCH)
    if stretch.max() < _LEAST_STRETCH or np.sum(stretch < _LEAST_STRETCH) < _LEAST_PLAIN_COLUMNS:
        return None
    return np.ascontiguousarray(points[:, np.ptp(points, axis=0) > 0] * stretch, np.float32)
