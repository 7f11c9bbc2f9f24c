"""Putting every channel on one scale, whatever its units and its faults."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats, Singles
from gamma_core.inputs import mean_and_spread
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.faults import far_values, isolated_peaks

_FARTHEST = 1e6  # in standard deviations; the squares of all that follows fit in float32
# A channel that never varied has no scale, so any real change counts the same: as this much.
_ANY_CHANGE, _NO_CHANGE = 0.1, 1e-6


@storable
class Scaling(NamedTuple):
    """All (channel, 1). A channel with no values has NaN, and so stays missing."""

    mean: Floats
    spread: Floats  # 0 for a constant channel
    low: Floats  # the range of the training rows, in the input's units
    high: Floats

    def apply(self, values: Floats) -> Singles:
        """(time, channel) in the input's units, as a scaled (channel, time) signal."""
        constant = self.spread == 0
        change = np.subtract(values.T, self.mean, order="C")
        if constant.any():
            changed = np.abs(change) > _NO_CHANGE * np.abs(self.mean)
            change = np.where(constant, _ANY_CHANGE * np.sign(change) * changed, change)
        spread = np.where(constant, 1, self.spread)
        return (change.clip(-_FARTHEST * spread, _FARTHEST * spread) / spread).astype(np.float32)

    def outside(self, values: Floats, ranges: float = 0) -> NDArray[np.bool_]:
        """(channel, time): beyond the training rows' range, by so many times its width."""
        rounding = np.where(self.spread == 0, _NO_CHANGE * np.abs(self.mean), 0)
        margin = ranges * (self.high - self.low) + rounding
        return (self.low - margin > values.T) | (self.high + margin < values.T)


def fit_scaling(values: Floats) -> Scaling:
    """Values that are plainly faults are left out, and so lie `outside`."""
    facts = np.full((4, values.shape[1], 1), np.nan)
    for channel, column in enumerate(values.T):
        known = column[np.isfinite(column)]
        if len(known):
            known = known[~far_values(known)]
            known = known[~isolated_peaks(np.abs(known - np.median(known)))]
            mean, spread = mean_and_spread(known[:, None])
            facts[:, channel, 0] = mean[0], spread[0], known.min(), known.max()
    return Scaling(*facts)
