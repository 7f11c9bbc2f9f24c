import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from gamma_core import SOM, GrowingNeuralGas, InputError, NeuralGas, datasets, metrics, threads
from gamma_core.models import batch, encoder
from gamma_core.models.annealed import fit_bundle
from gamma_core.models.grid import MapGrid
from tests.naive import batch as naive

KINDS = [SOM, NeuralGas]
GRIDS = [(6, 7, hexagonal, toroidal) for hexagonal in (False, True) for toroidal in (False, True)]
CLOUD = np.random.default_rng(0).normal(size=(4000, 3)) * [3, 2, 0.1]
SIGNAL = datasets.mackey_glass(4000)


@pytest.mark.parametrize(
    ("params", "schedule"),
    [
        ({}, "batch"),
        ({"order": 2, "context": "signal"}, "batch"),
        ({"order": 1}, "published"),
        ({"epochs": 5}, "online"),
        ({"order": 2, "context": "delay", "weight_rate": (0.1, 0.1)}, "online"),
        ({"schedule": "published"}, "published"),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_the_schedule_is_resolved_once(kind, params, schedule):
    values = kind(**params, n_jobs=2, progress=True)._checked()
    assert values["schedule"] == schedule
    assert kind(**values)._checked() == values


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SOM(order=1, schedule="batch"), "another schedule"),
        (NeuralGas(schedule="batch", epochs=3), "has no epochs"),
        (SOM(9, topology="hexagonal", toroidal=True), "even number of rows"),
        (SOM(init="random"), "'pca'"),
        (GrowingNeuralGas(init="pca"), "array of numbers"),
        (NeuralGas(order=2, alpha=(1, 2)), "3 weights"),
        (NeuralGas(order=2, alpha=1.5), "alpha must be less than 1"),
        (NeuralGas(n_jobs=0), "n_jobs"),
    ],
)
def test_mistakes_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(CLOUD)


@pytest.mark.parametrize(("rows", "n_units", "columns"), [(1, 2, 1), (63, 7, 3), (200, 64, 33)])
def test_the_search_finds_the_two_best(rows, n_units, columns):
    rng = np.random.default_rng(0)
    x, units = (rng.random((n, columns), np.float32) for n in (rows, n_units))
    search = batch.BatchSampler(x, rng, 1, False).search(units, rows)
    expected = naive.squared_distances(x, units).argsort(axis=1)[:, :2]
    assert_array_equal((search.keys & search.index_mask).T, expected)


@pytest.mark.parametrize("grid", GRIDS)
def test_a_batch_step_follows_its_equation(grid):
    rng = np.random.default_rng(0)
    x, units = (rng.random((n, 3), np.float32) for n in (500, 42))
    totals = batch._totals(batch.BatchSampler(x, rng, 1, False).search(units, 500))
    sheet = batch._sheet(MapGrid(*grid), 1)
    moved = batch._smoothed(totals, sheet, sheet, 1.1, 1)
    assert_allclose(moved, naive.map_step(x, units, 1.1, *grid), atol=3e-4)


@pytest.mark.parametrize(
    "grid", [*GRIDS, (2, 2, True, True), (1, 5, False, True), (5, 1, True, False)]
)
def test_a_grid_has_the_neighbours_of_its_drawing(grid):
    gaps = naive.gaps(*grid)
    assert_array_equal(MapGrid(*grid).graph().toarray(), np.isclose(gaps, 1))
    assert_array_equal(MapGrid(*grid).graph(diagonals=True).toarray(), (gaps > 0) & (gaps < 1.5))


