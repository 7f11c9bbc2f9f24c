import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gamma_core import SOM, NeuralGas
from tests.naive import gamma as naive


def wander(rows, channels=1, seed=0):
    noise = np.random.default_rng(seed).normal(size=(rows, channels))
    return np.sin(np.arange(rows)[:, None] / (3 + np.arange(channels))) + 0.3 * noise


@pytest.mark.parametrize(("n_units", "order", "channels"), [(2, 0, 1), (70, 1, 2), (200, 5, 3)])
def test_inference_follows_the_equations(n_units, order, channels):
    x, lengths = 5 + wander(300, channels), [100, 1, 199]
    model = NeuralGas(n_units, order, 0.3, epochs=2, standardize=False, random_state=0).fit(x)
    winners, seconds, d, taps = naive.encode(x, model.prototypes_, 0.3, x.mean(axis=0), lengths)
    assert_array_equal(model.predict(x, lengths), winners)
    assert_array_equal(model.best_units(x, lengths)[1], seconds)
    assert_allclose(model.score_samples(x, lengths), -np.sqrt(d), atol=1e-12)
    assert_allclose(model.states(x, lengths), taps)
    assert_array_equal(model.transform(x, lengths), model.prototypes_[winners].reshape(300, -1))


def test_predict_separates_what_float32_cannot():
    model = NeuralGas(3, epochs=0, init=[0, 1, 1 + 2e-10]).fit([0.0, 1.0])
    assert model.predict([1 + 0.9e-10, 1 + 1.1e-10]).tolist() == [1, 2]


def test_beta_zero_is_a_delay_line_of_prototypes():
    x = wander(100)
    model = SOM(16, order=2, beta=0.0, epochs=3, random_state=0).fit(x)
    assert_allclose(model.states(x)[1:, 1:], model.transform(x)[:-1, :-1], atol=1e-12)


@pytest.mark.parametrize(("context", "beta"), [("signal", 0.6), ("forecast", 0.6), ("delay", 0)])
def test_other_contexts_filter_the_signal_itself(context, beta):
    x = wander(400, 2) * [1, 50] + [0, 1000]
    model = NeuralGas(20, 3, 0.6, 10, context, random_state=0).fit(x)
    taps = naive.gamma_filter(x, 3, beta, x.mean(axis=0))
    assert_allclose(model.states(x), taps, atol=1e-9)
    # Prototypes are taps in the input's units: each lies near the mean of those it wins.
    winners = model.predict(x)
    centres = np.array([taps[winners == unit].mean(axis=0) for unit in winners])
    assert (abs(model.transform(x) - centres).mean(axis=0) < 0.15 * taps.std(axis=0)).all()


@pytest.mark.parametrize(("context", "shifts"), [("signal", range(8)), ("forecast", range(-4, 0))])
def test_distance_is_between_least_squares_estimates(context, shifts):
    x = wander(500)
    x = (x - x.mean()) / x.std()
    model = NeuralGas(12, 3, 0.5, 5, context, memory=7, horizon=4, random_state=0).fit(x)
    taps, padded = naive.gamma_filter(x, 3, 0.5, 0.0), np.pad(x[:, 0], 10)
    targets = np.column_stack([padded[10 - shift : 510 - shift] for shift in shifts])
    estimate = np.linalg.lstsq(taps, targets)[0]
    d = (((taps[:, None] - model.prototypes_[..., 0]) @ estimate) ** 2).mean(axis=2)
    assert_allclose(model.score_samples(x), -np.sqrt(d.min(axis=1)), atol=1e-3)


@pytest.mark.parametrize("context", ["winner", "signal"])
def test_downsampling_equals_training_on_block_means(context):
    x = np.round(wander(803) * 64)  # whole numbers, so that every way of averaging agrees
    blocks = x[:800].reshape(-1, 4).mean(axis=1)
    params = {"n_units": 10, "order": 2, "epochs": 3, "context": context, "random_state": 0}
    model, plain = NeuralGas(downsample=4, **params).fit(x), NeuralGas(**params).fit(blocks)
    assert_array_equal(model.prototypes_, plain.prototypes_)
    assert_array_equal(model.predict(x)[3::4], plain.predict(blocks))


