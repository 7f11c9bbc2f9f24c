"""Events that come early or late: a step that the window before it gives no reason to expect.

An early heartbeat has an ordinary shape. What gives it away is that it follows a window after
which the signal has always stayed flat.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Singles
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import (
    LEAST_SPREAD,
    Usual,
    UsualRange,
    band_of,
    mean_of_known,
    usual_of,
)
from gamma_core.tasks.anomaly.sliding import mean_around, over_windows, padded

_PRIOR_VISITS = 5  # the spread of all units counts as so many visits to each
_LEAST_SURPRISE = 0.05  # added to its spread, which is 0 for a flawless rhythm

Winners = NDArray[np.int16]  # (channel, time): for the window that ends at each row, or −1


@storable
class Timing(NamedTuple):
    """What follows each unit, as (channel, unit), with NaN last for windows that have no winner."""

    block: int  # a step is from the mean of this many rows to the mean of the next as many
    mean: Singles
    spread: Singles
    band: UsualRange

    def spreads(self, signal: Singles, winners: Winners) -> Singles:
        surprise = _surprise(
            _steps(signal, self.block), winners, self.mean, self.spread, self.block
        )
        return self.band.excess(surprise)


def fit_timing(signal: Singles, winners: Winners, n_units: int, block: int) -> Timing:
    """`winners` are from units that were not trained on these rows."""
    steps = _steps(signal, block)
    winners = np.where(np.isnan(steps), -1, winners)

    def totals(values: Singles) -> Singles:
        sums = [
            np.bincount(w[w >= 0], v[w >= 0], n_units) for w, v in zip(winners, values, strict=True)
        ]
        return padded(np.array(sums, np.float32), 0, 1)

    hits = totals(np.ones_like(steps))  # a visit lasts about one block
    mean = totals(steps) / (hits + block)
    errors = np.abs(steps - np.take_along_axis(mean, winners, axis=1))
    prior = _PRIOR_VISITS * block
    spread = (totals(errors) + prior * mean_of_known(errors)) / (
        np.maximum(hits - block, 0) + prior
    )
    spread += LEAST_SPREAD
    surprise = _surprise(steps, winners, mean, spread, block)
    usual = usual_of(surprise, 2 * block)
    return Timing(
        block, mean, spread, band_of(surprise, Usual(usual.centre, usual.spread + _LEAST_SURPRISE))
    )


def _steps(signal: Singles, block: int) -> Singles:
    """From the block that ends at each row to the block after it."""
    means = over_windows(np.add, padded(signal, block - 1, block), block) / block
    return means[:, block:] - means[:, :-block]


def _surprise(
    steps: Singles, winners: Winners, mean: Singles, spread: Singles, block: int
) -> Singles:
    expected, usual = (np.take_along_axis(table, winners, axis=1) for table in (mean, spread))
    errors = padded(np.abs(steps - expected) / usual, block // 2, 0)[:, : steps.shape[1]]
    return mean_around(errors, 2 * block)
