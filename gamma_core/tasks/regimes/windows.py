"""The window around each step of a signal, and the aspects of it that nets see."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats, Integers
from gamma_core.inputs import Series

# In standard deviations. Fine nets would tell stretches apart by their rounding errors.
RESOLUTION = 2.0**-16
_QUIET = 0.01  # spreads below this count as alike
_MOST_TAPS, _MOST_NUMBERS = 16, 48  # in one window


def _shape(windows: Floats) -> Floats:
    """Without level or size."""
    centred = windows - windows.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=(1, 2), keepdims=True) + RESOLUTION)


def _summary(windows: Floats) -> Floats:
    """Level, spread and roughness, which are all that tells one noise from another."""
    spreads = windows.std(axis=1), abs(np.diff(windows, axis=1)).mean(axis=1)
    return np.hstack([windows.mean(axis=1), *np.log(np.add(spreads, _QUIET))])


# Each takes (step, tap, channel).
ASPECTS: dict[str, Callable[[Floats], Floats]] = {
    "values": np.asarray,
    "shape": _shape,
    "summary": _summary,
}


class Steps(NamedTuple):
    """Every few rows of a signal, with the bounds of their sequences."""

    sums: Floats  # the running sum of the signal, from 0
    rows: Integers
    firsts: Integers
    ends: Integers

    def starts(self) -> Integers:
        """The first step of each sequence, then the number of steps."""
        return np.append(np.flatnonzero(self.rows == self.firsts), len(self.rows))

    def to_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each step, repeated for each of its rows."""
        return values.repeat(np.diff(self.rows, append=len(self.sums) - 1))

    def windows(self, chosen: Integers | slice, width: int, aspect: str) -> Floats:
        """(step, number): an aspect of the block means of the `width` rows around each step.

        A window moves inwards at the ends of its sequence, and repeats one that is too short.
        """
        taps = min(width, _MOST_TAPS, _MOST_NUMBERS // self.sums.shape[1])
        rows, first, end = (column[chosen, None] for column in self[1:])
        shift = np.maximum(np.minimum(rows - width // 2, end - width) - first, 0)
        low = first + (shift + np.arange(taps) * width // taps) % (end - first)
        high = np.minimum(low + width // taps, end)
        means = (self.sums[high] - self.sums[low]) / (high - low)[..., None]
        return ASPECTS[aspect](means).reshape(len(rows), -1)


def make_steps(signal: Floats, series: Series, hop: int) -> Steps:
    rows = np.flatnonzero(series.positions() % hop == 0)
    sequence = np.searchsorted(series.starts, rows, side="right")
    sums = np.pad(signal.cumsum(axis=0), ((1, 0), (0, 0)))
    return Steps(sums, rows, series.starts[sequence - 1], series.starts[sequence])
