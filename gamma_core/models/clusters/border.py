"""Whether the border between two groups of units parts two clusters, or only one."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from gamma_core.inputs import Floats, Integers
from gamma_core.models.clusters.graph import LEAST_POINTS, UnitGraph

# Flow ratios: a gap parts clusters of any size, and a near gap needs no valley to confirm it.
_GAP, _NEAR_GAP = 0.005, 0.03
# The standard errors that each test asks for, over the logarithm of the number of points.
_FLOW_ERRORS, _SLAB_ERRORS, _BALL_ERRORS = 0.115, 0.45, 0.3
_BEYOND_DOUBT = 3
_MIDDLE = np.linspace(0.2, 0.6, 9)  # shares of a group's points, counted from the border
_ABSORPTION = 10  # the border's links against others, so that a walk seldom passes it by


class Border:
    """`ratio` is the flow across it, over the flow through the middle of the thinner group."""

    def __init__(self, graph: UnitGraph, first: Integers, second: Integers) -> None:
        self.graph, self.sides, self.flows = graph, (first, second), graph.flows[first][:, second]
        flow, self.count = np.minimum(self._middle(first, second), self._middle(second, first))
        self.ratio = self.flows.sum() / max(flow, 1e-100)
        self.smaller = min(graph.sizes[side].sum() for side in self.sides)

    def parts_clusters(self) -> bool:
        """The flow must drop by more than chance and, short of a gap, a valley must confirm it.

        A border follows chance voids, so the flow alone finds too much. A bend in one cluster can
        fake a valley of slabs, and a chance clump one of balls, but seldom both.
        """
        if self.smaller < LEAST_POINTS:
            return False
        if self.ratio < _GAP:
            return True
        chances = math.log(len(self.graph.points))
        if (1 - math.sqrt(self.ratio)) * math.sqrt(max(self.count, 0)) < _FLOW_ERRORS * chances:
            return False
        if self.ratio < _NEAR_GAP:
            return True
        # Among many columns a ball is blind, so a slab that is deep enough decides alone.
        slab = self._slab_valley() / (_SLAB_ERRORS * chances)
        return slab > _BEYOND_DOUBT or (slab > 1 and self._ball_valley() > _BALL_ERRORS * chances)

    def _middle(self, own: Integers, other: Integers) -> Floats:
        """The flow and the count across cuts through `own` that run parallel to the border."""
        counts, sizes = self.graph.counts[own], self.graph.sizes[own]
        leaving = counts[:, own].sum(axis=1) + _ABSORPTION * counts[:, other].sum(axis=1)
        # A unit's depth is the time that a random walk from it takes to reach the border.
        order = np.argsort(np.linalg.solve(np.diag(leaving + 1e-9) - counts[:, own], sizes))
        shares, units, middles = sizes[order].cumsum() / sizes.sum(), own[order], []
        for table in (self.graph.flows[units], counts[order]):
            inner, border = table[:, units], table[:, other].sum(axis=1)
            changes = np.triu(inner, 1).sum(axis=1) - np.tril(inner, -1).sum(axis=1) - border
            middles.append(np.interp(_MIDDLE, shares, border.sum() + changes.cumsum()).mean())
        return np.array(middles)

    def _slab_valley(self) -> float:
        """The deepest dip in the counts along Fisher's discriminant, in standard errors."""
        a, b = (self.graph.points[np.isin(self.graph.winners, side)] for side in self.sides)
        scatter = np.atleast_2d(np.cov(a.T) + np.cov(b.T))
        ridge = np.trace(scatter) * LEAST_POINTS / (len(a) + len(b)) * np.eye(len(scatter))
        axis = np.linalg.solve(scatter + ridge, b.mean(axis=0) - a.mean(axis=0))
        places = np.sort(np.concatenate([a @ axis, b @ axis]))
        middles = np.linspace(np.median(a @ axis), np.median(b @ axis), 33)
        reach = abs(middles[-1] - middles[0]) / np.array([[8], [4]])
        counts = places.searchsorted(middles + reach) - places.searchsorted(middles - reach)
        left, right = (np.maximum.accumulate(counts[:, ::way], axis=1)[:, ::way] for way in (1, -1))
        return math.sqrt(2) * (np.sqrt(np.minimum(left, right)) - np.sqrt(counts + 0.25)).max()

    def _ball_valley(self) -> float:
        """The same for the fullest Gaussian ball on the border, against those in either group."""
        first, both = self.sides[0], np.concatenate(self.sides)
        units, sizes = self.graph.units[both], self.graph.sizes[both]
        a, b = np.nonzero(self.flows >= self.flows.max() / 10)
        inside = cdist(units, units, "sqeuclidean")
        between = cdist((units[a] + units[len(first) + b]) / 2, units, "sqeuclidean")
        busiest = between[self.flows[a, b].argmax()]
        order, depths = np.argsort(busiest), []
        for held in self.smaller / 2 ** np.arange(4):
            square = np.interp(held, sizes[order].cumsum(), busiest[order]) + 1e-20
            peaks, saddles = (np.exp(-2 * table / square) @ sizes for table in (inside, between))
            peak = min(peaks[: len(first)].max(), peaks[len(first) :].max())
            depths.append(2 * (math.sqrt(peak) - math.sqrt(saddles.max())))
        return max(depths)
