"""Cutting the sequence of states into segments, and grouping the segments into regimes."""

import math
from functools import cache
from typing import TypeVar

import numpy as np

from gamma_core.grouping import Groups, group_nodes
from gamma_core.inputs import Floats, Integers
from gamma_core.kernels.regimes.cuts import crossing_ratio, link_blocks, weakest_cut
from gamma_core.tasks.regimes.states import Winners

Number = TypeVar("Number", float, Floats)

_THRESHOLD, _SURE = 0.78, 1.8  # the second is a multiple of the first
_MOST_WINDOWS = 150  # that count as evidence, or any long signal would show trifling changes
_SHORTEST = 2  # a segment's length in windows
_MOST_BLOCKS, _BLOCKS_PER_WINDOW = 96, 4
_SAME_REGIME = 0.7  # a ratio of links that joins segments which lie apart, however long
_MOST_SEGMENTS, MOST_REGIMES = 2000, 50


class Segmenter:
    """Two steps are linked if they share a unit, unless they lie within `reach` of each other.

    Segments are stretches with few links between them, and regimes are groups of linked segments.
    """

    def __init__(self, winners: Winners, n_units: int, reach: int) -> None:
        self.winners, self.n_units, self.reach = winners, n_units, reach
        # A longer signal offers chance more places for a cut.
        self.threshold = _THRESHOLD * math.sqrt(math.log(2 + len(winners) / reach))
        self.visits = np.empty((n_units, _MOST_BLOCKS, 2), np.int32)
        self.best_cut = cache(self._best_cut)

    def regimes(self, n_regimes: int | None) -> Integers:
        """Each step's regime. Told their number, it accepts weaker cuts until it has enough."""
        if not np.ptp(self.winners, axis=0).any():
            return np.zeros(len(self.winners), np.int64)
        for leniency in np.linspace(1, 0, 6) if n_regimes else [1]:
            bounds = self._bounds(leniency * self.threshold)
            groups = self._groups(bounds, n_regimes)
            if groups.max() + 1 >= (n_regimes or 1):
                break
        return groups.repeat(np.diff(bounds))

    def _bounds(self, threshold: float) -> Integers:
        """From evenly spread cuts, move each to its best place and drop the weakest, in rounds."""
        count = len(self.winners) // ((_SHORTEST + 1) * self.reach)
        bounds = np.linspace(0, len(self.winners), max(count, 1) + 1).astype(int).tolist()
        # A sure cut stays. Judged again beside a lost one, it would fall, and so would the next.
        sure: dict[int, float] = {}
        while True:
            strengths = np.full(len(bounds), np.inf)
            for at in [*range(1, len(bounds) - 1)] * 2:
                if bounds[at] in sure:
                    strengths[at] = sure[bounds[at]]
                    continue
                bounds[at], strengths[at] = self.best_cut(bounds[at - 1], bounds[at + 1])
                if strengths[at] > _SURE * self.threshold:
                    sure[bounds[at]] = strengths[at]
            # Never two neighbours at once: either may be strong once the other has gone.
            weak = (strengths <= threshold).sum()
            drop = np.zeros(len(bounds), bool)
            for at in np.argsort(strengths)[: max(-(-weak // 2), len(bounds) - _MOST_SEGMENTS)]:
                drop[at] = not (drop[at - 1] or drop[at + 1])
            if not drop.any():
                return np.array(bounds)
            bounds = np.compress(~drop, bounds).tolist()

    def _best_cut(self, start: int, stop: int) -> tuple[int, float]:
        length = stop - start
        blocks = min(length * _BLOCKS_PER_WINDOW // self.reach, _MOST_BLOCKS)
        gap = max(round(self.reach * blocks / length), 1)
        links = np.zeros((blocks, blocks))
        link_blocks(self.winners[start:stop], gap, self.visits, links)
        block = weakest_cut(links, gap, _SHORTEST * gap)
        before = -(-block * length // blocks)
        return start + before, self._strength(crossing_ratio(links, block), before, length - before)

    def _strength(self, ratio: Number, first: float, second: Number) -> Number:
        """How surely two stretches differ: their contrast, times what their lengths can show.

        The power is above the ½ of independent windows, since short stretches hold few cycles.
        """
        windows = np.minimum(first * second / (first + second) / self.reach, _MOST_WINDOWS)
        return 2 * (1 - ratio) / (1 + ratio) * windows ** (2 / 3)

    def _groups(self, bounds: Integers, wanted: int | None) -> Integers:
        def likeness(groups: Groups, group: int) -> Floats:
            """How densely two groups link with each other, against the looser with itself.

            So a spell in which a signal keeps to some of its usual states is no new regime.
            """
            links, sizes, of_segment = groups
            within = links.diagonal() / sizes**2 + 1e-12
            ratios = links[group] / (sizes[group] * sizes) / np.minimum(within[group], within)
            beside = np.zeros(len(sizes), bool)
            beside[of_segment[np.convolve(of_segment == group, [1, 0, 1])[1:-1] > 0]] = True
            differ = self._strength(ratios, sizes[group], sizes) > self.threshold
            return ratios - (differ & (beside | (ratios < _SAME_REGIME)))  # then below 0

        fewest, most = wanted or 1, wanted or MOST_REGIMES
        return group_nodes(self._links(bounds), np.diff(bounds), likeness, fewest, most)

    def _links(self, bounds: Integers) -> Floats:
        """The links between all segments. Within one, its far pairs stand in for its near ones."""
        winners, lengths = self.winners, np.diff(bounds)
        counts = count_hits(winners, np.arange(len(lengths)).repeat(lengths), self.n_units)
        weights = 1 / np.maximum(counts.sum(axis=0), 1)
        links = (counts * weights) @ counts.T
        weight = weights[winners]
        near = weight.sum(axis=1)
        for lag in range(1, self.reach + 1):
            near[lag:] += 2 * np.einsum("sn,sn->s", weight[lag:], winners[lag:] == winners[:-lag])
        far = np.maximum(links.diagonal() - np.add.reduceat(near, bounds[:-1]), 0)
        np.fill_diagonal(links, far * (lengths / np.maximum(lengths - self.reach, 1)) ** 2)
        return links


def count_hits(winners: Winners, groups: Integers, n_units: int) -> Floats:
    """(group, unit): how many of each group's steps a unit won."""
    places = (groups[:, None] * n_units + winners).ravel()
    hits = np.bincount(places, minlength=(groups.max() + 1) * n_units)
    return hits.reshape(-1, n_units).astype(float)
