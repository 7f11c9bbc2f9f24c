"""Finding the faults in training data, so that they are neither learned nor set a scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_STRETCHES = 8
_RECURRING = 3  # what comes up in this many stretches is part of the signal
_MARGIN = 3
_MOST_FAULTS = 0.05
_FAR = 30  # times the width of the bulk
_MOST_FAR = 0.25  # of the rows; more are a state of the signal


def isolated_peaks(statistic: NDArray[Any], least: float = 0) -> NDArray[np.bool_]:
    """Where a statistic rises three times as far as its recurring peaks do, and by `least`.

    Nothing is isolated if it fills over 5% of the rows, or lasts to the end: that is a new state.
    """
    known = statistic[np.isfinite(statistic)]
    if len(known) >= 4 * _STRETCHES:
        peaks = np.maximum.reduceat(known, np.arange(_STRETCHES) * len(known) // _STRETCHES)
        usual = np.median(known)
        limit = usual + _MARGIN * (np.sort(peaks)[-_RECURRING] - usual) + least
        if (known > limit).mean() <= _MOST_FAULTS and (known[-_STRETCHES:] <= limit).any():
            return statistic > limit
    return np.zeros(len(statistic), bool)


def far_values(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Codes such as −9999, and overflows, however often they come.

    The bulk is that of the distinct values, so a channel that is mostly 0 keeps the others.
    """
    distinct = np.unique(values)
    trimmed = max(1, int(_MOST_FAULTS * len(distinct)))
    bulk = distinct[trimmed:-trimmed]
    if len(bulk) < 3:
        return np.zeros(len(values), bool)
    margin = _FAR * (bulk[-1] - bulk[0])
    far = (values < bulk[0] - margin) | (values > bulk[-1] + margin)
    return far & (far.mean() < _MOST_FAR)