@pytest.mark.parametrize("window", [2, 7, 500])
def test_detrend_removes_each_sequence_s_trailing_mean(window):
    x = wander(120, 2)
    x[40] = 1e25  # a running sum would never recover from this
    model = NeuralGas(4, detrend=window, epochs=1).fit(wander(50, 2))
    expected = np.vstack([naive.trailing_mean(part, window) for part in (x[:90], x[90:])])
    assert_allclose(model.baseline(x, [90, 30]), expected, atol=1e-12)


def test_detrended_states_ignore_the_level():
    x = wander(300)
    model = NeuralGas(10, 2, detrend=20, epochs=3, random_state=0).fit(x)
    assert_array_equal(model.predict(x + 100), model.predict(x))
    assert_allclose(model.forecast(x + 100).mean, model.forecast(x).mean + 100)


@pytest.mark.parametrize("context", ["winner", "signal", "forecast", "delay"])
@pytest.mark.parametrize("filters", [{}, {"downsample": 3}, {"downsample": 2, "detrend": 17}])
def test_chunks_give_the_bits_of_the_whole(context, filters):
    x = wander(400, 2)
    x[300:360] = x[300]
    model = SOM(9, 2, 0.4, 2, context, random_state=0, **filters).fit(x[:200])
    stream = model.stream()
    stream.push(x[:11])
    stream.reset()
    cuts = np.sort([0, 1, 1, 2, *np.random.default_rng(1).integers(400, size=30)])
    winners, states, scores, forecasts, anomaly = zip(
        *(stream.push(chunk) for chunk in np.split(x, cuts)), strict=True
    )
    assert_array_equal(np.concatenate(winners), model.predict(x))
    assert_array_equal(np.concatenate(states), model.transform(x))
    assert_array_equal(np.concatenate(scores), model.score_samples(x))
    assert_array_equal(np.concatenate(forecasts, axis=1), model.forecast(x))
    assert_array_equal(np.concatenate(anomaly), model.anomaly_score(x))


@pytest.mark.parametrize("context", ["winner", "signal"])
def test_nothing_crosses_between_sequences(context):
    x = wander(300)
    model = NeuralGas(9, 2, 0.4, 2, context, downsample=2, detrend=9, random_state=0).fit(x)
    for read in (model.predict, model.anomaly_score):
        apart = np.concatenate([read(x[:101]), read(x[101:])])
        assert_array_equal(read(x, lengths=[101, 199]), apart)


@pytest.mark.parametrize(
    ("n_units", "channels"), [(1, 1), (7, 1), (101, 3), (3000, 2), (99, 16), (40, 41)]
)
@pytest.mark.parametrize("spread", [1, 1e-2, 1e-6])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_long_inputs_get_the_exact_winners_too(n_units, channels, spread, offset):
    rng = np.random.default_rng(n_units)
    units = spread * rng.normal(size=(n_units, channels)) + rng.integers(2, size=(n_units, 1))
    units += offset
    one, other = units[rng.integers(n_units, size=(2, 12_001))]
    x = (one + other) / 2 + 10.0 ** rng.integers(-9, 1, (12_001, 1)) * rng.normal(size=one.shape)
    model = NeuralGas(n_units, epochs=0, init=units, standardize=False).fit(x[:9])
    x[:3] *= [[1e3], [1e6], [1e30]]
    chosen = ((x - units[model.predict(x)]) ** 2).sum(axis=1)
    assert_allclose(chosen, [((row - units) ** 2).sum(axis=1).min() for row in x], rtol=1e-13)
    assert_array_equal(model.predict(x), model.best_units(x)[0])


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e200])
@pytest.mark.parametrize("params", [{}, {"detrend": 5}, {"order": 1}])
def test_a_bad_value_in_a_long_input_is_named(value, params):
    x = wander(20_000, 3)
    model = NeuralGas(5, epochs=1, **params).fit(x[:100])
    x[12_345, 1] = x[19_999, 0] = value
    with pytest.raises(ValueError, match="row 12345, channel 1:"):
        model.predict(x)
