"""Grouping the nodes of a weighted graph, for regimes in time and for clusters in space."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gamma_core.inputs import Floats, Integers

# From the links and the sizes of all groups: how close one group is to each.
Closeness = Callable[[Floats, Floats, int], Floats]


class Merge(NamedTuple):
    """Two groups, each named by its first node, and the grouping just before they merge."""

    first: int
    second: int
    closeness: float
    groups: Integers


def agglomerate(links: Floats, sizes: Floats, closeness: Closeness) -> Iterator[Merge]:
    """Merge the two closest groups, again and again, until one is left.

    A group's links and size are the sums of its nodes'.
    """
    links, sizes, groups = links.copy(), sizes.astype(float), np.arange(len(links))
    table = np.array([closeness(links, sizes, node) for node in range(len(links))])
    np.fill_diagonal(table, -np.inf)
    nearest, nodes = table.argmax(axis=1), groups
    for _ in range(len(links) - 1):
        node = int(table[nodes, nearest].argmax())
        first, second = sorted((node, int(nearest[node])))
        yield Merge(first, second, table[first, second], groups)
        groups = np.where(groups == second, first, groups)
        links[first] += links[second]
        links[:, first] += links[:, second]
        sizes[first] += sizes[second]
        others = (groups == nodes) & (nodes != first)
        table[first] = table[:, first] = np.where(others, closeness(links, sizes, first), -np.inf)
        table[second] = table[:, second] = -np.inf
        # Any pair with the new group is found from its own row.
        stale = np.isin(nearest, (first, second)) & others | (nodes == first)
        nearest[stale] = table[stale].argmax(axis=1)


def by_appearance(labels: Integers) -> Integers:
    """The same groups, numbered from 0 in the order in which they first appear."""
    _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]
