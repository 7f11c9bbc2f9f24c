"""Cutting the sequence of states into segments."""

import math
from functools import cache

import numpy as np

from gamma_core.arrays import Integers
from gamma_core.kernels.regimes.cuts import crossing_ratio, link_blocks, weakest_cut
from gamma_core.tasks.regimes.merging import merge_segments
from gamma_core.tasks.regimes.states import StateCoder, Winners

_THRESHOLD, _SURE = 0.78, 1.8  # the second is a multiple of the first
_MOST_WINDOWS = 150  # that count as evidence, or any long signal would show trifling changes
_SHORTEST = 2  # a segment's length in windows
_MOST_BLOCKS, _BLOCKS_PER_WINDOW = 96, 4
_MOST_SEGMENTS = 2000


class Segmenter:
    """Two steps are linked if they share a unit, unless they lie within `reach` of each other.

    Segments are stretches with few links between them.
    """

    def __init__(self, coder: StateCoder, winners: Winners) -> None:
        self.coder, self.winners, self.reach = coder, winners, coder.reach
        # A longer signal offers chance more places for a cut.
        self.threshold = _THRESHOLD * math.sqrt(math.log(2 + len(winners) / self.reach))
        self.visits = np.empty((coder.count_units(), _MOST_BLOCKS, 2), np.int32)
        self.best_cut = cache(self._best_cut)

    def regimes(self, n_regimes: int | None) -> Integers:
        """Each step's regime. Told their number, it accepts weaker cuts until it has enough."""
        if not np.ptp(self.winners, axis=0).any():
            return np.zeros(len(self.winners), np.int64)
        for leniency in np.linspace(1, 0, 6) if n_regimes else [1]:
            bounds = self._bounds(leniency * self.threshold)
            groups = merge_segments(self.coder, self.winners, bounds, n_regimes)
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
        ratio = crossing_ratio(links, block)
        # The cut's strength is its contrast, times what the lengths of its sides can show. The
        # power is above the ½ of independent windows, since short stretches hold few cycles.
        windows = min(before * (length - before) / length / self.reach, _MOST_WINDOWS)
        return start + before, 2 * (1 - ratio) / (1 + ratio) * windows ** (2 / 3)
