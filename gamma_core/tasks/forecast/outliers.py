"""Finding the few wild values in training data that would otherwise decide every regression."""

import numpy as np
from scipy.ndimage import median_filter

from gamma_core.arrays import Floats, Integers

_TAIL, _FEWEST_IN_TAIL = 0.01, 3  # the bulk is what lies between the two tails
_FAR, _SHARP = 5, 2  # in widths of the bulk of the values, and of the steps between them


def tamed(values: Floats) -> tuple[Floats, Integers]:
    """`values`, (time, channel), with wild ones interpolated over, and the rows that held any.

    A value is wild if it is far from its channel's median, or if it stands out from its
    neighbours by far more than the usual steps between rows. The second finds spikes on a trend.
    """
    repaired, wild_rows = values.copy(), np.zeros(len(values), bool)
    for channel in repaired.T:
        spike = abs(channel - median_filter(channel, 5))
        wild = abs(channel - np.median(channel)) > _FAR * _width(channel)
        wild |= spike > _SHARP * _width(np.diff(channel))
        if wild.any():
            channel[wild] = np.interp(np.flatnonzero(wild), np.flatnonzero(~wild), channel[~wild])
            wild_rows |= wild
    return repaired, np.flatnonzero(wild_rows)


def _width(values: Floats) -> float:
    tail = max(int(_TAIL * len(values)), _FEWEST_IN_TAIL)
    if len(values) < 8 * tail:
        return np.inf
    low, high = np.partition(values, (tail, -tail - 1))[[tail, -tail - 1]]
    # A channel that nearly always holds one value has no bulk to judge the others by.
    return high - low or np.inf
