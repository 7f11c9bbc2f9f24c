"""Labelled shapes to cluster. A label of −1 marks background, which is not scored."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from sklearn import datasets

from gamma_core.datasets.clouds import gaussian_clouds

Labelled = tuple[np.ndarray, np.ndarray]


def stack(*parts: np.ndarray) -> Labelled:
    return np.vstack(parts), np.arange(len(parts)).repeat([len(part) for part in parts])


def blob(rng: Generator, rows: int, centre: list[float], spread: float = 1) -> np.ndarray:
    return rng.normal(centre, spread, (rows, len(centre)))


def shell(rng: Generator, rows: int, columns: int, radius: float, spread: float) -> np.ndarray:
    directions = rng.normal(size=(rows, columns))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return rng.normal(radius * directions, spread)


def spirals(rng: Generator, arms: int, rows: int, turns: float, spread: float) -> Labelled:
    angles = 2 * np.pi * turns * np.sqrt(rng.uniform(0.05, 1, (arms, rows)))
    places = angles * np.exp(1j * (angles + 2 * np.pi * np.arange(arms)[:, None] / arms))
    return stack(*rng.normal(np.stack([places.real, places.imag], axis=-1), spread))


def helices(rng: Generator) -> Labelled:
    heights = rng.uniform(0, 4 * np.pi, (2, 400))
    angles = heights + np.array([[0], [np.pi]])
    return stack(*rng.normal(np.stack([np.cos(angles), np.sin(angles), heights / 2], -1), 0.08))


def trefoil(rng: Generator) -> Labelled:
    t = rng.uniform(0, 2 * np.pi, 700)
    knot = np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)
    return stack(rng.normal(np.transpose(knot), 0.08))


def embedded(rng: Generator, shape: Labelled, columns: int, spread: float) -> Labelled:
    axes = np.linalg.qr(rng.normal(size=(columns, columns)))[0][: shape[0].shape[1]]
    return rng.normal(shape[0] @ axes, spread), shape[1]


def with_background(rng: Generator, shape: Labelled, rows: int) -> Labelled:
    x, labels = shape
    background = rng.uniform(x.min(axis=0), x.max(axis=0), (rows, x.shape[1]))
    return np.vstack([x, background]), np.pad(labels, (0, rows), constant_values=-1)


def rounded(shape: Labelled) -> Labelled:
    return shape[0].round(), shape[1]


def seed(rng: Generator) -> int:
    return int(rng.integers(2**31))


SHAPES: dict[str, Callable[[Generator], Labelled]] = {
    "Clouds, 8σ": lambda r: gaussian_clouds(separation=8, seed=seed(r)),
    "Clouds, 6σ": lambda r: gaussian_clouds(separation=6, seed=seed(r)),
    "One blob": lambda r: stack(blob(r, 800, [0, 0])),
    "S-shaped sheet": lambda r: stack(datasets.make_s_curve(900, random_state=seed(r))[0]),
    "Double helix": helices,
    "Three spirals": lambda r: spirals(r, 3, 500, 1.25, 0.1),
    # None of the shapes below was used in choosing the rule.
    "One trefoil knot": trefoil,
    "Four rings": lambda r: stack(*(shell(r, 200 * n, 2, n, 0.06) for n in (1, 2, 3, 4))),
    "One skewed blob": lambda r: stack(r.gamma(2, size=(700, 6))),
    "Uniform box": lambda r: stack(r.random((1200, 4))),
    "Three shells": lambda r: stack(*(shell(r, 300 * n, 3, n, 0.04) for n in (1, 2, 3))),
    "Two sparse spirals": lambda r: spirals(r, 2, 120, 1.5, 0.1),
    "Moons in 15 dimensions": lambda r: embedded(
        r, datasets.make_moons(700, random_state=seed(r)), 15, 0.04
    ),
    "Sizes 1,500 to 30": lambda r: stack(
        blob(r, 1500, [0, 0, 0]), blob(r, 150, [7, 7, 0]), blob(r, 30, [0, 7, 7])
    ),
    "Spreads 3 to 0.1": lambda r: stack(
        blob(r, 400, [0, 0], 3), blob(r, 200, [16, 4], 1), blob(r, 100, [12, -9], 0.1)
    ),
    "Blobs in 30 dimensions": lambda r: datasets.make_blobs(
        900, 30, centers=6, cluster_std=3, random_state=seed(r)
    ),
    "Five of 12 rows each": lambda r: gaussian_clouds(5, 12, 12, seed(r)),
    "Rounded to integers": lambda r: rounded(gaussian_clouds(5, 300, 9, seed(r))),
    "20% background": lambda r: with_background(r, gaussian_clouds(4, 250, 10, seed(r)), 250),
    "Overlapping, 4σ": lambda r: gaussian_clouds(2, 600, 4, seed(r)),
}
