"""What every view of a signal gives: how far each row is from the usual, in spreads."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gamma_core.storage import storable
from gamma_core.tasks.anomaly.sliding import Singles

# In the channel's standard deviations. Without it, a flawless signal would alarm at rounding.
LEAST_SPREAD = 0.003


class Deviation(NamedTuple):
    kind: str
    width: int  # the rows in a window
    spreads: Singles  # (channel, time); NaN or negative where there is nothing to report


class View(Protocol):
    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        """One for each width, of a scaled (channel, time) signal."""


@storable
class Usual(NamedTuple):
    """A statistic's centre and spread on ordinary rows, both (channel, 1). NaN if never seen."""

    centre: Singles
    spread: Singles

    def standardise(self, statistic: Singles) -> Singles:
        return (statistic - self.centre) / self.spread


def mean_of_known(values: Singles) -> Singles:
    """Along the last axis, which is kept. NaN, with no warning, where nothing is known."""
    counts = (values == values).sum(axis=-1, keepdims=True)
    totals = np.nansum(values, axis=-1, keepdims=True, dtype=float)
    return (totals / np.where(counts, counts, np.nan)).astype(np.float32)


def usual_of(statistic: Singles) -> Usual:
    centre = mean_of_known(statistic)
    return Usual(centre, np.sqrt(mean_of_known((statistic - centre) ** 2)))


def widths_for(signal: Singles, widths: tuple[int, ...]) -> list[int]:
    """Those of `widths` that fit four times into the training rows, and twice between gaps."""
    there = np.flatnonzero((signal == signal).any(axis=0))
    breaks = np.flatnonzero(np.diff(there) > max(widths))
    longest = np.diff(np.r_[-1, breaks, len(there) - 1]).max()
    return [
        width for width in widths if width == 1 or (4 * width <= len(there) and width <= longest)
    ]
