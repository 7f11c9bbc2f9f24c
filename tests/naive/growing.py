"""One pass of a growing net, and the geometry of a drawing, written the slow and obvious way."""

import numpy as np


def one_pass(units, ages, x, starts, beta, rates, max_age):
    """Train (unit, tap, channel) in order on centred `x`. `ages` maps {i, j} to the edge's age.

    With a `max_age` of 0 the edges stay as they are.
    """
    units, ages = np.array(units, float), dict(ages)
    alpha = np.arange(units.shape[1], 0, -1.0)
    previous = None
    for n, sample in enumerate(x):
        if n in starts:
            previous = np.zeros(units.shape[1:])
        query = np.vstack([sample, beta * previous[1:] + (1 - beta) * previous[:-1]])
        distances = [alpha @ ((query - unit) ** 2).sum(axis=1) for unit in units]
        winner, second = np.argsort(distances, kind="stable")[:2].tolist()
        if max_age:
            ages = {edge: age + (winner in edge) for edge, age in ages.items()}
            ages[frozenset((winner, second))] = 0
            ages = {edge: age for edge, age in ages.items() if age <= max_age}
        for unit in range(len(units)):
            if unit == winner:
                units[unit] += rates[0] * (query - units[unit])
            elif frozenset((winner, unit)) in ages:
                units[unit] += rates[1] * (query - units[unit])
        previous = units[winner].copy()
    return units, ages


def crossings(places, edges):
    """The pairs of edges that cross or touch without sharing a unit."""

    def turn(p, q, r):
        u, v = q - p, r - p
        return np.sign(u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0])

    start, end = places[edges.T]
    low, high = np.minimum(start, end), np.maximum(start, end)
    found = 0
    for n, (i, j) in enumerate(edges):
        near = np.flatnonzero(((low[:n] <= high[n]) & (low[n] <= high[:n])).all(axis=1))
        near = near[((edges[near] != i) & (edges[near] != j)).all(axis=1)]
        a, b, c, d = start[n], end[n], start[near], end[near]
        found += np.sum((turn(a, b, c) * turn(a, b, d) <= 0) & (turn(c, d, a) * turn(c, d, b) <= 0))
    return found
