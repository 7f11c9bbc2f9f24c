import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gamma_core import Forecaster, InputError, compare_forecasts
from tests.tasks.forecast.signals import future, noise, seasonal


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame({"load": 50 * seasonal(800), "heat": noise(800, seed=1).cumsum()})


def rms(errors):
    return np.sqrt((errors**2).mean(axis=0))


def test_errors_are_those_of_the_forecasts(table):
    model = Forecaster(15, random_state=0).fit(table[:600])
    found = compare_forecasts(table, model, scored=600, lengths=[700, 100])
    x, rows = table.to_numpy(), np.r_[600:685, 700:785]
    truth = future(x, rows, 15)
    mean, spread = model.forecast(table, lengths=[700, 100], rows=rows)
    assert (found.n_forecasts, found.season, *found.channel.values) == (170, 12, "load", "heat")
    assert_allclose(found.error.sel(predictor="forecaster"), rms(mean - truth))
    assert_allclose(found.error.sel(predictor="last value"), rms(x[rows, None] - truth))
    assert_allclose(found.within_two_spreads, (abs(mean - truth) <= 2 * spread).mean(axis=0))
    assert_allclose(found.scale, x[:600].std(axis=0))


def test_simple_forecasts_need_no_forecaster(table):
    found = compare_forecasts(table, scored=np.arange(800) >= 600, horizon=15, targets="load")
    x, rows = table.load.to_numpy(), np.arange(600, 785)
    repeated = np.tile(future(x, rows - 12, 12), (1, 2, 1))[:, :15]
    assert list(found.predictor) == ["last value", "last season", "ridge"]
    assert_allclose(found.error.sel(predictor="last season"), rms(repeated - future(x, rows, 15)))
    assert_allclose(found.error.sel(predictor="ridge"), 50 * 0.2, rtol=0.15)  # the noise alone


def test_the_ridge_learns_only_from_training_rows():
    x = np.append(noise(500), np.tile(noise(7), 100))
    unseen = compare_forecasts(x, scored=900, train=np.arange(1200) < 500, horizon=1)
    seen = compare_forecasts(x, scored=900, train=np.arange(500, 900), horizon=1)
    assert seen.error.sel(predictor="ridge") < 1e-3 < 0.3 < unseen.error.sel(predictor="ridge")


def test_without_training_rows_there_is_no_ridge(table):
    error = compare_forecasts(table, scored=0).error
    assert error.sel(predictor="ridge").isnull().all()
    assert error.sel(predictor="last value").notnull().all()


def test_too_few_scored_rows_are_refused(table):
    with pytest.raises(InputError, match="scored rows"):
        compare_forecasts(table, scored=790)
