"""Undirected graphs over units, as int64 compressed sparse rows."""

import numpy as np

from gamma_core.kernels.jit import kernel


@kernel
def join(
    first: np.ndarray, second: np.ndarray, n_units: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The graph that joins first[n] to second[n], without loops: indptr, indices and counts."""
    cursor = np.zeros(n_units + 1, np.int64)
    for n in range(len(first)):
        cursor[first[n] + 1] += 1
        cursor[second[n] + 1] += 1
    for unit in range(n_units):
        cursor[unit + 1] += cursor[unit]
    indices = np.zeros(2 * len(first), np.int64)
    for n in range(len(first)):
        for unit, other in ((first[n], second[n]), (second[n], first[n])):
            indices[cursor[unit]] = other
            cursor[unit] += 1

    # Merge repeats in place. `slot` is one past where each neighbour was last written.
    indptr, slot = np.zeros(n_units + 1, np.int64), np.zeros(n_units + 1, np.int64)
    counts = np.zeros(len(indices), np.int64)
    read = size = 0
    for unit in range(n_units):
        while read < cursor[unit]:
            other = indices[read]
            read += 1
            if other != unit:
                if slot[other] <= indptr[unit]:
                    indices[size] = other
                    size += 1
                    slot[other] = size
                counts[slot[other] - 1] += 1
        indptr[unit + 1] = size
    return indptr, indices[:size], counts[:size]


@kernel
def hop_distances(
    indptr: np.ndarray, indices: np.ndarray, pair_indptr: np.ndarray, pair_indices: np.ndarray
) -> np.ndarray:
    """The hops in the first graph between the ends of each edge of the second.

    Ends in different components get the number of units, which no path reaches. Each breadth-first
    search stops at its last target, so a well-ordered map costs time in proportion to its edges.
    """
    n_units = len(indptr) - 1
    found = np.zeros(len(pair_indices), np.int64)
    queue, hops = np.zeros(n_units, np.int64), np.zeros(n_units, np.int64)
    # Marks are the source's number plus one, so they need no clearing.
    seen, component = np.zeros(n_units, np.int64), np.zeros(n_units, np.int64)
    for source in range(n_units):
        mark = source + 1
        queue[0], hops[source], seen[source] = source, 0, mark
        head, tail = 0, 1
        for edge in range(pair_indptr[source], pair_indptr[source + 1]):
            target = pair_indices[edge]
            while head < tail and seen[target] != mark and component[target] == component[source]:
                unit = queue[head]
                head += 1
                for link in range(indptr[unit], indptr[unit + 1]):
                    other = indices[link]
                    if seen[other] != mark:
                        queue[tail], hops[other], seen[other] = other, hops[unit] + 1, mark
                        tail += 1
            found[edge] = hops[target] if seen[target] == mark else n_units
        if head == tail:  # The search saw a whole component: never look outside it again.
            for position in range(tail):
                component[queue[position]] = mark
    return found
