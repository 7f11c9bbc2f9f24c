from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from gamma_core import datasets
from gamma_core.errors import InputError
from tests.naive.generators import mackey_glass

SYSTEMS = ["mackey_glass", "rossler", "lorenz", "logistic", "ar1", "white_noise"]


def generate(name, rows, **options):
    return datasets.build(datasets.DatasetSpec(generator=name, length=rows // 5, **options)).signal


def test_mackey_glass_equals_plain_runge_kutta():
    np.testing.assert_allclose(datasets.mackey_glass(300)[:, 0], mackey_glass(300), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "options", "slope"),
    [
        (
            "rossler",
            {"a": 0.1, "b": 0.3, "c": 9, "interval": 0.12},
            lambda x, y, z: (-y - z, x + 0.1 * y, 0.3 + z * (x - 9)),
        ),
        (
            "lorenz",
            {"sigma": 9, "rho": 35, "b": 2, "interval": 0.1},
            lambda x, y, z: (9 * (y - x), x * (35 - z) - y, x * y - 2 * z),
        ),
        ("rossler", {}, lambda x, y, z: (-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7))),
        ("lorenz", {}, lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3)),
    ],
)
def test_each_state_leads_to_the_next(name, options, slope):
    signal = generate(name, 60, **options)
    observed, states = signal.values, signal.state
    np.testing.assert_array_equal(observed, getattr(datasets, name)(60, **options))
    assert (observed[:, 0] == states[:, 0]).all()
    for now, then in pairwise(states):
        exact = solve_ivp(lambda _, u: slope(*u), (0, signal.step.size), now, rtol=1e-9)
        np.testing.assert_allclose(then, exact.y[:, -1], atol=5e-3)


@pytest.mark.parametrize("name", SYSTEMS)
def test_noise_is_a_share_of_the_spread_and_leaves_the_state_alone(name):
    clean, noisy = generate(name, 5000), generate(name, 5000, noise=0.1)
    assert (clean.state == noisy.state).all()
    assert (noisy.values - clean.values).std() / clean.values.std() == pytest.approx(0.1, rel=0.1)
    np.testing.assert_array_equal(noisy.values, getattr(datasets, name)(5000, noise=0.1))


@pytest.mark.parametrize("power", [9.65, 7])
def test_mackey_glass_follows_its_equation_with_other_constants(power):
    x = datasets.mackey_glass(2000, tau=30, a=0.25, b=0.12, power=power, interval=0.1)[:, 0]
    slope, now, past = np.gradient(x, 0.1)[301:-1], x[301:-1], x[1:-301]
    np.testing.assert_allclose(slope, 0.25 * past / (1 + past**power) - 0.12 * now, atol=1e-4)


@pytest.mark.parametrize(
    ("shares", "sizes"),
    [(None, [70, 140, 140]), ([0.7, 0.1, 0.2], [70, 10, 20]), ([1, 0, 1], [70, 0, 70])],
)
def test_the_shares_size_the_parts(shares, sizes, tmp_path):
    spec = datasets.DatasetSpec(generator="ar1", length=70, shares=shares)
    datasets.build(spec).save(tmp_path / "data")
    dataset = datasets.Dataset.load(tmp_path / "data")
    assert [len(dataset.part(split)) for split in ("train", "validation", "test")] == sizes


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_longer_series_starts_the_same_and_another_seed_does_not(name):
    make = getattr(datasets, name)
    assert (make(50, noise=0.1) == make(80, noise=0.1)[:50]).all()
    assert abs(make(500) - make(500, seed=1)).max() > make(500).std()


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="length"):
        datasets.lorenz(0)
