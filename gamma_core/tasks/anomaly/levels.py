"""Level shifts and frozen sensors: the mean of a window, and how much it moves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import (
    LEAST_SPREAD,
    Deviation,
    Usual,
    mean_of_known,
    usual_of,
    widths_for,
)
from gamma_core.tasks.anomaly.sliding import Singles, mean_around, padded, peak_around

_LEVEL_WIDTHS, _STILL_WIDTHS = (1, 4, 16, 64), (8, 32, 128)
_STILLEST = 0.01  # of a channel's mean step; less movement than this is none


@storable
class Levels(NamedTuple):
    """By width, the usual mean of a window."""

    usual: dict[int, Usual]

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        for width, usual in self.usual.items():
            spreads = np.abs(usual.standardise(mean_around(signal, width)))
            yield Deviation("level", width, 2 * (spreads - 1))


def fit_levels(signal: Singles) -> Levels:
    """The more a channel drifted in training, the less its level counts."""
    steadiness = 1 - np.array([[_drift(channel)] for channel in signal], np.float32)
    levels = Levels({})
    for width in widths_for(signal, _LEVEL_WIDTHS):
        centre, spread = usual_of(mean_around(signal, width))
        levels.usual[width] = Usual(centre, (spread + LEAST_SPREAD) / steadiness)
    return levels


def _drift(channel: Singles) -> float:
    """The share of the variance that lies between the quarters: 15/16 for a straight line."""
    known = channel[channel == channel].astype(float)
    if len(known) < 4 or not known.var():
        return 0
    return min(np.var([part.mean() for part in np.array_split(known, 4)]) / known.var(), 0.99)


@storable
class Stillness(NamedTuple):
    """By width, the stillness that only a hundredth of ordinary windows pass."""

    step: Singles  # (channel, 1): the mean change from one row to the next
    usual: dict[int, Usual]

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        for width, usual in self.usual.items():
            spreads = np.fmax(usual.standardise(_stillness(signal, width, self.step)), 0)
            yield Deviation("frozen", width, peak_around(spreads, width // 2))


def fit_stillness(signal: Singles) -> Stillness:
    step = mean_of_known(np.abs(np.diff(signal)))
    still = Stillness(np.where(step > 0, step, np.nan), {})
    for width in widths_for(signal, _STILL_WIDTHS):
        stillness = _stillness(signal, width, still.step)
        rare = [np.quantile(k, 0.99) if len(k := row[row == row]) else np.nan for row in stillness]
        spread = usual_of(stillness).spread + 0.1
        still.usual[width] = Usual(np.array(rare, np.float32)[:, None], spread)
    return still


def _stillness(signal: Singles, width: int, step: Singles) -> Singles:
    moves = np.abs(np.diff(padded(signal, 1, 0)))
    return -np.log(mean_around(moves, width) / step + _STILLEST)
