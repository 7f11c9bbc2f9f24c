"""Odd shapes: how far each window is from the nearest unit of a neural gas."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gamma_core.arrays import Singles
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import LEAST_SPREAD, Deviation, Usual, usual_of, widths_for
from gamma_core.tasks.anomaly.faults import isolated_peaks
from gamma_core.tasks.anomaly.gases import CrossFit, Gases, block_rows, cross_fit
from gamma_core.tasks.anomaly.sliding import extreme_around, known_mean, over_windows
from gamma_core.tasks.anomaly.timing import Timing, Winners, fit_timing

WIDTHS = (4, 8, 16, 32, 64, 128, 256, 512)
_MOST_UNITS, _FEWEST_UNITS = 128, 32  # in each of two gases
_LEAST_RELATIVE_SPREAD = 0.02
_TIMING_WIDTHS = (128, 256)
_TIMING_WINDOWS = 128  # must fit side by side, or the spread of what follows a unit is luck


@storable
class Shapes(NamedTuple):
    """The view for one width, and the timing that the same winners show."""

    gases: Gases
    usual: Usual  # of windows that the units were not trained on
    timing: Timing | None

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        return self.judge(signal, *self.gases.match(signal))

    def judge(self, signal: Singles, distances: Singles, winners: Winners) -> Iterator[Deviation]:
        width = self.gases.width
        yield Deviation("shape", width, self.usual.standardise(_by_row(distances, width)))
        if self.timing:
            yield Deviation("timing", width, self.timing.spreads(signal, winners[:, : 1 - width]))


def fit_shapes(signal: Singles, rng: np.random.Generator) -> tuple[list[Shapes], list[Deviation]]:
    """A view for each width, and the training rows' deviations from units that never saw them.

    Faults found on the way are set to NaN in `signal`, so that wider windows never meet them.
    """
    n_units = max(_FEWEST_UNITS, _MOST_UNITS // max(1, len(signal) // 2))
    rows = np.isfinite(signal).any(axis=0).sum()
    views: list[Shapes] = []
    held_out: list[Deviation] = []
    for width in widths_for(signal, WIDTHS):
        fits = [_fit_channel(channel, width, n_units, rng) for channel in signal]
        variance, units, distances, winners = map(np.array, zip(*fits, strict=True))
        centre, spread = usual_of(_by_row(distances, width), width)
        usual = Usual(centre, spread + _LEAST_RELATIVE_SPREAD * centre + LEAST_SPREAD)
        times = None
        if width in _TIMING_WIDTHS and rows >= _TIMING_WINDOWS * width:
            times = fit_timing(signal, winners[:, : 1 - width], 2 * n_units, block_rows(width))
        views.append(Shapes(Gases(width, variance, units), usual, times))
        held_out += views[-1].judge(signal, distances, winners)
    return views, held_out


def _by_row(distances: Singles, width: int) -> Singles:
    """The mean over the windows that hold each row.

    Each window first takes the best match of those just beside it, as units exist for only some
    of a pattern's phases.
    """
    if shift := width // 8:
        distances = np.where(np.isnan(distances), np.nan, extreme_around(np.fmin, distances, shift))
    return known_mean(distances, width)


def _fit_channel(channel: Singles, width: int, n_units: int, rng: np.random.Generator) -> CrossFit:
    fit = cross_fit(channel, width, n_units, rng)
    faulty = isolated_peaks(fit.distances, least=10 * LEAST_SPREAD)
    if not faulty.any():
        return fit
    channel[over_windows(np.add, faulty.astype(np.float32), width) >= width / 2] = np.nan
    return cross_fit(channel, width, n_units, rng)
