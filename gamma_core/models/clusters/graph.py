"""A fine gas on a sample of the points, with its units linked as their samples are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from sklearn.neighbors import NearestNeighbors

from gamma_core.arrays import Floats, Integers
from gamma_core.models.batch import BatchSampler, train_gas_in_batches

LEAST_POINTS = 10  # in a cluster
_MOST_POINTS, _MOST_WORK = 20_000, 4e10  # the work is points² × columns
_MOST_UNITS = 800
_NEIGHBORS = 1.5  # times the cube root of the number of points
_DENSITY_NEIGHBORS = 20
_LEAST_LEVELS = 4  # a column with fewer values holds categories, not rounded numbers
_HEAP_SHARE, _HEAP_WIDTH = 0.05, 1e-3


class UnitGraph(NamedTuple):
    """Each point is linked to its nearest neighbours. The tables sum those links by unit."""

    points: Floats
    units: Floats
    winners: Integers
    links: csr_array  # (point, point)
    counts: Floats  # (unit, unit), scaled so that a cut's error is the square root of its sum
    flows: Floats  # (unit, unit), with links weighing more where points are dense

    @property
    def sizes(self) -> Floats:
        return np.bincount(self.winners).astype(float)


def sample_points(
    points: NDArray[np.floating], rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Some rows, and a distinct point for each. Left as it is, any repeated row would be a cluster.

    Rounded values are scattered over their rounding cell. Other repeats count once, unless they
    make up a twentieth of the rows: those become a tight heap.
    """
    most = min(_MOST_POINTS, math.isqrt(int(_MOST_WORK / points.shape[1])))
    rows = np.sort(rng.choice(len(points), min(len(points), most), replace=False))
    some = points[rows].astype(float)
    for column in some.T:
        if _LEAST_LEVELS <= len(levels := np.unique(column)) <= 2 * math.sqrt(len(rows)):
            column += np.median(np.diff(levels)) * rng.uniform(-0.5, 0.5, len(rows))
    _, firsts, same, counts = np.unique(some, True, True, True, axis=0)
    keep = counts[same] >= max(LEAST_POINTS, _HEAP_SHARE * len(rows))
    some[keep] += _HEAP_WIDTH * some.std(axis=0) * rng.normal(size=some[keep].shape)
    keep[firsts] = True
    return rows[keep], some[keep]


def link_units(points: Floats, rng: np.random.Generator) -> UnitGraph:
    points = points - points.mean(axis=0)
    points /= abs(points).max()
    batches = BatchSampler(points.astype(np.float32, order="C"), rng, 1, False)
    gas = train_gas_in_batches(batches, min((len(points) + 1) // 2, _MOST_UNITS), None)
    nearest = NearestNeighbors(n_neighbors=1).fit(gas).kneighbors(points)[1][:, 0]
    used, winners = np.unique(nearest, return_inverse=True)
    k = min(round(_NEIGHBORS * len(points) ** (1 / 3)), len(points) - 1)
    search = NearestNeighbors(n_neighbors=min(max(k, _DENSITY_NEIGHBORS), len(points) - 1))
    distances, neighbors = search.fit(points).kneighbors()
    squares, neighbors = distances**2 + 1e-20, neighbors[:, :k]
    scale, area = np.sqrt(squares[:, :k].mean(axis=1)), squares[:, :_DENSITY_NEIGHBORS].mean(axis=1)
    weights = np.exp(-squares[:, :k] / (scale[:, None] * scale[neighbors]))

    def by_unit(values: Floats) -> Floats:
        ends = winners.repeat(k), winners[neighbors.ravel()]
        table = coo_array((values.ravel(), ends), (len(used), len(used))).toarray()
        return table + table.T

    counts = weights * (len(points) / weights.sum() / math.sqrt(k))
    flows = weights / np.maximum(area[:, None], area[neighbors])
    links = csr_array(
        (weights.ravel(), neighbors.ravel(), k * np.arange(len(points) + 1)), (len(points),) * 2
    )
    return UnitGraph(
        points, gas[used].astype(float), winners, links, by_unit(counts), by_unit(flows)
    )
