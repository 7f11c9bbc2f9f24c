import tracemalloc

import numpy as np
import pytest

from gamma_core import datasets, metrics
from gamma_core.errors import InputError
from gamma_core.metrics import recurrence_plot
from tests.naive import recurrence as naive

KINDS = {
    "noise": lambda rng, shape: rng.normal(size=shape),
    "walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0),
    "lattice": lambda rng, shape: rng.integers(4, size=shape) * 0.1,
    "quantised": lambda rng, shape: rng.normal(size=shape)[
        rng.integers(min(shape[0], 60), size=shape[0])
    ],
    "near ties": lambda rng, shape: rng.integers(3, size=shape) + 1e-9 * rng.normal(size=shape),
    "offset": lambda rng, shape: 1e9 + rng.normal(size=shape),
    "outlier": lambda rng, shape: (
        rng.normal(size=shape) + 1e7 * (np.arange(shape[0]) == 0)[:, None]
    ),
    "constant": lambda rng, shape: np.zeros(shape),
}


def assert_as_naive(states, rate=0.02, theiler=1, lengths=None, threshold=None):
    options = {"theiler": theiler, "lengths": lengths or [len(states)], "threshold": threshold}
    expected, matrix, pairs = naive.plot(states, rate, **options)
    found = metrics.recurrence(states, rate, **options)
    assert (found.threshold, found.rate) == (expected, matrix.sum() / pairs)
    np.testing.assert_array_equal(metrics.recurrence_matrix(states, rate, **options), matrix)
    histograms = found.diagonal_lines, found.vertical_lines
    for histogram, lines in zip(histograms, naive.lines(matrix, options["lengths"]), strict=True):
        assert {length: n for length, n in enumerate(histogram) if n} == lines


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("small_bands", [False, True])
def test_agrees_exactly_with_the_whole_matrix(kind, small_bands, monkeypatch):
    if small_bands:  # As a long series is handled: many bands, few of them kept.
        monkeypatch.setattr(recurrence_plot, "_BAND_PAIRS", 1)
        monkeypatch.setattr(recurrence_plot, "_KEPT_BYTES", 3000)
    rng = np.random.default_rng(list(KINDS).index(kind))
    for size in (3, 17, 63, 64, 65, 127, 128, 200, 333):
        for theiler in (0, 1, int(rng.integers(2, size))):
            cuts = np.unique(rng.integers(1, size, rng.choice([0, 0, 1, 5])))
            lengths = np.diff([0, *cuts, size]).tolist()
            states = KINDS[kind](rng, (size, rng.integers(1, 8)))
            assert_as_naive(states, rng.choice([1e-4, 0.02, 0.02, 0.3, 1]), theiler, lengths)


def test_agrees_on_a_long_trajectory():
    assert_as_naive(metrics.delay_embedding(datasets.mackey_glass(2300), 4, 3))


@pytest.mark.parametrize("threshold", [0, 0.1, np.nextafter(0.1, 0), 0.2, np.inf])
def test_a_given_threshold_includes_ties(threshold):
    assert_as_naive(KINDS["lattice"](np.random.default_rng(0), (150, 2)), threshold=threshold)


@pytest.mark.parametrize("misleading", [0.001, 50.0])
def test_a_misleading_sample_changes_nothing(misleading, monkeypatch):
    sample = np.full(500, misleading)
    monkeypatch.setattr(recurrence_plot.RecurrencePlot, "_sample", lambda self: sample)
    assert_as_naive(np.random.default_rng(0).normal(size=(150, 3)), rate=0.3)


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_scale_changes_only_the_threshold(scale):
    states = np.random.default_rng(0).normal(size=(200, 3))
    plain, scaled = metrics.recurrence(states), metrics.recurrence(states * scale)
    assert (scaled.threshold, scaled.rate) == (plain.threshold * scale, plain.rate)


def test_an_unreachable_rate_gives_the_rate_reached():
    found = metrics.recurrence([0, 1, 0, 1, 0, 1], rate=0.02)
    assert (found.threshold, found.rate) == (0, 0.4)


def test_five_equal_values():
    found = metrics.recurrence([7] * 5)
    assert (found.rate, found.determinism, found.laminarity) == (1, 0.9, 0.9)
    assert (found.longest_diagonal, found.longest_vertical, found.divergence) == (4, 4, 0.25)
    assert (found.mean_diagonal, found.trapping_time) == (3, 3)
    assert found.diagonal_entropy == pytest.approx(np.log(3))


def test_an_empty_plot_has_no_determinism():
    found = metrics.recurrence([0, 1, 2], threshold=0.5)
    assert (found.rate, found.longest_diagonal) == (0, 0)
    assert np.isnan([found.determinism, found.mean_diagonal, found.diagonal_entropy]).all()


def test_f1_compares_the_two_plots():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(300, 2))
    states = truth.round(0)
    one, other = (naive.plot(x, 0.02, 1, [300])[1] for x in (states, truth))
    expected = 2 * (one & other).sum() / (one.sum() + other.sum())
    assert metrics.recurrence_f1(states, truth) == pytest.approx(expected)
    assert metrics.recurrence_f1(-2 * truth, truth) == 1


def test_memory_stays_under_a_bit_a_pair():
    states = np.random.default_rng(0).normal(size=(60_000, 2))
    metrics.recurrence(states[:100])
    tracemalloc.start()
    found = metrics.recurrence(states)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.rate == pytest.approx(0.02, abs=1e-9)
    assert peak < len(states) ** 2 / 2 / 8


@pytest.mark.parametrize(
    ("states", "options", "message"),
    [
        ([0, 1, np.nan], {}, "row 2"),
        ([1], {}, "no two"),
        ([], {}, "shape"),
        ([1, 2, 3], {"theiler": 3}, "no two"),
        ([1, 2, 3], {"theiler": -1}, "theiler"),
        ([1, 2, 3], {"rate": 2}, "rate"),
        ([1, 2, 3], {"threshold": np.nan}, "threshold"),
        ([1, 2, 3], {"lengths": [1, 1]}, "sum to 2"),
        (np.zeros(500_001), {}, "500,000"),
    ],
)
def test_bad_input_is_refused(states, options, message):
    with pytest.raises(InputError, match=message):
        metrics.recurrence(states, **options)


def test_agrees_with_the_peers():
    pytest.importorskip("accrqa")
    pytest.importorskip("pyunicorn")
    from benchmarks.recurrence import embedded, with_accrqa, with_pyunicorn

    x = datasets.mackey_glass(600)[:, 0].copy()
    states = embedded(x)
    whole, found = (metrics.recurrence(states, threshold=0.2, theiler=n) for n in (0, 1))
    assert with_accrqa(x, 0.2) == pytest.approx((whole.determinism, whole.laminarity))
    assert with_pyunicorn(states, threshold=0.2) == pytest.approx(
        (found.determinism, whole.laminarity)
    )
