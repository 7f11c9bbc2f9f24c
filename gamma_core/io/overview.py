"""What was read from a file, laid out for a terminal."""

from collections.abc import Iterator
from textwrap import wrap

import numpy as np
import pandas as pd

from gamma_core.datasets.signal import Signal
from gamma_core.io.reading import ParsedFile
from gamma_core.io.table import counted, listed

_MOST_COLUMNS, _MOST_GAPS, _FIRST_ROWS, _FIRST_CHANNELS = 60, 5, 5, 6
_ADVICE = [
    ["--columns a,b", "choose the channels"],
    ["--time a,b | none", "name the time, or take the rows in order"],
    ["--id a,b | none", "name the columns that tell series apart"],
    ["--missing CODE | none", "add a code for no value, or guess none"],
    ["--gaps skip | split", "leave out short gaps, or end a sequence at each"],
    ["--help", "list the rest: header, decimal mark, date order, sheet, point clouds"],
]


def overview(parsed: ParsedFile, temporal: bool = True) -> list[str]:
    signal, table = parsed.signal, parsed.table
    lines = [
        f"{table.path.name}: {counted(len(table), 'row')}, {counted(len(table.names), 'column')}"
    ]
    sections = {
        "Columns": _columns(parsed),
        "Clock": _clock(signal) if temporal else [],
        "Gaps": _gaps(parsed) if temporal else [],
        "First rows": _first_rows(parsed),
        "Notes": [line for note in signal.notes for line in wrap(note, 96, subsequent_indent="  ")],
        "To read it otherwise": _aligned(_ADVICE),
    }
    for title, section in sections.items():
        lines += ["", title, *(f"  {line}" for line in section)] if section else []
    # A file's text must not be able to steer the terminal.
    return ["".join(c if c.isprintable() else "?" for c in line) for line in lines]


def _columns(parsed: ParsedFile) -> list[str]:
    signal, table = parsed.signal, parsed.table
    rows = [["name", "role", "missing", "least", "greatest"]]
    for name in table.names[:_MOST_COLUMNS]:
        role = parsed.roles.get(name, "not chosen")
        rows.append(
            [name, role if role == "channel" or name in parsed.keys else f"left out: {role}"]
        )
        if role == "channel":
            values = signal.values[:, signal.columns.index(name)]
            rows[-1] += [
                f"{table.missing_counts[name]:,}",
                f"{values.min():g}",
                f"{values.max():g}",
            ]
    more = len(table.names) - _MOST_COLUMNS
    return _aligned(rows) + [f"and {more:,} more"] * (more > 0)


def _clock(signal: Signal) -> list[str]:
    if signal.time is None:
        return ["None: the rows count as equal steps."]
    source = listed(signal.conventions.get("time", [])) or "the sampling rate"
    pace = f", a row every {signal.step.describe()}" if signal.step else ""
    span = f"{_moment(signal.time.min())} to {_moment(signal.time.max())}"
    return [f"From {source}: {span}{pace}."]


def _gaps(parsed: ParsedFile) -> list[str]:
    signal = parsed.signal
    starts = np.cumsum(signal.lengths)[:-1]
    lines = []
    if signal.series is not None:
        starts = starts[signal.series[starts] == signal.series[starts - 1]]
        lines.append(f"{len(signal.series_names):,} series: {listed(signal.series_names, 6)}.")
    if not len(starts):
        return [*lines, "No gap restarts the memory."]
    lines.append(f"The memory restarts at {counted(len(starts), 'gap')}:")
    lines += ["  from " + " to ".join(_places(parsed, n - 1, 2)) for n in starts[:_MOST_GAPS]]
    return lines + [f"  and {len(starts) - _MOST_GAPS:,} more"] * (len(starts) > _MOST_GAPS)


def _first_rows(parsed: ParsedFile) -> list[str]:
    signal = parsed.signal
    rows = [["", *signal.columns[:_FIRST_CHANNELS]]]
    for n, place in enumerate(_places(parsed, 0, _FIRST_ROWS)):
        rows.append([place, *(f"{value:.10g}" for value in signal.values[n, :_FIRST_CHANNELS])])
    return _aligned(rows)


def _places(parsed: ParsedFile, first: int, count: int) -> Iterator[str]:
    """Some samples' times, or else their places in the file."""
    signal, table = parsed.signal, parsed.table
    for n in range(first, min(first + count, len(signal))):
        place = f"{table.place} {table.written.index[signal.rows[n]]}"
        yield place if signal.time is None else f"{_moment(signal.time[n])} ({place})"


def _moment(time: np.datetime64 | float) -> str:
    return str(pd.Timestamp(time)) if isinstance(time, np.datetime64) else f"{time:.10g}"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(len(row[c]) for row in rows if row[c:]) for c in range(len(rows[0]))]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
