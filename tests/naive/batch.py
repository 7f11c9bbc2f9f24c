"""Grids and batch steps, as their definitions say."""

import itertools

import numpy as np


def gaps(rows, columns, hexagonal, toroidal):
    """The Euclidean distance between each two units: on a torus, to the nearest copy."""
    height = np.sqrt(3) / 2 if hexagonal else 1
    places = np.array(
        [(c + hexagonal * (r % 2) / 2, r * height) for r in range(rows) for c in range(columns)]
    )
    copies = itertools.product(*[(-1, 0, 1) if toroidal else (0,)] * 2)
    shifted = [places + np.array([i * columns, j * rows * height]) for i, j in copies]
    return np.min([np.linalg.norm(places[:, None] - other, axis=2) for other in shifted], axis=0)


def steps(*grid):
    """The fewest steps between each two units, from neighbour to neighbour."""
    distance = gaps(*grid)
    hops = np.where(distance < 1.001, distance.round(), np.inf)
    for via in range(len(hops)):
        hops = np.minimum(hops, hops[:, via, None] + hops[via])
    return hops


def squared_distances(x, units):
    return np.square(x[:, None] - units).sum(axis=2)


def map_step(x, units, sigma, *grid):
    h = np.exp(-(gaps(*grid) ** 2) / (2 * sigma**2))[squared_distances(x, units).argmin(axis=1)]
    return h.T @ x / h.sum(axis=0)[:, None]


def gas_cost(x, units, width):
    d = squared_distances(x, units)
    h = np.exp(-d.argsort(axis=1).argsort(axis=1) / width)
    return np.mean((h * d).sum(axis=1) / (2 * h.sum(axis=1)))
