"""Shapes that are one cluster, which public suites lack. Each draws points and their labels."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from sklearn.datasets import make_s_curve

Labelled = tuple[np.ndarray, np.ndarray]


def stack(*parts: np.ndarray) -> Labelled:
    return np.vstack(parts), np.arange(len(parts)).repeat([len(part) for part in parts])


def blob(rng: Generator, rows: int, centre: list[float], spread: float = 1) -> np.ndarray:
    return rng.normal(centre, spread, (rows, len(centre)))


def sheet(rng: Generator) -> Labelled:
    return stack(make_s_curve(900, random_state=int(rng.integers(2**31)))[0])


def trefoil(rng: Generator) -> Labelled:
    t = rng.uniform(0, 2 * np.pi, 700)
    knot = np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)
    return stack(rng.normal(np.transpose(knot), 0.08))


SHAPES: dict[str, Callable[[Generator], Labelled]] = {
    "One blob": lambda rng: stack(blob(rng, 800, [0, 0])),
    "One skewed blob": lambda rng: stack(rng.gamma(2, size=(700, 6))),
    "Uniform box": lambda rng: stack(rng.random((1200, 4))),
    "S-shaped sheet": sheet,
    "One trefoil knot": trefoil,
}
