"""Splitting groups of units at the valleys between their peaks of density."""

import math

import numpy as np
from sklearn.neighbors import NearestNeighbors

from gamma_core.arrays import Floats, Integers
from gamma_core.grouping import by_appearance
from gamma_core.models.clusters.graph import UnitGraph

_MOST_AT_PASS = 32  # so that, however many the points, a gentle dip is no valley
_FURTHER_ERRORS = 2.5  # standard errors that a valley needs, in a group that has a deeper one


def split_at_valleys(graph: UnitGraph, groups: Integers) -> Integers:
    """Each unit's group, once those with a deep valley are split at all their valleys.

    A ball that holds some points at a pass must hold clearly more at the peaks on both sides.
    Counts in equal balls are Poisson in any dimension, and two roots of them differ by about √½.
    """
    at_pass = min(math.ceil(math.sqrt(len(graph.points)) / 2), _MOST_AT_PASS)
    # The first valley must beat the range that chance gives among so many balls.
    first_errors = 2 * math.sqrt(math.log(len(graph.points) / at_pass))
    strict, liberal = (
        math.ceil((math.sqrt(at_pass) + errors * math.sqrt(0.5)) ** 2)
        for errors in (first_errors, _FURTHER_ERRORS)
    )
    if len(graph.points) < 2 * strict:
        return groups
    radii = NearestNeighbors(n_neighbors=strict).fit(graph.points).kneighbors(graph.units)[0]
    peaks = np.empty_like(groups)
    for group in range(groups.max() + 1):
        own = np.flatnonzero(groups == group)
        part = graph.flows[np.ix_(own, own)], graph.sizes[own], radii[own], at_pass
        is_split = np.ptp(_climb(*part, strict)) > 0
        peaks[own] = own[_climb(*part, liberal) if is_split else 0]
    return by_appearance(peaks)


def _climb(flows: Floats, sizes: Floats, radii: Floats, at_pass: int, at_peak: int) -> Integers:
    """Each unit's peak. Units join from the densest down, and a low peak joins a higher one.

    This is ToMATo (Chazal, Guibas, Oudot and Skraba). `radii` is (unit, neighbour).
    """
    sparseness, peaks = radii[:, at_pass - 1], np.full(len(flows), -1)
    for unit in np.argsort(sparseness, kind="stable"):
        denser = np.flatnonzero((flows[unit] > 0) & (peaks >= 0))
        pulls = np.bincount(peaks[denser], flows[unit, denser])
        peaks[unit] = pulls.argmax() if len(denser) else unit
        for other in np.flatnonzero(pulls):
            high, low = sorted((peaks[unit], other), key=lambda peak: sparseness[peak])
            # Without the size, a speck of noise could borrow its count from a cluster nearby.
            if radii[low, at_peak - 1] > sparseness[unit] or sizes[peaks == low].sum() < at_peak:
                peaks[peaks == low] = high
    return peaks
