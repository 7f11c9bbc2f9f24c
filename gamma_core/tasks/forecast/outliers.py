"""Finding the few wild values in training data that would otherwise decide every regression."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from gamma_core.inputs import Floats

_TAIL, _FEWEST_IN_TAIL = 0.01, 3  # the bulk is what lies between the two tails
_WIDTHS = 5  # how far a wild value lies, in widths of the bulk


def tamed(values: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """`values`, (time, channel), with wild ones interpolated over, and the rows that held any.

    A value is wild if it is far from its channel's median, or if it stands out from its
    neighbours by far more than the usual steps between rows. The second finds spikes on a trend.
    """
    repaired, wild_rows = values.copy(), np.zeros(len(values), bool)
    for channel in repaired.T:
        spike = abs(channel - median_filter(channel, 5))
        wild = abs(channel - np.median(channel)) > _limit(channel)
        wild |= spike > _limit(np.diff(channel))
        if wild.any():
            channel[wild] = np.interp(np.flatnonzero(wild), np.flatnonzero(~wild), channel[~wild])
            wild_rows |= wild
    return repaired, wild_rows


def _limit(values: Floats) -> float:
    tail = max(int(_TAIL * len(values)), _FEWEST_IN_TAIL)
    if len(values) < 8 * tail:
        return np.inf
    low, high = np.partition(values, (tail, -tail - 1))[[tail, -tail - 1]]
    # A channel that nearly always holds one value has no bulk to judge the others by.
    return _WIDTHS * (high - low) or np.inf
