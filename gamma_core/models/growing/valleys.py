"""Which units of a net belong together, judged by the data's own links.

Units are joined along their CONN links, strongest first. Two groups stay apart only if both hold:

- a neck: far less CONN crosses between them than passes through one of their units;
- a valley: where they come closest, the data is sparser than within either, beyond chance.

Each test covers the other's blind spot. Along a curve, chance gaps make necks; in many dimensions,
a ball's count says little, but CONN does not break by chance.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import pdtr

from gamma_core.inputs import Floats, Integers

LEAST_SAMPLES = 10  # of a cluster
_NECK = 0.5  # the most flow between clusters, against that through their busiest unit
_DEPTH = 0.5  # the most density in a valley, against the sparser side's median
_EVEN = 0.7  # the least density that an unbroken cluster is assumed to keep, likewise
_RISK = 0.01  # of a false valley, shared among all the samples where one could lie
_BALL_SIZES = 2 ** np.arange(7)  # small balls find narrow gaps, and large ones shallow valleys
_MOST_CROSSINGS, _REFERENCE_UNITS = 24, 15
_FACING_UNITS, _BORDER_SAMPLES = 64, 512
_ALONG_LINK = np.linspace(0.3, 0.7, 5)[:, None]
_NEAR_MISS, _NEARLY_AS_NARROW = 1.5, 1.25


class Survey:
    """Units that all win something, with their samples' best two."""

    def __init__(
        self, points: NDArray[np.float32], units: Floats, winners: Integers, runners_up: Integers
    ) -> None:
        self.points, self.units, self.winners = points.astype(float), units, winners
        self.hits = np.bincount(winners, minlength=len(units))
        adjacent = np.bincount(winners * len(units) + runners_up, minlength=len(units) ** 2)
        self.conn = adjacent.reshape(len(units), -1) + adjacent.reshape(len(units), -1).T
        self.lengths = np.maximum(cdist(units, units), np.finfo(np.float32).tiny)
        # Samples per unit of length, which a net's magnification does not even out as it does CONN.
        self.flow = self.conn / self.lengths
        self.throughput = self.hits * self.conn.sum(axis=1) / (self.conn * self.lengths).sum(axis=1)

    def groups(self) -> Integers:
        """Each unit's group, numbered from 0."""
        group = np.arange(len(self.units))
        apart: set[frozenset[int]] = set()
        for i, j in self._links():
            pair = frozenset((group[i], group[j]))
            if len(pair) == 1 or pair in apart:
                continue
            a, b = np.flatnonzero(group == group[i]), np.flatnonzero(group == group[j])
            if self._has_neck(a, b) and self._has_valley(a, b):
                apart.add(pair)
            else:
                group[b] = group[i]
                apart = {other for other in apart if not other & pair}
        return np.unique(group, return_inverse=True)[1]

    def _links(self) -> list[list[int]]:
        """The CONN links by falling flow, then the shortest that join what they leave apart."""
        # As a dense matrix, lengths under 1e-8 would count as missing.
        tree = minimum_spanning_tree(self.lengths / self.lengths.max() + 1).toarray()
        i, j = np.nonzero(np.triu(self.conn + tree + tree.T, 1))
        return np.column_stack([i, j])[np.lexsort((self.lengths[i, j], -self.flow[i, j]))].tolist()

    def _has_neck(self, a: Integers, b: Integers) -> bool:
        if min(self.hits[a].sum(), self.hits[b].sum()) < LEAST_SAMPLES:
            return False
        busiest = min(self.throughput[a].max(), self.throughput[b].max())
        return bool(self.flow[np.ix_(a, b)].sum() < _NECK * busiest)

    def _has_valley(self, a: Integers, b: Integers) -> bool:
        """A Poisson test of the balls on the best crossing against equal balls within the groups.

        A long border counts once for each separate crossing that is nearly as narrow.
        """
        sizes = _BALL_SIZES[len(self.points) > _BALL_SIZES]
        start, end = self._crossings(a, b)
        radii = np.array(
            [self._widest_balls(*ends, sizes) for ends in zip(start, end, strict=True)]
        )
        narrowest, middles = radii.min(axis=0), (start + end) / 2
        spacing = cdist(middles, middles)
        crossings = np.array(
            [
                _count_separate(spacing > 2 * least, radius <= _NEARLY_AS_NARROW * least)
                for radius, least in zip(radii.T, narrowest, strict=True)
            ]
        )
        usual = np.minimum(self._usual_counts(a, narrowest), self._usual_counts(b, narrowest))
        crossings = np.maximum(crossings - 1, 1)  # a ring parts at its two widest chance gaps
        crossings[sizes > _DEPTH**2 * usual] = 1  # one that is only sparse may be the true link
        chance = pdtr(crossings * (sizes - 1), crossings * _EVEN * usual)
        deep = (sizes <= _DEPTH * usual) & (chance < _RISK / len(self.points))
        if not deep.any():
            return False
        # A coarse link cuts the corner of a curve, so the samples must not meet beside it either.
        meeting = cdist(self._meeting_point(a, b)[None], self.points)
        return bool(np.any(deep & ((meeting < narrowest[:, None]).sum(axis=1) <= _DEPTH * usual)))

    def _meeting_point(self, a: Integers, b: Integers) -> Floats:
        """Midway between the groups' closest samples, of those nearest to each other's units."""
        borders = []
        for own, other in ((a, b), (b, a)):
            points = self.points[np.isin(self.winners, own)]
            facing = other[
                np.argsort(self.lengths[np.ix_(own, other)].min(axis=0), kind="stable")[
                    :_FACING_UNITS
                ]
            ]
            distances = cdist(points, self.units[facing]).min(axis=1)
            borders.append(points[np.argsort(distances, kind="stable")[:_BORDER_SAMPLES]])
        i, j = divmod(cdist(*borders).argmin(), len(borders[1]))
        return (borders[0][i] + borders[1][j]) / 2

    def _crossings(self, a: Integers, b: Integers) -> tuple[Floats, Floats]:
        """The ends of the strongest links between two groups, then of the near misses."""
        lengths, flow = self.lengths[np.ix_(a, b)], self.flow[np.ix_(a, b)]
        i, j = np.nonzero((flow > 0) | (lengths <= _NEAR_MISS * lengths.min()))
        best = np.lexsort((lengths[i, j], -flow[i, j]))[:_MOST_CROSSINGS]
        return self.units[a[i[best]]], self.units[b[j[best]]]

    def _widest_balls(self, start: Floats, end: Floats, sizes: Integers) -> Floats:
        """The radius that holds each number of samples, where a link is emptiest."""
        distances = cdist(start + _ALONG_LINK * (end - start), self.points)
        nearest = np.sort(np.partition(distances, sizes[-1], axis=1)[:, : sizes[-1]], axis=1)
        return nearest[:, sizes - 1].max(axis=0)

    def _usual_counts(self, group: Integers, radii: Floats) -> Floats:
        """The median number of a group's samples within each radius of a sample's winner."""
        rows = np.flatnonzero(np.isin(self.winners, group))
        picks = np.arange(1, _REFERENCE_UNITS + 1) * len(rows) // (_REFERENCE_UNITS + 1)
        distances = cdist(self.units[np.sort(self.winners[rows])[picks]], self.points[rows])
        return np.median([(distances < radius).sum(axis=1) for radius in radii], axis=1)


def _count_separate(separate: NDArray[np.bool_], candidates: NDArray[np.bool_]) -> int:
    """How many candidates, taken greedily, are all separate from one another."""
    count = 0
    while candidates.any():
        count, candidates = count + 1, candidates & separate[candidates.argmax()]
    return count
