"""The blocked sums, at sizes on both sides of each block's edge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gamma_core import metrics
from gamma_core.kernels.linear import lagged_products, product
from gamma_core.kernels.measure.moments import Encoded, unit_moments

SEEDS = range(12)


def sequences(rng):
    starts = np.cumsum([0, *rng.integers(1, 90, rng.integers(1, 4))])
    return rng.normal(size=(starts[-1], rng.integers(1, 4))), starts


def same_sequence(starts, a, b):
    return np.searchsorted(starts, a, "right") == np.searchsorted(starts, b, "right")


@pytest.mark.parametrize("shape", [(0, 3, 2), (1, 1, 1), (5, 7, 16), (64, 2, 17), (131, 33, 40)])
def test_product(shape):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    assert_allclose(product(left, right), left @ right, atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_lagged_products(seed):
    rng = np.random.default_rng(seed)
    x, starts = sequences(rng)
    taps, rows = rng.normal(size=(len(x), rng.integers(1, 20))), np.arange(0, len(x), 1 + seed % 2)
    offsets = range(first := rng.integers(-30, 3), first + rng.integers(1, 31))
    expected = 0
    for n in rows:
        targets = [x[n + o] if same_sequence(starts, n, n + o) else 0 * x[n] for o in offsets]
        expected += np.outer(taps[n], np.concatenate([taps[n], *targets]))
    found = lagged_products(taps, x, starts, rows, offsets.start, len(offsets))
    assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("seed", SEEDS)
def test_unit_moments(seed):
    rng = np.random.default_rng(seed)
    (x, starts), stride, skip = sequences(rng), rng.integers(1, 5), rng.integers(0, 4)
    baseline, winners = rng.normal(size=x.shape), rng.integers(0, 5, len(x))
    offsets = range(stride * rng.integers(-20, 1), stride * rng.integers(1, 20), stride)
    found = unit_moments(Encoded(x, baseline, winners, starts), offsets, 6, skip)
    for unit, place in np.ndindex(6, len(offsets)):
        targets = [
            x[n + offsets[place]] - baseline[n]
            for n in np.flatnonzero(winners == unit)
            if same_sequence(starts, n, n + offsets[place]) and same_sequence(starts, n, n - skip)
        ]
        assert found.counts[unit, place] == len(targets)
        if targets:
            assert_allclose(found.means()[unit, place], np.mean(targets, axis=0), atol=1e-12)
            assert_allclose(found.spreads()[unit, place], np.std(targets, axis=0), atol=1e-12)


@pytest.mark.parametrize(("rows", "n_units", "width"), [(1, 1, 1), (33, 9, 2), (70, 60, 0.5)])
def test_ranked_distance(rows, n_units, width):
    rng = np.random.default_rng(0)
    x, units = rng.normal(size=(rows, 3)), rng.normal(size=(n_units, 3))
    ranked = np.sort(np.square(x[:, None] - units).sum(axis=-1))
    pulls = np.exp(-np.arange(n_units) / width)
    expected = (ranked @ pulls).mean() / (2 * pulls.sum())
    assert metrics.neural_gas_cost(x, units, width) == pytest.approx(expected)
