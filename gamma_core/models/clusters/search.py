"""Grouping a graph's units into clusters, told their number or not."""

import math

import numpy as np
from scipy.linalg import eigh, eigvalsh
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from gamma_core.arrays import Floats, Integers
from gamma_core.grouping import Groups, by_appearance, group_nodes
from gamma_core.models.clusters.border import border_likeness
from gamma_core.models.clusters.graph import LEAST_POINTS, UnitGraph, link_units, sample_points
from gamma_core.models.clusters.valleys import split_at_valleys

_VOTES = 3
# An eigengap: the ratio of two rates, their contrast times the count, and the faster rate.
_LEAST_RATIO, _LEAST_GAP, _LEAST_RATE = 2.5, 3.3, 0.02
_TELEPORT = 1e-4  # of each unit's flow, spread over all, so that the graph is in one piece


# On matrices this small, BLAS's threads only take the cores from scikit-learn's.
@threadpool_limits.wrap(limits=1, user_api="blas")
def find_clusters(points: Floats, n_clusters: int | None, rng: np.random.Generator) -> Integers:
    """The cluster of each of `sample_points`, numbered from the largest."""
    if len(points) < (3 if n_clusters else 2 * LEAST_POINTS) or not np.ptp(points, axis=0).any():
        return np.zeros(len(points), np.int64)
    graph = link_units(points, rng)
    if not n_clusters:
        groups = split_at_valleys(graph, _distinct_groups(graph, rng))
        n_clusters = _count_by_eigengap(graph, groups.max() + 2)
    if n_clusters:
        groups = spectral_groups(graph, n_clusters, rng)
    labels = _smoothed(graph, groups[graph.winners])
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def cluster_units(
    points: Floats, winners: Integers, n_clusters: int | None, rng: np.random.Generator
) -> Integers:
    """Each point's cluster, where all the points of one winner go with their majority."""
    rows, sample = sample_points(points, rng)
    labels = find_clusters(sample, n_clusters, rng)
    # Each winner's first point votes too, for the sake of those that the sample has missed.
    units, firsts = np.unique(winners, return_index=True)
    nearest = NearestNeighbors(n_neighbors=1).fit(sample).kneighbors(points[firsts])[1][:, 0]
    votes = np.zeros((units[-1] + 1, labels.max() + 1))
    votes[units, labels[nearest]] = 0.5
    np.add.at(votes, (winners[rows], labels), 1)
    return np.unique(votes.argmax(axis=1)[winners], return_inverse=True)[1]


def spectral_groups(graph: UnitGraph, count: int, rng: np.random.Generator) -> Integers:
    """Each unit's group, by k-means on the graph's leading eigenvectors (Ng, Jordan and Weiss)."""
    totals, count = graph.flows.sum(axis=1), min(count, len(graph.flows))
    flows = graph.flows + _TELEPORT * np.outer(totals, totals / totals.sum())
    leading = len(flows) - count, len(flows) - 1
    places = eigh(flows / np.sqrt(np.outer(totals, totals)), subset_by_index=leading)[1]
    places /= np.linalg.norm(places, axis=1, keepdims=True)
    means = KMeans(count, n_init=3, random_state=int(rng.integers(2**31)))
    return by_appearance(means.fit_predict(places, sample_weight=graph.sizes))


def _distinct_groups(graph: UnitGraph, rng: np.random.Generator) -> Integers:
    """Cut the graph into too many pieces, then join those that no border keeps apart."""
    pieces = spectral_groups(graph, math.isqrt(len(graph.winners)), rng)
    pieces = connected_components((graph.flows > 0) & (pieces[:, None] == pieces))[1]
    members = np.eye(pieces.max() + 1)[pieces]

    def likeness(groups: Groups, group: int) -> Floats:
        alike, of_unit = np.zeros(len(groups.sizes)), groups.of_node[pieces]
        own = np.flatnonzero(of_unit == group)
        for other in set(np.flatnonzero(groups.links[group])) - {group}:
            alike[other] = border_likeness(graph, own, np.flatnonzero(of_unit == other))
        return alike

    return group_nodes(members.T @ graph.flows @ members, graph.sizes @ members, likeness)[pieces]


def _count_by_eigengap(graph: UnitGraph, fewest: int) -> int | None:
    """The number of compact clusters, if the spectrum clearly shows `fewest` or more.

    This pools the evidence of borders that are too faint one by one. A random walk evens out
    slowly between clusters and quickly within them, though never quickly along a curve.
    """
    totals = graph.flows.sum(axis=1)
    rates = 1 - eigvalsh(graph.flows / np.sqrt(np.outer(totals, totals)))[::-1]
    counts = np.arange(fewest, min(len(graph.winners) // (2 * LEAST_POINTS) + 1, len(rates)))
    slow, fast = rates[counts - 1], np.maximum(rates[counts], 1e-12)
    gaps = 2 * counts * (fast - slow) / (fast + abs(slow))  # without clusters, about 2 at most
    gaps *= (fast > _LEAST_RATIO * slow) & (fast > _LEAST_RATE)
    return int(counts[gaps.argmax()]) if gaps.max(initial=0) > _LEAST_GAP else None


def _smoothed(graph: UnitGraph, labels: Integers) -> Integers:
    """Let each point side with its neighbours, since a unit can lie across a border."""
    count = labels.max() + 1
    for _ in range(_VOTES):
        voted = (graph.links @ np.eye(count)[labels]).argmax(axis=1)
        if len(np.unique(voted)) < count:
            break
        labels = voted
    return labels
