"""The baseline for training speed: the gamma paper as straightforward float64 numba loops."""

import math
from collections.abc import Callable

import numba
import numpy as np
from scipy.spatial.distance import cdist

from gamma_core.arrays import Floats


@numba.njit
def _anneal(first: float, last: float, progress: float) -> float:
    return first * (last / first) ** progress


@numba.njit
def _train_stage(
    is_gas: bool,
    x: Floats,
    units: Floats,
    hops: Floats,
    alpha: Floats,
    beta: float,
    epochs: int,
    first_rate: float,
) -> None:
    count, taps, channels = units.shape
    mean = x.sum(axis=0) / len(x)
    target, d, h = np.zeros((taps, channels)), np.zeros(count), np.zeros(count)
    winner = 0
    for step in range(epochs * len(x)):
        n, progress = step % len(x), step / (epochs * len(x))
        for c in range(channels):
            target[0, c] = x[n, c]
            for k in range(1, taps):
                remembered = beta * units[winner, k, c] + (1 - beta) * units[winner, k - 1, c]
                target[k, c] = remembered if n else mean[c]
        for unit in range(count):
            squares = 0.0
            for k in range(taps):
                for c in range(channels):
                    squares += alpha[k] * (target[k, c] - units[unit, k, c]) ** 2
            d[unit] = squares
        width = _anneal(count / 10, 0.01, progress)
        if is_gas:
            by_distance = np.argsort(d)
            winner = by_distance[0]
            for rank, unit in enumerate(by_distance):
                h[unit] = math.exp(-rank / width)
        else:
            winner = np.argmin(d)
            for unit in range(count):
                h[unit] = math.exp(-hops[winner, unit] / width)
        weight_rate, context_rate = (
            _anneal(first_rate, 1e-3, progress),
            _anneal(0.3, 1e-3, progress),
        )
        for unit in range(count):
            for k in range(taps):
                pull = h[unit] * (weight_rate if k == 0 else context_rate)
                for c in range(channels):
                    units[unit, k, c] += pull * (target[k, c] - units[unit, k, c])


def prepare(kind: str, x: Floats, init: Floats, beta: float, epochs: int) -> Callable[[], Floats]:
    """A call that trains a square "som" or an "ng", with its set-up kept out of the timing."""
    side, taps = math.isqrt(len(init)), init.shape[1]
    places = np.indices((side, side)).reshape(2, -1).T
    hops = cdist(places, places, "cityblock") if kind == "som" else np.zeros((1, 1))
    even = np.r_[taps - 1 or 1, np.ones(taps - 1)]
    falling = np.arange(taps, 0.0, -1)

    def train() -> Floats:
        units = init.copy()
        for alpha, rate in ((even, 0.3), (falling, 1e-3)):
            _train_stage(kind == "ng", x, units, hops, alpha / alpha.sum(), beta, epochs, rate)
        return units

    return train
