"""Odd shapes: how far each window is from the nearest unit of a neural gas."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gamma_core.inputs import Series
from gamma_core.kernels.anomaly.windows import farthest_points, window_distances
from gamma_core.models.neural_gas import NeuralGas
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import LEAST_SPREAD, Deviation, Usual, usual_of, widths_for
from gamma_core.tasks.anomaly.faults import isolated_peaks
from gamma_core.tasks.anomaly.sliding import Singles, known_mean, over_windows, padded

WIDTHS = (4, 8, 16, 32, 64, 128, 256, 512)
_TAPS = 32  # a wider window is reduced to this many block means
_MOST_UNITS, _FEWEST_UNITS = 128, 32  # in each of two gases
_WINDOWS_PER_UNIT = 32
_STRETCHES = 8
_FLOOR = 0.02


@storable
class Shapes(NamedTuple):
    """By width: the (channel, unit, tap) units, and their usual distance from new windows."""

    units: dict[int, Singles]
    usual: dict[int, Usual]

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        for width, units in self.units.items():
            rows = known_mean(_distances(signal, width, units), width)
            yield Deviation("shape", width, self.usual[width].standardise(rows))


def fit_shapes(signal: Singles, rng: np.random.Generator) -> tuple[Shapes, list[Deviation]]:
    """The view, and the deviations of the training rows from units that never saw them.

    Faults found on the way are set to NaN in `signal`, so that wider windows never meet them.
    """
    n_units = max(_FEWEST_UNITS, _MOST_UNITS // max(1, len(signal) // 2))
    shapes, held_out = Shapes({}, {}), []
    for width in widths_for(signal, WIDTHS):
        fits = [_fit_channel(channel, width, n_units, rng) for channel in signal]
        shapes.units[width], distances = (np.array(part) for part in zip(*fits, strict=True))
        rows = known_mean(distances, width)
        centre, spread = usual_of(rows)
        shapes.usual[width] = Usual(centre, spread + _FLOOR * centre + LEAST_SPREAD)
        held_out.append(Deviation("shape", width, shapes.usual[width].standardise(rows)))
    return shapes, held_out


def _blocks(signal: Singles, width: int) -> tuple[Singles, int]:
    """The block means that start at each row, from `width − 1` rows before the first."""
    stride = max(1, width // _TAPS)
    return over_windows(np.add, padded(signal, width - 1, width - 1), stride) / stride, stride


def _distances(signal: Singles, width: int, units: Singles, fair: bool = False) -> Singles:
    """The RMS distance of the window that ends at each row, and of `width − 1` beyond the last.

    A missing tap counts as a match, so that a gap cannot raise an alarm; with `fair`, it counts
    as the mean of the others. A window that lacks over half of its taps gives NaN.
    """
    sums, counts = window_distances(*_blocks(signal, width), units)
    taps = units.shape[2]
    return np.sqrt(sums / np.where(2 * counts < taps, np.nan, counts if fair else np.float32(taps)))


def _fit_channel(
    channel: Singles, width: int, n_units: int, rng: np.random.Generator
) -> tuple[Singles, Singles]:
    units, distances = _cross_fit(channel, width, n_units, rng)
    faulty = isolated_peaks(distances, 10 * LEAST_SPREAD)
    if not faulty.any():
        return units, distances
    channel[over_windows(np.add, faulty.astype(np.float32), width) >= width / 2] = np.nan
    return _cross_fit(channel, width, n_units, rng)


def _cross_fit(
    channel: Singles, width: int, n_units: int, rng: np.random.Generator
) -> tuple[Singles, Singles]:
    """Two gases, trained on alternate stretches, and each window's distance from the other one."""
    taps = min(width, _TAPS)
    units = np.zeros((2, 1, n_units, taps), np.float32)
    known = channel == channel
    if np.fmax.reduce(channel) == np.fmin.reduce(channel):
        return units.reshape(-1, taps), np.zeros(len(channel) + width - 1, np.float32)
    blocks, stride = _blocks(channel, width)
    stretches = 2 * np.clip(known.sum() // (4 * width), 1, _STRETCHES // 2)
    sides = (known.cumsum() - 1).clip(0) * stretches // max(1, known.sum()) % 2
    sides = np.pad(sides, width - 1, "edge").astype(np.float32)
    on_second = over_windows(np.add, sides, width) / width
    counts = sliding_window_view(np.isfinite(blocks), width - stride + 1)[:, ::stride].sum(axis=1)
    for side in (0, 1):
        starts = _most_complete(np.where(on_second == side, counts, 0), taps)
        if not len(starts):
            return units.reshape(-1, taps), np.full(len(counts), np.nan, np.float32)
        starts = rng.permutation(starts)[: _WINDOWS_PER_UNIT * n_units]
        units[side] = _train_gas(
            _filled(blocks)[starts + stride * np.arange(taps)[:, None]], n_units, rng
        )
    first, second = (_distances(channel[None], width, gas, fair=True)[0] for gas in units)
    return units.reshape(-1, taps), np.where(on_second > 0.5, first, second)


def _most_complete(counts: NDArray[np.int64], taps: int) -> NDArray[np.int64]:
    """The windows that have at least half of their taps, and as many as most of those have."""
    usable = counts[counts >= taps / 2]
    return np.flatnonzero(counts >= (np.quantile(usable, 0.25) if len(usable) else taps))


def _filled(values: Singles) -> Singles:
    known = np.flatnonzero(values == values)
    return np.interp(np.arange(len(values)), known, values[known]).astype(np.float32)


def _train_gas(taps: Singles, n_units: int, rng: np.random.Generator) -> Singles:
    """Centred units for (tap, window) windows. A far-flung start keeps the rare shapes."""
    taps = taps - taps.mean(axis=0)
    units = taps.T[farthest_points(taps, n_units)]
    if taps.shape[1] > n_units:
        gas = NeuralGas(
            n_units,
            epochs=1,
            horizon=1,
            init=units,
            standardize=False,
            random_state=int(rng.integers(2**32)),
            first_width=0.5,
            weight_rate=(0.3, 0.05),
        )
        windows = np.ascontiguousarray(taps.T, float)
        units = gas.fit(Series(windows, np.array([0, len(windows)]))).prototypes_[:, 0]
    return units.astype(np.float32)