@pytest.mark.parametrize("grid", [*GRIDS, (20, 30, True, False), (20, 30, False, True)])
@pytest.mark.parametrize("width", [0.3, 3])
def test_an_online_step_pulls_by_steps_on_the_grid(grid, width):
    n_units, hops = grid[0] * grid[1], naive.steps(*grid)
    for winner in (0, grid[1], n_units // 2 + 3, n_units - 1):
        init = np.where(np.arange(n_units) == winner, 0.0, 1.0)
        topology = "hexagonal" if grid[2] else "rectangular"
        model = SOM(shape=grid[:2], topology=topology, toroidal=grid[3], init=init, epochs=0)
        model.fit([0.0]).partial_fit([0.0], rate=1, width=width)
        assert_allclose(model.prototypes_.ravel(), 1 - np.exp(-hops[winner] / width), atol=2e-5)


def test_a_torus_fits_a_ring_without_the_tear_of_a_chain():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    closed, chain = (
        SOM(shape=(1, 20), toroidal=t, random_state=0).fit(ring) for t in (True, False)
    )
    assert not closed.topographic_function(ring).any()
    assert chain.topographic_function(ring).sel(k=10) > 0


def test_the_default_map_of_the_digits_is_spread_and_unfolded():
    x = load_digits().data
    model = SOM(shape=(30, 30), standardize=False, random_state=0).fit(x)
    winners, runners_up = model.best_units(x)
    assert len(set(winners)) > 600
    assert model.quantization_error(x) < 15.9
    assert model.near_[winners, runners_up].mean() > 0.96


def test_the_default_gas_quantises_like_k_means():
    centres = KMeans(100, random_state=0).fit(CLOUD).cluster_centers_
    error = np.sqrt(naive.squared_distances(CLOUD, centres).min(axis=1)).mean()
    model = NeuralGas(standardize=False, random_state=0).fit(CLOUD)
    assert model.quantization_error(CLOUD) < 1.02 * error


def test_more_units_describe_a_signal_better_on_a_grid_too():
    def error(kind, n_units):
        model = kind(n_units, 6, context="signal", random_state=0).fit(SIGNAL[:3500])
        return -model.score_samples(SIGNAL[3500:]).mean()

    assert error(SOM, 1024) < 0.9 * error(SOM, 400)
    assert error(SOM, 1024) < 1.15 * error(NeuralGas, 1024)


def test_one_narrowing_uses_more_units_than_two():
    online, published = (
        len(set(SOM(400, epochs=10, schedule=name, random_state=0).fit_predict(CLOUD)))
        for name in ("online", "published")
    )
    assert online > published


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("x", [[5.0], [5.0] * 40, [1.0, 2.0] * 20, CLOUD[:3]])
def test_batches_cope_with_fewer_points_than_units(kind, x):
    model = kind(25, random_state=0).fit(x)
    assert len(model.prototypes_) == 25
    assert model.quantization_error(x) < 0.01


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("params", [{}, {"order": 3, "context": "signal", "downsample": 3}])
def test_any_number_of_threads_gives_the_same_bits(kind, params, monkeypatch):
    monkeypatch.setattr(threads, "_LEAST_WORK", 100)
    monkeypatch.setattr(encoder, "_WORTH_SCREENING", 100)
    monkeypatch.setattr(encoder, "_TAPS_AT_ONCE", 100)
    x, lengths = np.tile(CLOUD, (3, 1)), [1000, 1, 2499, 8500]

    def results(n_jobs):
        model = kind(16, random_state=0, n_jobs=n_jobs, **params).fit(x, lengths=lengths)
        stream = model.stream()
        pushed = [stream.push(chunk).scores for chunk in (x[:0], x[:1501], x[1501:4000])]
        methods = model.predict, model.best_units, model.states, model.score_samples
        return [model.prototypes_, *pushed, *(method(x, lengths) for method in methods)]

    for alone, shared in zip(results(1), results(5), strict=True):
        assert_array_equal(alone, shared)


@pytest.mark.parametrize("params", [{}, {"epochs": 2}])
@pytest.mark.parametrize("progress", [False, True])
def test_progress_is_shown_on_request(params, progress, capsys):
    SOM(4, progress=progress, **params).fit(CLOUD)
    out, err = capsys.readouterr()
    assert not out
    assert ("100%" in err) == progress


def test_pca_lays_the_longer_side_along_the_first_component():
    model = SOM(shape=(9, 4), init="pca", epochs=0, standardize=False).fit(CLOUD)
    units = model.prototypes_.reshape(9, 4, 3)
    assert_allclose(units.std(axis=(0, 1)), [3, 2, 0], atol=0.1)
    assert np.ptp(units[:, 0, 0]) > 10 * np.ptp(units[0, :, 0])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "params", [{}, {"order": 2, "epochs": 2}, {"order": 2, "context": "signal"}]
)
def test_any_net_can_start_from_pca(kind, params):
    model = kind(16, init="pca", random_state=0, **params).fit(SIGNAL)
    assert model.quantization_error(SIGNAL) < 0.5 * SIGNAL.std()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "params", [{}, {"order": 3, "epochs": 10}, {"order": 3, "context": "signal"}]
)
def test_partial_fit_keeps_units_and_follows_a_shift(kind, params):
    model, probe = kind(36, random_state=0, **params).partial_fit(SIGNAL[:2000]), SIGNAL[3000:]
    winners = model.predict(probe)
    for chunk in np.split(SIGNAL[2000:3000], 5):
        model.partial_fit(chunk)
    assert (model.predict(probe) == winners).mean() > 0.6

    before = model.quantization_error(probe + 0.4), model.score(probe + 0.4)
    for chunk in np.split(SIGNAL[:3000] + 0.4, 10):
        model.partial_fit(chunk)
    assert model.quantization_error(probe + 0.4) < 0.5 * before[0]
    assert model.score(probe + 0.4) > 0.7 * before[1]


