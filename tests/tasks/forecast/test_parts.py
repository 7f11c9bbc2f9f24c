import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from gamma_core.tasks.forecast.memory import gamma_filter
from gamma_core.tasks.forecast.outliers import tamed
from gamma_core.tasks.forecast.ridge import FoldedRidge, make_folds
from gamma_core.tasks.forecast.views import levels
from gamma_core.tasks.history import History
from gamma_core.tasks.seasons import find_seasons
from tests.naive import forecast as naive
from tests.tasks.forecast.signals import future, noise, wave


def history_of(x):
    return History(x.reshape(len(x), -1).T.copy(), np.array([0, len(x)]))


@pytest.mark.parametrize(("order", "beta"), [(0, 0.5), (3, 0), (4, 0.5), (14, 0.75)])
def test_the_window_gives_the_gamma_taps(order, beta):
    weights = gamma_filter(order, beta)
    x = noise(len(weights))
    assert_allclose(x @ weights, naive.gamma_taps(x, order, beta), atol=1e-12)
    assert weights.sum(axis=0).min() > 0.98


@pytest.mark.parametrize("season", [1, 4, 9])
def test_history_pads_each_sequence_with_its_own_past(season):
    sequences = np.split(noise(30), [7, 8])
    history = History(np.concatenate(sequences)[None], np.array([0, 7, 8, 30]))
    expected = [
        [naive.value_before(sequence, position, lag, season) for lag in range(25)]
        for sequence in sequences
        for position in range(len(sequence))
    ]
    assert_array_equal(history.before(np.arange(30), np.arange(25), season)[0], expected)
    assert_array_equal(history.origins(3), np.r_[0:4, 8:27])


def test_held_out_errors_are_those_of_ridges_without_the_block():
    x, rows = noise(200, 2).cumsum(axis=0), np.arange(5, 195)
    folds = make_folds(rows, 2, 3, np.random.default_rng(0))
    ridge = FoldedRidge(
        levels(np.eye(4), 3)._replace(joint=True), history_of(x), np.r_[0, 1], folds
    )
    setting = ridge.settings[-1]
    inputs, wanted = future(x, rows - 4, 4).reshape(190, -1), future(x, rows, 3).reshape(190, -1)
    expected = []
    for block in np.split(np.arange(190), 5):
        rest = np.delete(inputs, block, 0), np.delete(wanted, block, 0)
        twin = Ridge(setting.penalty * (rest[0] ** 2).sum(axis=0).mean()).fit(*rest)
        expected.append(twin.predict(inputs[block]) - wanted[block])
    (errors,) = ridge.held_out_errors([setting], np.arange(3))
    assert_allclose(errors.transpose(1, 2, 0).reshape(190, -1), np.vstack(expected), atol=1e-8)


@pytest.mark.parametrize(
    ("x", "seasons"),
    [
        (wave(600, 12) + np.arange(600) / 20 + 0.5 * noise(600), {12}),
        (wave(4000, 24) + (np.arange(4000) % 168 < 120) + 0.3 * noise(4000), {24, 168}),
        (wave(3000, 20) + 0.2 * noise(3000).cumsum(), {20}),
        (np.column_stack([noise(3000, 3).cumsum(axis=0), wave(3000, 7) + noise(3000)]), {7}),
        (noise(2000).cumsum(), set()),
        (noise(2000), set()),
        (np.ones(100), set()),
    ],
)
def test_seasons_are_found(x, seasons):
    assert set(find_seasons(history_of(x))) == seasons


def test_only_wild_values_are_replaced():
    rare = np.arange(1000) % 400 == 7
    x = np.column_stack([noise(1000), np.arange(1000) + noise(1000), rare])
    dirty = x.copy()
    dirty[300:305, 0], dirty[500, 1] = -9999, 800
    repaired, rows = tamed(dirty)
    assert_array_equal(rows, [*range(300, 305), 500])
    assert_array_equal(np.delete(repaired, rows, 0), np.delete(x, rows, 0))
    assert abs(repaired - x).max() < 5
