"""Frozen sensors, and stretches filled with a straight line: windows that bend too little."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gamma_core.arrays import Singles
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import (
    Deviation,
    Usual,
    mean_of_known,
    quantile_of_known,
    usual_of,
    widths_for,
)
from gamma_core.tasks.anomaly.sliding import extreme_around, mean_around, padded

_WIDTHS = (8, 32, 128)
_STILLEST = 0.01  # of a channel's mean bend; less than this is none
_ORDINARY_SHARE, _LEAST_SPREAD = 0.99, 0.1


@storable
class Stillness(NamedTuple):
    bend: Singles  # (channel, 1): the mean size of a second difference
    usual: dict[int, Usual]  # by width; centred on the stillest of the ordinary windows

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        bends = _bends(signal) / self.bend
        for width, usual in self.usual.items():
            spreads = usual.standardise(_stillness(bends, width))
            yield Deviation("frozen", width, extreme_around(np.fmax, spreads, width // 2))


def fit_stillness(signal: Singles) -> Stillness:
    bend = mean_of_known(bends := _bends(signal))
    still = Stillness(np.where(bend > 0, bend, np.nan), {})
    for width in widths_for(signal, _WIDTHS):
        stillness = _stillness(bends / still.bend, width)
        spread = usual_of(stillness, width).spread + _LEAST_SPREAD
        still.usual[width] = Usual(quantile_of_known(stillness, _ORDINARY_SHARE), spread)
    return still


def _bends(signal: Singles) -> Singles:
    return np.abs(np.diff(padded(signal, 1, 1), 2))


def _stillness(bends: Singles, width: int) -> Singles:
    return -np.log(mean_around(bends, width) + _STILLEST)
