"""What every view of a signal gives: how far each row is from the usual, in spreads."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gamma_core.arrays import Singles
from gamma_core.storage import storable

# In the channel's standard deviations. Without it, a flawless signal would alarm at rounding.
LEAST_SPREAD = 0.003
_FEW_WINDOWS = 4
_LEAST_SLACK, _ORDINARY_SHARE = 2.5, 0.995


class Deviation(NamedTuple):
    kind: str
    width: int  # the rows in a window
    spreads: Singles  # (channel, time); NaN or negative where there is nothing to report


class SignalView(Protocol):
    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        """One for each width, of a scaled (channel, time) signal."""


@storable
class Usual(NamedTuple):
    """A statistic's centre and spread on ordinary rows, both (channel, 1). NaN if never seen."""

    centre: Singles
    spread: Singles

    def standardise(self, statistic: Singles) -> Singles:
        return (statistic - self.centre) / self.spread


@storable
class UsualRange(NamedTuple):
    """The values of a statistic that count for nothing, as even its recurring peaks reach them."""

    usual: Usual
    slack: Singles  # in spreads, to either side

    def excess(self, statistic: Singles) -> Singles:
        return np.abs(self.usual.standardise(statistic)) - self.slack


def usual_of(statistic: Singles, width: int) -> Usual:
    """The spread is widened where few windows fit side by side, as those understate it."""
    centre = mean_of_known(statistic)
    windows = np.isfinite(statistic).sum(axis=-1, keepdims=True, dtype=np.float32) / width
    doubt = 1 + _FEW_WINDOWS / np.maximum(windows, 1)
    return Usual(centre, doubt * np.sqrt(mean_of_known((statistic - centre) ** 2)))


def band_of(statistic: Singles, usual: Usual) -> UsualRange:
    reached = quantile_of_known(np.abs(usual.standardise(statistic)), _ORDINARY_SHARE)
    return UsualRange(usual, np.maximum(reached, _LEAST_SLACK))


def mean_of_known(values: Singles) -> Singles:
    """For each channel, as (channel, 1). NaN, with no warning, where nothing is known."""
    counts = np.isfinite(values).sum(axis=1, keepdims=True)
    totals = np.nansum(values, axis=1, keepdims=True, dtype=float)
    return (totals / np.where(counts, counts, np.nan)).astype(np.float32)


def quantile_of_known(values: Singles, share: float) -> Singles:
    """As `mean_of_known`, for the value that this share of the known ones does not pass."""
    places = share * (np.isfinite(values).sum(axis=1, keepdims=True) - 1)
    return np.take_along_axis(np.sort(values), places.round().astype(int), axis=1)


def widths_for(signal: Singles, widths: tuple[int, ...]) -> list[int]:
    """Those of `widths` that fit four times into the training rows, and into one sequence."""
    there = np.flatnonzero(np.isfinite(signal).any(axis=0))
    breaks = np.flatnonzero(np.diff(there) > max(widths))
    longest = np.diff(np.r_[-1, breaks, len(there) - 1]).max()
    return [width for width in widths if width <= max(1, min(len(there) // 4, longest))]
