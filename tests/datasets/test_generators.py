from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from gamma_core import datasets
from gamma_core.datasets.generators import SYSTEMS, generate
from gamma_core.errors import InputError
from tests.naive.generators import mackey_glass


def test_mackey_glass_equals_plain_runge_kutta():
    np.testing.assert_allclose(datasets.mackey_glass(300)[:, 0], mackey_glass(300), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "slope"),
    [
        ("rossler", lambda x, y, z: (-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7))),
        ("lorenz", lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3)),
    ],
)
def test_each_state_leads_to_the_next(name, slope):
    observed, states = generate(name, 60)
    assert (observed[:, 0] == states[:, 0]).all()
    for now, then in pairwise(states):
        exact = solve_ivp(lambda _, u: slope(*u), (0, SYSTEMS[name].interval), now, rtol=1e-9)
        np.testing.assert_allclose(then, exact.y[:, -1], atol=5e-3)


@pytest.mark.parametrize("name", SYSTEMS)
def test_noise_is_a_share_of_the_spread_and_leaves_the_state_alone(name):
    clean, state = generate(name, 5000)
    noisy, same_state = generate(name, 5000, noise=0.1)
    assert (state == same_state).all()
    assert (noisy - clean).std() / clean.std() == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_longer_series_starts_the_same_and_another_seed_does_not(name):
    make = getattr(datasets, name)
    assert (make(50, noise=0.1) == make(80, noise=0.1)[:50]).all()
    assert abs(make(500) - make(500, seed=1)).max() > make(500).std()


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="length"):
        datasets.lorenz(0)
