"""A signal's rows as its owner knows them: by date, by time or by row of the file."""

from typing import Any

import numpy as np

from gamma_core.datasets.signal import Signal
from gamma_core.report import charts


class Timeline:
    """The x axis of a signal's charts, with at most about `most_points` points.

    A longer signal is cut into equal bins, each drawn by its lowest and its highest value, so that
    a spike of one row in a million still shows.
    """

    def __init__(self, signal: Signal, most_points: int) -> None:
        self.signal = signal
        self.values, self.title = rising_axis(signal)
        self.bin = 1 if len(signal) <= most_points else -(-2 * len(signal) // most_points)
        self.rows = np.arange(len(signal))
        breaks = np.cumsum(signal.lengths)[:-1]
        if self.bin > 1:
            firsts = self.rows[:: self.bin]
            self.rows = np.c_[firsts, np.minimum(firsts + self.bin // 2, len(signal) - 1)].ravel()
            steps = np.diff(self.values[self.rows]).astype(float)
            breaks = np.flatnonzero(steps > 4 * np.median(steps)) + 1
        self._breaks = breaks
        self.x = self.at(np.insert(self.rows, breaks, self.rows[breaks]))

    @property
    def axis(self) -> dict[str, Any]:
        ends = self.at([0, -1])
        if self.values.dtype.kind == "M":
            return {"type": "date", "range": ends}
        return charts.axis(self.title, type="linear", range=ends, tickformat=",.12~g", nticks=6)

    def at(self, rows: Any) -> Any:
        """The places of `rows` on the axis."""
        return as_json(self.values[rows])

    def y(self, values: np.ndarray) -> list[float]:
        """One value for each row, as heights over `x`."""
        if self.bin > 1:
            bins = np.pad(values, (0, -len(values) % self.bin), "edge").reshape(-1, self.bin)
            extremes = np.sort(np.c_[bins.argmin(axis=1), bins.argmax(axis=1)], axis=1)
            values = np.take_along_axis(bins, extremes, axis=1).ravel()
        return charts.numbers(np.insert(values.astype(float), self._breaks, np.nan), digits=4)


def as_json(times: np.ndarray) -> Any:
    """Dates go as text, since Plotly would move a number to the reader's time zone."""
    if times.dtype.kind != "M":
        return times.tolist()
    units = ("D", "m", "s", "ms")
    unit = next((u for u in units if (times.astype(f"M8[{u}]") == times).all()), "us")
    return np.datetime_as_string(times, unit).tolist()  # type: ignore[call-overload]


def place(signal: Signal, index: int) -> str:
    """A sample as its owner would look for it."""
    words = f"row {signal.rows[index] + 1:,}"
    if signal.time is not None:
        words = f"{moment(signal.time[index])} ({words})"
    if signal.series is not None:
        words += f" of {signal.series_names[signal.series[index]]}"
    return words


def moment(time: Any) -> str:
    if not isinstance(time, np.datetime64):
        return f"time {time:.12g}"
    return str(as_json(np.asarray(time))).replace("T", " ")


def column_name(signal: Signal, channel: int) -> str:
    name = signal.columns[channel]
    return f"column {name}" if name.isdigit() else name


def rising_axis(signal: Signal) -> tuple[np.ndarray, str]:
    for values, title in ((signal.time, "Time"), (signal.rows + 1, "Row")):
        if values is not None and (values[1:] > values[:-1]).all():
            return values, title
    return np.arange(1, len(signal) + 1), "Rows, with the series end to end"