def test_partial_fit_learns_to_forecast_after_a_short_start():
    model = NeuralGas(4, random_state=0).partial_fit(SIGNAL[:2])
    assert np.isnan(model.forecast_mean_).any()
    model.partial_fit(SIGNAL[2:3]).partial_fit(SIGNAL)
    assert np.isfinite(model.forecast(SIGNAL)).all()


def test_a_far_value_in_a_short_chunk_leaves_the_model_as_it_was():
    model = NeuralGas(random_state=0).fit(SIGNAL)
    units = model.prototypes_.copy()
    with pytest.raises(InputError, match="row 1, channel 0"):
        model.partial_fit([1.0, 1e9])
    assert_array_equal(model.prototypes_, units)


def test_alpha_weighs_the_taps():
    units = [[[2.0], [1.0], [3.0]]]
    for alpha, d in [((2, 1, 1), 4.5), (0.5, 4.5), ((1, 6, 1), 19 / 8)]:
        model = NeuralGas(1, 2, epochs=0, init=units, alpha=alpha).fit([0.0])
        assert model.score_samples([0.0]) == pytest.approx(-np.sqrt(d))


@pytest.mark.parametrize("kind", [*KINDS, GrowingNeuralGas])
def test_a_larger_alpha_trades_the_past_for_the_present(kind):
    low, high = (kind(25, 3, epochs=5, alpha=a, random_state=0).fit(SIGNAL) for a in (0.05, 0.95))
    assert high.quantization_error(SIGNAL) < 0.6 * low.quantization_error(SIGNAL)


@pytest.mark.parametrize(("n_units", "width"), [(1, 1), (5, 0.01), (70, 1), (70, 20)])
def test_the_cost_follows_its_equation(n_units, width):
    x, units = CLOUD[:100], CLOUD[-n_units:]
    expected = naive.gas_cost(x, units, width)
    assert metrics.neural_gas_cost(x, units, width) == pytest.approx(expected)


@pytest.mark.parametrize("params", [{"epochs": 2}, {"context": "signal"}])
def test_a_narrow_cost_is_half_the_winner_s_distance(params):
    model = NeuralGas(9, 2, **params).fit(SIGNAL)
    half = np.square(model.score_samples(SIGNAL)).mean() / 2
    assert model.cost(SIGNAL, width=0.01) == pytest.approx(half)
    assert model.cost(SIGNAL) > half


@pytest.mark.parametrize("params", [{}, {"order": 1, "topology": "hexagonal"}])
def test_what_trains_alone_is_not_bundled(params):
    assert not fit_bundle([SOM(4, **params), SOM(4, **params)], [(SIGNAL, None)] * 2)
