"""Turning a signal into states: each step's winner in several nets of its windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from gamma_core.arrays import Floats, Integers
from gamma_core.inputs import Series
from gamma_core.models.neural_gas import NeuralGas
from gamma_core.storage import storable
from gamma_core.tasks.regimes.time_scale import WINDOW, find_window
from gamma_core.tasks.regimes.windows import RESOLUTION, Steps, make_steps

Winners = NDArray[np.int32]  # (step, net), with the units of all nets numbered together

_MOST_COMPONENTS, _COMPONENT_ROWS = 12, 4000
_MOST_STEPS, _LEAST_STEPS_PER_WINDOW = 2**17, 4
_STEPS_PER_UNIT, _MOST_UNITS = (6, 16), 1024
_BLUR = 0.1  # a share of the mean squared distance between units
_CHUNK = 2**14
# What the nets see: an aspect of the window, or of its middle half.
_VIEWS = (("values", 1), ("values", 2), ("shape", 1), ("shape", 2), ("summary", 2))


@storable
class WindowNets(NamedTuple):
    """The nets that see one aspect of the windows of one width."""

    width: int
    aspect: str
    nets: list[NeuralGas]


@storable
class StateCoder(NamedTuple):
    """What turns rows into steps, and steps into winners."""

    mean: Floats
    axes: Floats  # (channel, component)
    window: int  # in rows
    hop: int  # rows from step to step
    views: list[WindowNets]

    @property
    def reach(self) -> int:
        """The time scale in steps. Steps closer than this share units by their overlap alone."""
        return max(round(self.window / self.hop), _LEAST_STEPS_PER_WINDOW)

    def steps(self, series: Series) -> Steps:
        return make_steps(_project(series.values, self.mean, self.axes), series, self.hop)

    def winners(self, steps: Steps) -> Winners:
        sizes = [len(net.prototypes_) for view in self.views for net in view.nets]
        winners = np.empty((len(steps.rows), len(sizes)), np.int32)
        for at in range(0, len(winners), _CHUNK):
            chunk, columns = slice(at, at + _CHUNK), []
            for width, aspect, nets in self.views:
                windows = _one_sequence(steps.windows(chunk, width, aspect))
                columns += [net.predict(windows) for net in nets]
            winners[chunk] = np.transpose(columns) + np.cumsum([0, *sizes[:-1]])
        return winners

    def count_units(self) -> int:
        return sum(len(net.prototypes_) for view in self.views for net in view.nets)

    def blur(self, hits: Floats) -> Floats:
        """(group, unit): the hits of each view's coarse net, shared among the units nearby.

        Units crowd where the signal lingers, and there they resolve differences that are trifling
        beside its range.
        """
        parts, stop = [], 0
        for view in self.views:
            stop += sum(len(net.prototypes_) for net in view.nets)
            units = view.nets[-1].prototypes_[:, 0]
            distances = cdist(units, units, "sqeuclidean")
            shares = softmax(-distances / (_BLUR * distances.mean() + RESOLUTION**2), axis=1)
            parts.append(hits[:, stop - len(units) : stop] @ shares)
        return np.hstack(parts)


def count_hits(winners: Winners, groups: Integers, n_units: int) -> Floats:
    """(group, unit): how many of each group's steps a unit won."""
    places = (groups[:, None] * n_units + winners).ravel()
    hits = np.bincount(places, minlength=(groups.max() + 1) * n_units)
    return hits.reshape(-1, n_units).astype(float)


def fit_coder(
    series: Series, mean: Floats, scale: Floats, window: int | None, rng: np.random.Generator
) -> tuple[StateCoder, Steps]:
    """The coder, and the steps of `series`. Without a `window`, the signal gives it."""
    axes = _principal_axes(series.values, mean, scale, rng)
    signal = _project(series.values, mean, axes)
    window = window or find_window(signal)
    hop = max(window // WINDOW, -(-len(signal) // _MOST_STEPS))
    steps = make_steps(signal, series, hop)
    views = [
        WindowNets(width, aspect, _draw_nets(steps, width, aspect, rng))
        for aspect, width in ((aspect, max(window // part, 2)) for aspect, part in _VIEWS)
    ]
    return StateCoder(mean, axes, window, hop, views), steps


def _draw_nets(steps: Steps, width: int, aspect: str, rng: np.random.Generator) -> list[NeuralGas]:
    nets, count = [], len(steps.rows)
    for share in _STEPS_PER_UNIT:
        size = max(min(count, _MOST_UNITS * min(_STEPS_PER_UNIT)) // share, 2)
        units = steps.windows(rng.choice(count, size, replace=size > count), width, aspect)
        net = NeuralGas(size, order=0, epochs=0, init=units, horizon=1, standardize=False)
        nets.append(net.fit(_one_sequence(units)))
    return nets


def _principal_axes(
    values: Floats, mean: Floats, scale: Floats, rng: np.random.Generator
) -> Floats:
    """The matrix that standardises the channels and, of many, keeps the main components."""
    if len(mean) <= _MOST_COMPONENTS:
        return np.diag(1 / scale)
    sample = rng.choice(values, min(len(values), _COMPONENT_ROWS), replace=False)
    seed = int(rng.integers(2**31))
    axes = randomized_svd((sample - mean) / scale, _MOST_COMPONENTS, random_state=seed)[2]
    return axes.T / scale[:, None]


def _project(values: Floats, mean: Floats, axes: Floats) -> Floats:
    parts = [(values[at : at + _CHUNK] - mean) @ axes for at in range(0, len(values), _CHUNK)]
    return np.round(np.concatenate(parts) / RESOLUTION) * RESOLUTION


def _one_sequence(values: Floats) -> Series:
    return Series(values, np.array([0, len(values)]))
