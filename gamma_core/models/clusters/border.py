"""Whether the border between two groups of units parts two clusters, or only one."""

import math

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.models.clusters.graph import LEAST_POINTS, UnitGraph

# A drop in the flow must exceed this many standard errors, times the logarithm of the points.
_THRESHOLD, _SMALL_SAMPLE = 0.14, 500  # the second is added to the points
# Flow ratios: a gap parts clusters of any size, and a near gap needs only a share of the errors.
_GAP, _NEAR_GAP, _NEAR_GAP_SHARE = 0.005, 0.05, 0.75
_MIDDLE = np.linspace(0.2, 0.6, 9)  # shares of a group's points, counted from the border
_ABSORPTION = 10  # the border's links against others, so that a walk seldom passes it by


def border_likeness(graph: UnitGraph, first: Integers, second: Integers) -> float:
    """The flow between two groups of units, over that through the middle of the thinner one.

    It is 0 if it drops by more than chance, as it does at a valley, a neck or a gap.
    """
    flow, count = np.minimum(_middle(graph, first, second), _middle(graph, second, first))
    ratio = graph.flows[first][:, second].sum() / max(flow, 1e-100)
    errors = (1 - math.sqrt(ratio)) * math.sqrt(max(count, 0))
    needed = _THRESHOLD * math.log(len(graph.winners) + _SMALL_SAMPLE)
    apart = ratio < _GAP or errors > needed * (_NEAR_GAP_SHARE if ratio < _NEAR_GAP else 1)
    large = min(graph.sizes[first].sum(), graph.sizes[second].sum()) >= LEAST_POINTS
    return 0.0 if apart and large else ratio


def _middle(graph: UnitGraph, own: Integers, other: Integers) -> Floats:
    """The flow and the count across cuts through `own` that run parallel to the border."""
    counts, sizes = graph.counts[own], graph.sizes[own]
    leaving = counts[:, own].sum(axis=1) + _ABSORPTION * counts[:, other].sum(axis=1)
    # A unit's depth is the time that a random walk from it takes to reach the border.
    order = np.argsort(np.linalg.solve(np.diag(leaving + 1e-9) - counts[:, own], sizes))
    shares, units, middles = sizes[order].cumsum() / sizes.sum(), own[order], []
    for table in (graph.flows[units], counts[order]):
        inner, border = table[:, units], table[:, other].sum(axis=1)
        changes = np.triu(inner, 1).sum(axis=1) - np.tril(inner, -1).sum(axis=1) - border
        middles.append(np.interp(_MIDDLE, shares, border.sum() + changes.cumsum()).mean())
    return np.array(middles)
