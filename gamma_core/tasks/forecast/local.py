"""A local model: a neural gas on gamma-memory states, with a quadratic regression in each unit.

It forecasts a few rows ahead, and goes further by reading its own forecasts. After the local linear
maps of Martinetz, Berkovich and Schulten (1993).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from gamma_core.inputs import Floats, Integers, Series
from gamma_core.kernels.forecast.local import add_regressions, nearest_units, quadratic_terms
from gamma_core.models.neural_gas import NeuralGas
from gamma_core.storage import storable
from gamma_core.tasks.forecast.history import History
from gamma_core.tasks.forecast.memory import find_axes, gamma_filter

_BLENDED = 4  # units that speak for a state
_MARGIN = 0.1  # of the training range, by which forecasts may leave it
_MOST_UNITS = 1000


@storable
class LocalDesign(NamedTuple):
    """What is chosen for a local model."""

    order: int
    beta: float
    step: int  # rows that are forecast at once
    whitening: float  # 0 weighs a state's axes by their strength, which suits noise; 1 equally
    penalty: float  # a multiple of each unit's residual variance
    rows_per_term: float  # sets the number of units, unless that is given
    drifts: bool = False  # states and forecasts are measured from the mean of the window
    n_units: int | None = None


@storable
class LocalModel(NamedTuple):
    design: LocalDesign
    to_state: Floats  # (channel × window, axis)
    linear: Floats  # (channel × window, channel × step): the forecast that the units correct
    units: Floats  # (unit, axis)
    stretches: Floats  # (unit, axis): from a state's offset to the inputs of a unit's regression
    coefficients: Floats  # (unit, channel × step, term)
    farthest: float  # of any training state from its nearest unit
    bounds: Floats  # (2, channel, 1)

    def window(self) -> int:
        return len(self.to_state) // self.bounds.shape[1]

    def run(self, history: History, rows: Integers, steps: int) -> tuple[Floats, Floats]:
        """The forecast of every channel, and the trust in each step, (row, step).

        Trust falls from 1 to 0 as a state goes further from all units than any did in training.
        """
        window, step, by_axis = self.window(), self.design.step, self.units.T.copy()
        path = np.empty((len(rows), len(history.values), window + steps + step))
        path[..., :window] = _windows(history, rows, window)
        gaps = []
        for at in range(0, steps, step):
            level = _level(path[..., at : at + window], self.design)
            flat = (path[..., at : at + window] - level).reshape(len(rows), -1)
            states, ahead = flat @ self.to_state, flat @ self.linear
            nearest, distances, weights = _blend(states, by_axis)
            add_regressions(
                states, nearest, weights, self.units, self.stretches, self.coefficients, ahead
            )
            ahead = ahead.reshape(len(rows), -1, step).clip(*self.bounds) + level
            path[..., at + window : at + window + step] = ahead
            gaps.append(distances[:, 0])
        trust = (2 - np.transpose(gaps) / self.farthest).clip(0, 1)
        return path[..., window : window + steps].swapaxes(0, 1), trust


def fit_local(
    history: History, rows: Integers, design: LocalDesign, seed: int, winners: Integers | None
) -> LocalModel:
    """Learn from `rows`. With a net's `winners` at every row, its units take the gas's place."""
    windows = _windows(history, rows, len(gamma_filter(design.order, design.beta)))
    level = _level(windows, design)
    windows -= level
    ahead = history.after(rows, design.step).swapaxes(0, 1) - level
    flat, wanted = windows.reshape(len(rows), -1), ahead.reshape(len(rows), -1)
    whitened, strengths = find_axes(windows, design.order, design.beta)
    taps = flat @ whitened
    slopes = taps.T @ wanted / len(rows)  # least squares, since the taps are white
    # Units are found in a space half as whitened as the one that their regressions see.
    metric = strengths ** (1 - design.whitening / 2)
    metric /= np.linalg.norm(metric)
    states = taps[:, : len(metric)] * metric
    if winners is None:
        fitting = len(rows) / (design.rows_per_term * _n_terms(len(metric)))
        units = _gas(states, design.n_units or int(np.clip(fitting, 1, _MOST_UNITS)), seed)
    else:
        units = _centres(states, winners[rows])
    stretch = strengths ** (1 - design.whitening) / metric
    learned = _fit_units(states, wanted - taps @ slopes, units, stretch, design.penalty)
    low, high = ahead.min(axis=(0, 2))[:, None], ahead.max(axis=(0, 2))[:, None]
    bounds = np.array([low - _MARGIN * (high - low), high + _MARGIN * (high - low)])
    to_state = whitened[:, : len(metric)] * metric
    return LocalModel(design, to_state, whitened @ slopes, units, *learned, bounds)


def _windows(history: History, rows: Integers, window: int) -> Floats:
    """(row, channel, time), oldest first."""
    return np.ascontiguousarray(history.before(rows, np.arange(window)[::-1]).swapaxes(0, 1))


def _level(windows: Floats, design: LocalDesign) -> Floats | float:
    return windows.mean(axis=2, keepdims=True) if design.drifts else 0.0


def _n_terms(axes: int) -> int:
    return (axes + 1) * (axes + 2) // 2


def _gas(states: Floats, n_units: int, seed: int) -> Floats:
    """A sample is enough: the units only need to spread over the states."""
    sample = np.random.default_rng(seed).permutation(states)[: 1000 + 4 * n_units]
    gas = NeuralGas(min(n_units, len(sample)), standardize=False, random_state=seed, n_jobs=1)
    gas.fit(Series(sample, np.array([0, len(sample)])))
    return np.ascontiguousarray(gas.prototypes_[:, 0])


def _centres(states: Floats, winners: Integers) -> Floats:
    _, groups, counts = np.unique(winners, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(groups, axis) / counts for axis in states.T])


def _blend(states: Floats, units_by_axis: Floats) -> tuple[Integers, Floats, Floats]:
    """Each state's nearest units, their distances d, and their weights.

    A weight is 1/d³ less that of the first unit left out, so a unit fades before it is replaced.
    """
    shape = (len(states), _BLENDED + 1)
    nearest, squares = np.empty(shape, np.int64), np.empty(shape)
    nearest_units(states, units_by_axis, nearest, squares)
    distances = np.sqrt(squares.clip(1e-24, 1e300))
    closeness = distances[:, :1] / distances
    closeness *= closeness * closeness
    weights = closeness[:, :-1] - closeness[:, -1:]
    weights[:, 0] += 1e-12
    return nearest, distances, weights / weights.sum(axis=1, keepdims=True)


def _fit_units(
    states: Floats, wanted: Floats, units: Floats, stretch: Floats, penalty: float
) -> tuple[Floats, Floats, float]:
    """The stretches, the coefficients and the farthest distance of a `LocalModel`."""
    nearest, distances, weights = _blend(states, units.T.copy())
    rows, ranks = np.nonzero(weights)
    by_unit = np.argsort(nearest[rows, ranks].astype(np.uint16), kind="stable")
    rows, ranks = rows[by_unit], ranks[by_unit]
    owners, roots = nearest[rows, ranks], np.sqrt(weights[rows, ranks])
    counts = np.bincount(owners, minlength=len(units))
    radii = np.sqrt(np.bincount(owners, distances[rows, ranks] ** 2, len(units)) / counts.clip(1))
    stretches = stretch / radii.clip(1e-9)[:, None]
    states, wanted = states[rows], wanted[rows] * roots[:, None]
    coefficients = np.zeros((len(units), wanted.shape[1], _n_terms(len(stretch))))
    for unit, end in enumerate(counts.cumsum()):
        if counts[unit]:
            own, terms = (
                slice(end - counts[unit], end),
                np.empty((counts[unit], coefficients.shape[2])),
            )
            quadratic_terms(states[own], units[unit], stretches[unit], roots[own], terms)
            coefficients[unit] = _adaptive_ridge(terms, wanted[own], penalty).T
    return stretches, coefficients, float(distances[:, 0].max())


def _adaptive_ridge(terms: Floats, wanted: Floats, penalty: float) -> Floats:
    """A first, light ridge measures the noise, and the second is penalised in proportion."""
    gram, right = terms.T @ terms, terms.T @ wanted
    count, floor, identity = gram[0, 0] * wanted.shape[1], 1e-13 * gram.trace(), np.eye(len(gram))
    light = dposv(gram + (floor + 1e-3 * np.vdot(wanted, wanted) / count) * identity, right)[1]
    left = wanted - terms @ light
    return dposv(gram + (0.01 * floor + penalty * np.vdot(left, left) / count) * identity, right)[1]
