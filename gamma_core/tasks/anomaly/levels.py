"""Level shifts: the mean of a window."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gamma_core.arrays import Singles
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import (
    LEAST_SPREAD,
    Deviation,
    Usual,
    UsualRange,
    band_of,
    usual_of,
    widths_for,
)
from gamma_core.tasks.anomaly.sliding import mean_around

_WIDTHS = (1, 4, 16, 64)
_STRETCHES, _STRAIGHT = 16, 0.9  # a line explains this share of the variance of a trend's means


@storable
class Levels(NamedTuple):
    bands: dict[int, UsualRange]  # by width
    kind: str
    weight: float

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        for width, band in self.bands.items():
            yield Deviation(self.kind, width, self.weight * band.excess(mean_around(signal, width)))


def fit_levels(signal: Singles, kind: str = "level", weight: float = 1.5) -> Levels:
    """The more a channel drifted in training, the less its level counts."""
    steadiness, trend = np.array([_drift(channel) for channel in signal], np.float32).T[..., None]
    bands = {}
    for width in widths_for(signal, _WIDTHS):
        centre, spread = usual_of(means := mean_around(signal, width), width)
        bands[width] = band_of(means, Usual(centre, (spread + trend + LEAST_SPREAD) / steadiness))
    return Levels(bands, kind, weight)


def _drift(channel: Singles) -> tuple[float, float]:
    """The share of the variance that lies within the quarters, and the size of a straight trend."""
    known = channel[np.isfinite(channel)].astype(float)
    if len(known) < _STRETCHES:
        return 1, 0
    means = np.array([part.mean() for part in np.array_split(known, _STRETCHES)])
    if means.std() < LEAST_SPREAD:
        return 1, 0
    drift = means.reshape(4, -1).mean(axis=1).var() / known.var()
    is_straight = np.corrcoef(means, np.arange(_STRETCHES))[0, 1] ** 2 > _STRAIGHT
    return max(1 - drift, 0.01), np.ptp(means) if is_straight else 0
