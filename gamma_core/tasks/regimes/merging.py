"""Grouping segments into regimes."""

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.grouping import Groups, group_nodes
from gamma_core.tasks.regimes.states import StateCoder, Winners, count_hits

MOST_REGIMES = 50
_SAME_REGIME = 0.33  # a share of the signal's mean change from one segment to the next
_CUT = 0.1  # added to the difference of groups that meet: finer nets saw a change there
_FAINT = 0.02  # a mean change so small that the signal may have only one regime
_SPELL = 0.7  # links between two groups, over those within the looser one
_TINY = 1e-12


def merge_segments(
    coder: StateCoder, winners: Winners, bounds: Integers, n_regimes: int | None
) -> Integers:
    """Each segment's regime. Segments share one if they differ far less than neighbours do.

    No two stays in a regime are quite alike, so it is not asked whether they can be told apart.
    """
    lengths = np.diff(bounds)
    if len(lengths) == 1:
        return np.zeros(1, np.int64)
    edges = np.sort(np.append(bounds, bounds[:-1] + lengths // 2))
    halves = np.arange(2 * len(lengths)).repeat(np.diff(edges))
    hits = count_hits(winners, halves, coder.count_units())
    links = _link_segments(coder.blur(hits))
    own = links.diagonal()
    change = np.maximum(1 - links.diagonal(1) / np.sqrt(own[:-1] * own[1:]), 0).mean()
    if not n_regimes and change < _FAINT and _only_spells(_link_segments(hits), lengths):
        return np.zeros(len(lengths), np.int64)

    def likeness(groups: Groups, group: int) -> Floats:
        within = groups.links.diagonal() + _TINY
        difference = 1 - groups.links[group] / np.sqrt(within[group] * within)
        beside = np.convolve(groups.of_node == group, [1, 0, 1])[1:-1] > 0
        difference[np.unique(groups.of_node[beside])] += _CUT
        return _SAME_REGIME * change - difference

    return group_nodes(links, lengths, likeness, n_regimes or 1, n_regimes or MOST_REGIMES)


def _only_spells(links: Floats, lengths: Integers) -> bool:
    """Whether the segments are mere spells in which a signal keeps to some of its usual states.

    Chaos has those, and then offers no real change to measure them against.
    """

    def likeness(groups: Groups, group: int) -> Floats:
        within = groups.links.diagonal() / groups.sizes**2 + _TINY
        across = groups.links[group] / (groups.sizes[group] * groups.sizes)
        return across / np.minimum(within[group], within) - _SPELL

    return not group_nodes(links, lengths, likeness).any()


def _link_segments(hits: Floats) -> Floats:
    """(segment, segment), from the hits of their halves. A pair weighs one over its unit's hits.

    A segment's link with itself is that between its halves, so that neither chance nor its own
    drift sets it apart from others.
    """
    early, late = hits[::2], hits[1::2]
    weights = 1 / (hits.sum(axis=0) + _TINY)
    whole = (early + late) * np.sqrt(weights)
    links = whole @ whole.T
    np.fill_diagonal(links, 4 * np.einsum("su,su,u->s", early, late, weights) + _TINY)
    return links
