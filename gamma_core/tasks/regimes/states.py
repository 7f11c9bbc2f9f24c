"""Turning a signal into states: each step's winner in several nets of its windows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from gamma_core.inputs import Floats, Integers, Series
from gamma_core.models.neural_gas import NeuralGas
from gamma_core.storage import storable
from gamma_core.tasks.regimes.time_scale import WINDOW, find_window

Winners = NDArray[np.int32]  # (step, net), with the units of all nets numbered together

_MOST_COMPONENTS, _COMPONENT_ROWS = 12, 4000
_MOST_TAPS, _MOST_NUMBERS = 16, 48  # in one window
_MOST_STEPS, _LEAST_STEPS_PER_WINDOW = 2**17, 4
_STEPS_PER_UNIT, _MOST_UNITS = (6, 16), 1024
_CHUNK = 2**14
# In standard deviations. Fine nets would tell stretches apart by their rounding errors.
_RESOLUTION = 2.0**-16


class Steps(NamedTuple):
    """Every few rows of a signal, with the bounds of their sequences."""

    sums: Floats  # the running sum of the signal, from 0
    rows: Integers
    firsts: Integers
    ends: Integers

    def starts(self) -> Integers:
        """The first step of each sequence, then the number of steps."""
        return np.append(np.flatnonzero(self.rows == self.firsts), len(self.rows))

    def to_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each step, repeated for each of its rows."""
        return values.repeat(np.diff(self.rows, append=len(self.sums) - 1))

    def windows(self, chosen: Integers | slice, width: int, shape_only: bool) -> Floats:
        """(step, number): block means of the `width` rows around each step.

        A window moves inwards at the ends of its sequence, and repeats one that is too short.
        """
        taps = min(width, _MOST_TAPS, _MOST_NUMBERS // self.sums.shape[1])
        rows, first, end = (column[chosen, None] for column in self[1:])
        shift = np.maximum(np.minimum(rows - width // 2, end - width) - first, 0)
        low = first + (shift + np.arange(taps) * width // taps) % (end - first)
        high = np.minimum(low + width // taps, end)
        means = (self.sums[high] - self.sums[low]) / (high - low)[..., None]
        if not shape_only:
            return means.reshape(len(rows), -1)
        shapes = (means - means.mean(axis=1, keepdims=True)).reshape(len(rows), -1)
        return shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + _RESOLUTION)


@storable
class WindowNets(NamedTuple):
    """Nets of one kind of window: its values or, with `shape_only`, without level and size."""

    width: int
    shape_only: bool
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
        return _steps(_project(series.values, self.mean, self.axes), series, self.hop)

    def winners(self, steps: Steps) -> Winners:
        sizes = [len(net.prototypes_) for view in self.views for net in view.nets]
        winners = np.empty((len(steps.rows), len(sizes)), np.int32)
        for at in range(0, len(winners), _CHUNK):
            chunk, columns = slice(at, at + _CHUNK), []
            for width, shape_only, nets in self.views:
                windows = _one_sequence(steps.windows(chunk, width, shape_only))
                columns += [net.predict(windows) for net in nets]
            winners[chunk] = np.transpose(columns) + np.cumsum([0, *sizes[:-1]])
        return winners

    def count_units(self) -> int:
        return sum(len(net.prototypes_) for view in self.views for net in view.nets)


def fit_coder(
    series: Series, mean: Floats, scale: Floats, window: int | None, rng: np.random.Generator
) -> tuple[StateCoder, Steps]:
    """The coder, and the steps of `series`. Without a `window`, the signal gives it."""
    axes = _principal_axes(series.values, mean, scale, rng)
    signal = _project(series.values, mean, axes)
    window = window or find_window(signal)
    hop = max(window // WINDOW, -(-len(signal) // _MOST_STEPS))
    steps = _steps(signal, series, hop)
    views = [
        WindowNets(width, shape_only, _draw_nets(steps, width, shape_only, rng))
        for width in (max(window // 2, 2), window)
        for shape_only in (False, True)
    ]
    return StateCoder(mean, axes, window, hop, views), steps


def _draw_nets(
    steps: Steps, width: int, shape_only: bool, rng: np.random.Generator
) -> list[NeuralGas]:
    nets, count = [], len(steps.rows)
    for share in _STEPS_PER_UNIT:
        size = max(min(count, _MOST_UNITS * min(_STEPS_PER_UNIT)) // share, 2)
        units = steps.windows(rng.choice(count, size, replace=size > count), width, shape_only)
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
    return np.round(np.concatenate(parts) / _RESOLUTION) * _RESOLUTION


def _steps(signal: Floats, series: Series, hop: int) -> Steps:
    rows = np.flatnonzero(series.positions() % hop == 0)
    sequence = np.searchsorted(series.starts, rows, side="right")
    sums = np.pad(signal.cumsum(axis=0), ((1, 0), (0, 0)))
    return Steps(sums, rows, series.starts[sequence - 1], series.starts[sequence])


def _one_sequence(values: Floats) -> Series:
    return Series(values, np.array([0, len(values)]))
