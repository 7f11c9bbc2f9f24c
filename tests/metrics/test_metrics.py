import numpy as np
import pytest
import xarray as xr
from scipy import sparse

from gamma_core import SOM, NeuralGas, datasets, metrics
from gamma_core.errors import InputError
from gamma_core.kernels.measure.moments import Encoded, unit_moments
from tests.naive import measures as naive

CHAIN = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def installed(kind, units, x, **shape):
    init = np.array(units, float).reshape(len(units), 1, -1)
    return kind(n_units=len(units), init=init, epochs=0, standardize=False, **shape).fit(x)


@pytest.mark.parametrize("seed", range(10))
def test_temporal_measures_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    lengths, held_lengths = [40, 2, int(rng.integers(1, 30))], [3, 50]
    channels, max_lag = rng.integers(1, 4), int(rng.integers(6))
    x, held = (1e6 + rng.normal(size=(sum(n), channels)) for n in (lengths, held_lengths))
    winners, held_winners = rng.integers(12, size=len(x)), rng.integers(15, size=len(held))

    def train(offset):
        return naive.targets(x, winners, lengths, offset, max_lag)

    def error(offset):
        targets = naive.targets(held, held_winners, held_lengths, offset, max_lag)
        return naive.table_error(*train(offset), *targets)

    lags = range(max_lag + 1)
    tqe = metrics.temporal_quantization_error(x, winners, max_lag, lengths=lengths)
    np.testing.assert_allclose(tqe, [naive.tqe(*train(-lag)) for lag in lags])
    both = x, winners, held, held_winners
    options = {"max_lag": max_lag, "lengths_train": lengths, "lengths": held_lengths}
    recall = metrics.recall_error(*both, **options)
    np.testing.assert_allclose(recall, [error(-lag) for lag in lags])
    forecast = metrics.forecast_error(*both, max_lead=3, **options)
    np.testing.assert_allclose(forecast.sel(lead=[1, 2, 3]), [error(lead) for lead in (1, 2, 3)])


def test_tqe_averages_over_units_not_steps():
    tqe = metrics.temporal_quantization_error([9, 0, 2, 5], [0, 7, 7, 3], max_lag=1)
    assert tqe.values.tolist() == [(1 + 0) / 2, (4.5 + 0) / 2]


def test_a_unit_without_hits_takes_the_moments_of_all():
    x, baseline = np.array([[1.0], [2], [4], [9]]), np.array([[0.0], [1], [0], [0]])
    data = Encoded(x, baseline, np.array([0, 0, 1, 2]), np.array([0, 4]))
    moments = unit_moments(data, range(1, 6), 3)
    counts = moments.counts[:, ::4, 0]
    means, spreads = moments.means()[:, ::4], moments.spreads()[:, ::4]
    assert counts.tolist() == [[2, 0], [1, 0], [0, 0]]
    np.testing.assert_allclose(means[:, 0, 0], [2.5, 9, 14 / 3])
    np.testing.assert_allclose(spreads[:, 0, 0], [0.5, 0, np.std([2, 3, 9])])
    assert np.isnan(means[:, 1]).all()


def test_xarray_input_is_read_along_time():
    x = np.random.default_rng(0).normal(size=(50, 2))
    turned, winners = xr.DataArray(x.T, dims=("channel", "time")), np.arange(50) % 3
    expected = metrics.temporal_quantization_error(x, winners)
    xr.testing.assert_equal(metrics.temporal_quantization_error(turned, winners), expected)


@pytest.mark.parametrize(
    ("dtype", "divisor", "expected"),
    [(float, 1, 118.874), (np.int16, 1, 118.874), (np.uint8, 2, 59.437)],
)
def test_integers_do_not_overflow(dtype, divisor, expected):
    x = (np.array([[200, 200], [290, 10]]) // divisor).astype(dtype)
    units = (np.array([[0, 0], [300, 0], [0, 300]]) // divisor).astype(dtype)
    assert metrics.quantization_error(x, units, [1, 1]) == pytest.approx(expected, abs=1e-3)


def test_quantization_error_is_a_distance():
    assert metrics.quantization_error([[3, 4]], [[0, 0]], [0]) == 5


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-30), (0, 1e30)])
def test_quantization_error_at_any_scale(offset, scale):
    x, units = (offset + scale * np.array(values) for values in ([0.1, 0.9, 2], [0, 1, 2]))
    assert metrics.quantization_error(x, units, [0, 1, 2]) / scale == pytest.approx(0.2 / 3)


@pytest.mark.parametrize("seed", range(30))
def test_topology_measures_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 40))
    adjacency = np.triu(rng.random((n, n)) < rng.uniform(0, 4) / n, 1)
    adjacency |= adjacency.T
    near = adjacency | ((adjacency @ adjacency) & ~np.eye(n, dtype=bool))
    winners = rng.integers(n, size=rng.integers(1, 3 * n))
    best = winners, (winners + rng.integers(1, n, len(winners))) % n
    given = sparse.coo_array(adjacency) if seed % 2 else adjacency

    phi = metrics.topographic_function(given, *best)
    assert phi.k.values.tolist() == list(range(1 - n, n))
    np.testing.assert_allclose(phi, naive.phi(adjacency, *best, adjacency))
    phi = metrics.topographic_function(given, *best, near=near)
    np.testing.assert_allclose(phi, naive.phi(adjacency, *best, near))
    assert metrics.topographic_error(given, *best) == pytest.approx(1 - adjacency[best].mean())
    np.testing.assert_array_equal(metrics.conn(*best, n).toarray(), naive.conn(*best, n))


