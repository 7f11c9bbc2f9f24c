"""Laying sequences out on one line, and weighing it a piece at a time."""

from collections.abc import Callable

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.inputs import Series
from gamma_core.tasks.anomaly.evidence import Evidence

_CELLS_AT_ONCE = 2**16  # so that a piece's arrays stay in the cache
_FEWEST_REACHES = 8  # in a piece, which is weighed with one more on each side
_TRAINING_CELLS, _TRAINING_PIECE = 2**18, 4096


def scan(series: Series, reach: int, weigh: Callable[[Floats], Evidence]) -> Evidence:
    """The evidence for every row. Missing rows keep the sequences out of each other's reach."""
    places = _places(series, reach)
    step = max(_CELLS_AT_ONCE // series.values.shape[1], _FEWEST_REACHES * reach)
    parts = []
    for first in range(0, places[-1] + 1, step):
        begin, end = max(0, first - reach), min(first + step + reach, places[-1] + 1)
        inner = places[slice(*np.searchsorted(places, [first, first + step]))] - begin
        parts.append([part[inner] for part in weigh(_laid_out(series, places, begin, end))])
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def training_rows(series: Series, gap: int) -> Floats:
    """The rows on one line or, if they are many, evenly spaced pieces of it, `gap` rows apart."""
    places, channels = _places(series, gap), series.values.shape[1]
    pieces, length = max(4, _TRAINING_CELLS // channels // _TRAINING_PIECE), places[-1] + 1
    if length <= pieces * _TRAINING_PIECE:
        return _laid_out(series, places, 0, length)
    line = np.full((pieces, _TRAINING_PIECE + gap, channels), np.nan)
    for piece, begin in zip(
        line, np.linspace(0, length - _TRAINING_PIECE, pieces, dtype=int), strict=True
    ):
        piece[:-gap] = _laid_out(series, places, begin, begin + _TRAINING_PIECE)
    return line.reshape(-1, channels)[:-gap]


def _places(series: Series, gap: int) -> Integers:
    sequence = np.repeat(np.arange(len(series.starts) - 1), np.diff(series.starts))
    return np.arange(len(series.values)) + gap * sequence


def _laid_out(series: Series, places: Integers, begin: int, end: int) -> Floats:
    rows = slice(*np.searchsorted(places, [begin, end]))
    line = np.full((end - begin, series.values.shape[1]), np.nan)
    line[places[rows] - begin] = series.values[rows]
    return line
