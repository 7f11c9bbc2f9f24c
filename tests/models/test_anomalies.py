import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from gamma_core import NeuralGas
from tests.naive import gamma as naive


def oscillation(rows, seed):
    rng = np.random.default_rng(seed)
    phase = np.cumsum(0.4 + 0.02 * rng.normal(size=rows))
    return np.column_stack([np.sin(phase), np.cos(phase)]) + 0.05 * rng.normal(size=(rows, 2))


@pytest.fixture(scope="module")
def model():
    fitted = NeuralGas(40, 3, 0.5, 10, "signal", random_state=0).fit(oscillation(3000, 0))
    return fitted.calibrate(oscillation(3000, 1))


def test_forecast_continues_a_cycle():
    x = np.tile([0.0, 1, 0, 2], 50)
    forecast = NeuralGas(8, 1, context="delay", random_state=0).fit(x).forecast(x, steps=3)
    assert forecast.mean.shape == forecast.spread.shape == (200, 3, 1)
    assert_allclose(forecast.mean[4:8, :, 0], [[1, 0, 2], [0, 2, 0], [2, 0, 1], [0, 1, 0]])


def test_spread_is_the_size_of_errors_on_new_data(model):
    x = oscillation(3000, 2)
    mean, spread = model.forecast(x)
    for lead in (1, 10):
        errors = (x[lead:] - mean[:-lead, lead - 1]) / spread[:-lead, lead - 1]
        assert errors.std() == pytest.approx(1, abs=0.15)


def test_forecast_refuses_to_pass_the_horizon(model):
    with pytest.raises(ValueError, match="horizon=10"):
        model.forecast(oscillation(20, 0), steps=11)


def test_score_follows_its_definition():
    x = oscillation(300, 3)
    x[200:260, 1] = x[200, 1]
    model = NeuralGas(9, 2, 0.5, 2, horizon=4, downsample=3, detrend=30, random_state=0)
    model.fit(x[:150])
    level = naive.trailing_mean(x, 3)
    half_range = np.ptp((level - naive.trailing_mean(x, 30))[:150], axis=0) / 2
    surprise = naive.forecast_surprise(level, *model.forecast(x), 3, 32, half_range)
    stalls = np.column_stack([naive.stalls(column) for column in (*x.T, model.predict(x))])
    stalled = (3 * stalls / (stalls[:150].max(axis=0) + 12)).max(axis=1)
    assert (stalled > surprise).any()
    assert_allclose(model.anomaly_score(x), np.maximum(surprise, stalled))


def test_the_score_keeps_the_horizon_that_was_fitted():
    x = oscillation(200, 0)
    model = NeuralGas(4, epochs=1).fit(x)
    scores = model.anomaly_score(x)
    assert_allclose(model.set_params(horizon=1).anomaly_score(x), scores)


def test_threshold_keeps_its_false_alarm_rate(model):
    assert 0.001 < (model.anomaly_score(oscillation(20_000, 4)) > model.threshold_).mean() < 0.015


@pytest.mark.parametrize("fault", ["spike", "freeze", "reversal", "damping"])
def test_the_worst_interval_is_the_fault(model, fault):
    x, part = oscillation(2000, 5), slice(1000, 1040)
    x[part] = {
        "spike": x[part] + 3 * (np.arange(40)[:, None] == 7),
        "freeze": x[1000],
        "reversal": x[part][::-1],
        "damping": 0.3 * x[part],
    }[fault]
    intervals = model.anomalies(x)
    assert 1000 <= intervals.peak[0] < 1050
    assert intervals.start[0] <= intervals.peak[0] < intervals.stop[0]
    assert intervals.score.is_monotonic_decreasing


def test_a_sensor_frozen_at_its_mean_is_caught_in_noise():
    train, validation, x = np.random.default_rng(0).normal(size=(3, 2000, 3))
    x[500:540, 1] = 0
    model = NeuralGas(20, epochs=5, random_state=0).fit(train).calibrate(validation)
    assert model.anomalies(x).peak[0] == 539


def test_while_the_memory_fills_only_gross_faults_are_flagged(model):
    starts = [oscillation(20, seed)[seed % 12 :][:8] for seed in range(50)]
    assert model.anomalies(np.vstack(starts), [8] * 50).empty
    starts[0][4] += 10
    assert model.anomalies(starts[0]).peak.tolist() == [4]


def test_intervals_end_with_their_sequence(model):
    x = oscillation(200, 6)
    x[80:] = 9
    intervals = model.anomalies(x, lengths=[100, 100]).sort_values("start")
    assert intervals.stop.tolist()[-2:] == [100, 200]


def test_no_rows_above_the_threshold_give_an_empty_table(model):
    intervals = model.anomalies(oscillation(3, 0))
    assert intervals.empty
    assert list(intervals) == ["start", "stop", "peak", "score"]


def test_intervals_need_a_threshold_from_after_the_last_fit():
    x = oscillation(100, 0)
    with pytest.raises(NotFittedError, match="calibrate"):
        NeuralGas(4, epochs=1).fit(x).calibrate(x).fit(x).anomalies(x)