def test_phi_by_hand():
    x = np.array([0.4, 9])
    phi = installed(SOM, [0, 10, 1], x, shape=(1, 3)).topographic_function(x)
    np.testing.assert_allclose(phi.sel(k=[-2, -1, 0, 1, 2]), [0, 2 / 3, 4 / 3, 2 / 3, 0])


def test_grid_diagonals_count_for_phi_but_not_for_the_error():
    x = np.array([0.4])
    som = installed(SOM, [0, 10, 20, 1], x)
    assert som.topographic_function(x).sel(k=1) == 0
    assert som.topographic_error(x) == 1


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
@pytest.mark.parametrize(
    ("grid", "x", "expected"),
    [([[10, 20, 0], [1, 30, 40]], [0.4], 1), ([[0, 10, 1]], [0.4, 9], 0.5)],
)
def test_topographic_error_of_a_non_square_map(grid, x, expected, turn):
    grid, x = turn(grid), np.array(x)
    assert installed(SOM, grid.ravel(), x, shape=grid.shape).topographic_error(x) == expected


def test_conn_with_tied_units():
    x = np.zeros(1)
    strengths = installed(NeuralGas, [0, 0, 5], x).conn(x).toarray()
    assert strengths.tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_phi_of_a_map_too_large_for_a_table_of_distances():
    n = 200_000
    chain = sparse.eye_array(n, k=1)
    phi = metrics.topographic_function(chain, np.arange(n), (np.arange(n) + 1) % n)
    assert phi.sel(k=[-1, 1, n - 2, n - 1]).values.tolist() == [0, 2 / n, 2 / n, 0]


def test_delay_embedding_stays_inside_each_sequence():
    states = metrics.delay_embedding(np.arange(7), delay=2, dimension=2, lengths=[4, 3])
    assert states.T.tolist() == [[0, 1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 4, 4, 4]]


def test_embeddings_of_known_systems():
    # Rössler turns about once in 24 samples, and its attractor needs three dimensions.
    delay, dimension = metrics.choose_embedding(datasets.rossler(2000))
    assert 4 <= delay <= 7
    assert dimension == 3
    assert metrics.choose_embedding(datasets.logistic(1000), delay=1) == (1, 1)


@pytest.mark.parametrize("x", [np.zeros(100), [1.0], [1.0, 2.0], np.arange(100) % 2])
def test_degenerate_signals_have_an_embedding(x):
    assert metrics.choose_embedding(x).dimension == 1


def test_surrogates_keep_what_they_should():
    rng = np.random.default_rng(0)
    smooth = datasets.ar1(1003)[:, 0]
    x, lengths = np.c_[smooth[3:], 100 * smooth[:-3] + rng.normal(size=1000)], [600, 400]

    def correlations(series):
        return np.corrcoef(np.c_[series[3:], series[:-3]].T)

    shuffled = metrics.shuffled_surrogate(x, rng, lengths=lengths)
    iaaft = metrics.iaaft_surrogate(x, rng, lengths=lengths)
    for surrogate in (shuffled, iaaft):
        np.testing.assert_array_equal(np.sort(surrogate[:600], axis=0), np.sort(x[:600], axis=0))
        assert abs(np.corrcoef(surrogate[:, 0], x[:, 0])[0, 1]) < 0.4
    np.testing.assert_allclose(correlations(iaaft), correlations(x), atol=0.05)
    assert abs(correlations(shuffled)[0, 2]) < 0.15 < correlations(x)[0, 2]


@pytest.mark.parametrize(
    ("measure", "arguments", "message"),
    [
        (metrics.temporal_quantization_error, ([0, 1, np.inf], [0, 0, 0], 0), "row 2"),
        (metrics.temporal_quantization_error, ([0, 1, 2], [0, 0], 0), "2 entries for 3"),
        (metrics.temporal_quantization_error, ([0, 1, 2], [0, 0, -1], 0), "unit -1"),
        (metrics.temporal_quantization_error, ([0, 1, 2], [0, 0, 0.5], 0), "whole"),
        (metrics.temporal_quantization_error, ([0, 1, 2], [0, 0, 0]), "lower max_lag"),
        (metrics.recall_error, ([[0, 1]], [0], [[0]], [0], 0), "channels"),
        (metrics.quantization_error, ([0], [0], [1]), "only 1 units"),
        (metrics.topographic_function, (CHAIN, [0], [3]), "only 3 units"),
        (metrics.topographic_function, (CHAIN[:2], [0], [1]), "square"),
        (metrics.topographic_function, (CHAIN, [0], [1], np.eye(2)), "near"),
    ],
)
def test_bad_input_is_refused(measure, arguments, message):
    with pytest.raises(InputError, match=message):
        measure(*arguments)
