"""Neural gases over a channel's sliding windows."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gamma_core.arrays import Singles
from gamma_core.inputs import Series
from gamma_core.kernels.anomaly.windows import farthest_points, gain, window_distances
from gamma_core.models.neural_gas import NeuralGas
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import LEAST_SPREAD
from gamma_core.tasks.anomaly.sliding import over_windows, padded
from gamma_core.tasks.anomaly.timing import Winners

_TAPS = 32  # a wider window is reduced to this many block means
_WIDEST_TEMPERED = 64
_FEWEST_TAPS = 0.75  # the share that a window must have
_WINDOWS_PER_UNIT = 32
_STRETCHES = 8


@storable
class Gases(NamedTuple):
    """What each channel's windows of one width look like."""

    width: int
    variance: Singles  # (channel,): the usual one within a window; 0 where they are not tempered
    units: Singles  # (channel, unit, tap)

    def match(self, signal: Singles, lenient: bool = True) -> tuple[Singles, Winners]:
        """The RMS distance and winner of each window that holds a row, in the order of their ends.

        It is over the known taps. A window that lacks too many has NaN, and the winner −1.
        """
        blocks, stride = _blocks(signal, self.width), block_rows(self.width)
        sums, counts, winners = window_distances(blocks, stride, self.variance, self.units, lenient)
        lacking = counts < _FEWEST_TAPS * self.units.shape[2]
        distances = np.sqrt(sums / np.where(lacking, np.nan, counts))
        return distances, np.where(lacking, -1, winners.astype(np.int16))


class CrossFit(NamedTuple):
    """Two gases for one channel, and each window's match in the one that was not trained on it."""

    variance: np.floating
    units: Singles
    distances: Singles
    winners: Winners


def block_rows(width: int) -> int:
    return max(1, width // _TAPS)


def cross_fit(channel: Singles, width: int, n_units: int, rng: np.random.Generator) -> CrossFit:
    """Train two gases of `n_units` on alternate stretches of a channel."""
    blocks, stride = _blocks(channel, width), block_rows(width)
    windows, taps = sliding_window_view(blocks, width - stride + 1)[:, ::stride], width // stride
    counts = over_windows(np.add, np.isfinite(blocks).astype(np.float32), taps, stride)
    second = _share_in_second(channel, width)
    sides = [np.flatnonzero((second == side) & (counts >= _FEWEST_TAPS * taps)) for side in (0, 1)]
    variance, trainable = np.float32(0), all(map(len, sides))
    if not trainable or np.nanmin(channel) == np.nanmax(channel):
        units = np.zeros((2 * n_units, taps), np.float32)
        distances = np.full(len(windows), 0 if trainable else np.nan, np.float32)
        return CrossFit(variance, units, distances, np.full(len(windows), -1, np.int16))
    _fill_gaps(blocks)
    samples = [windows[rng.permutation(side)[: _WINDOWS_PER_UNIT * n_units]] for side in sides]
    samples = [sample - sample.mean(axis=1, keepdims=True) for sample in samples]
    if width <= _WIDEST_TEMPERED:
        variance += np.square(np.concatenate(samples)).mean() + LEAST_SPREAD**2
        samples = [s * gain(np.square(s).mean(axis=1, keepdims=True), variance) for s in samples]
    both = Gases(width, np.full(2, variance), np.array([_train(s, n_units, rng) for s in samples]))
    distances, winners = both.match(np.array([channel, channel]), lenient=False)
    winners[1, winners[1] >= 0] += n_units
    other = (second <= 0.5).astype(int), np.arange(len(second))
    return CrossFit(variance, both.units.reshape(-1, taps), distances[other], winners[other])


def _blocks(signal: Singles, width: int) -> Singles:
    """The block means that start at each row, from `width − 1` before the first."""
    rows = block_rows(width)
    return over_windows(np.add, padded(signal, width - 1, width - 1), rows) / rows


def _share_in_second(channel: Singles, width: int) -> Singles:
    """Deal the known rows out in stretches, and give each window's share in the second set."""
    known = np.isfinite(channel).cumsum()
    stretches = 2 * np.clip(known[-1] // (4 * width), 1, _STRETCHES // 2)
    sides = (known - 1).clip(0) * stretches // max(1, known[-1]) % 2
    return over_windows(np.add, np.pad(sides.astype(np.float32), width - 1, "edge"), width) / width


def _fill_gaps(values: Singles) -> None:
    missing, known = np.flatnonzero(np.isnan(values)), np.flatnonzero(~np.isnan(values))
    values[missing] = np.interp(missing, known, values[known])


def _train(windows: Singles, n_units: int, rng: np.random.Generator) -> Singles:
    """The units start far apart, and so keep the rare shapes."""
    units = windows[farthest_points(np.ascontiguousarray(windows.T), n_units)]
    if len(windows) <= n_units:
        return units
    seed = int(rng.integers(2**32))
    gas = NeuralGas(n_units, init=units, standardize=False, random_state=seed, n_jobs=1)
    gas.fit(Series(np.ascontiguousarray(windows, float), np.array([0, len(windows)])))
    return gas.prototypes_[:, 0].astype(np.float32)
