"""Samples, with where they came from."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LARGER_UNITS: dict[str, list[tuple[str, float]]] = {
    "second": [
        ("day", 86400),
        ("hour", 3600),
        ("minute", 60),
        ("second", 1),
        ("millisecond", 1e-3),
        ("microsecond", 1e-6),
    ],
    "month": [("year", 12), ("month", 1)],
}
PER_ROW = ("values", "rows", "time", "state", "labels", "series")


class Step(NamedTuple):
    """The time from one row to the next, in a singular unit such as "second" or "month"."""

    size: float
    unit: str

    def describe(self, rows: float = 1) -> str:
        """The duration of `rows` rows, such as "2.5 hours"."""
        amount, unit = self.size * rows, self.unit
        for name, size in _LARGER_UNITS.get(unit, []):
            if amount >= size * 0.9999:
                amount, unit = amount / size, name
                break
        number = f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
        return f"{number} {unit}{'' if number == '1' else 's'}"


@dataclass(frozen=True, eq=False)
class Signal:
    """One or more gapless sequences, end to end.

    Attributes
    ----------
    values : (time, channel), finite
    lengths : the length of each sequence, as the models' `lengths=` takes it
    columns : the name of each channel
    rows : each sample's data row in its file, from 0
    time : each sample's time, as datetime64 or float
    step : the usual time from one sample to the next
    state : (time, dimension), the true state of a generator
    labels : each sample's known class
    series : each sample's file or id, as an index into `series_names`, if there are several
    notes : sentences on which columns and rows were used
    """

    values: NDArray[np.float64]
    lengths: NDArray[np.int64]
    columns: tuple[str, ...]
    rows: NDArray[np.int64]
    time: NDArray[Any] | None = None
    step: Step | None = None
    state: NDArray[np.float64] | None = None
    labels: NDArray[Any] | None = None
    series: NDArray[np.int64] | None = None
    series_names: tuple[str, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def span(self, rows: int) -> str:
        """A number of rows in words, with its duration if known: "30 rows (2.5 years)"."""
        count = f"{rows:,} row{'' if rows == 1 else 's'}"
        return f"{count} ({self.step.describe(rows)})" if self.step else count

    def take(self, index: NDArray[np.int64]) -> "Signal":
        """The samples at an ascending `index`. A sequence ends wherever samples are skipped."""
        sequence = np.searchsorted(np.cumsum(self.lengths), index, side="right")
        breaks = (np.diff(index) != 1) | (np.diff(sequence) != 0)
        arrays = {name: a[index] for name in PER_ROW if (a := getattr(self, name)) is not None}
        lengths = run_lengths(breaks) if len(index) else self.lengths[:0]
        return replace(self, lengths=lengths, **arrays)


def run_lengths(breaks: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The lengths of sequences, where `breaks[n]` says that one ends after sample n."""
    return np.diff(np.flatnonzero(np.r_[True, breaks, True])).astype(np.int64)
