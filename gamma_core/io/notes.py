"""Sentences that say what was read, and what was not."""

import numpy as np

from gamma_core.datasets.signal import Signal
from gamma_core.io.table import RawTable, counted, listed


def left_out(left: dict[str, str]) -> str:
    reasons = dict.fromkeys(left.values())
    return "; ".join(f"{listed(n for n in left if left[n] == why)} ({why})" for why in reasons)


def describe(signal: Signal, table: RawTable, left: dict[str, str]) -> list[str]:
    """Which columns and rows of a table are in a signal. `left` holds the other columns' roles."""
    filled = np.zeros((1, 1), bool) if signal.filled is None else signal.filled
    filled_rows = signal.rows[np.flatnonzero(filled.any(axis=1))]
    rows = counted(len(signal) - len(filled_rows), "row")
    rows += f" and {len(filled_rows):,} more filled in" if len(filled_rows) else ""
    pace = f", one every {signal.step.describe()}" if signal.step else ""
    numbered = "" if table.named else " (numbered from 0)"
    noun = "column" if len(signal.columns) == 1 else "columns"
    notes = [f"Used {noun} {listed(signal.columns, 40)}{numbered}: {rows}{pace}."]
    if left:
        notes.append(f"Left out {left_out(left)}.")
    if len(filled_rows):
        first = f"{table.place} {table.written.index[filled_rows.min()]}"
        values = counted(int(filled.sum()), "missing value")
        notes.append(f"Filled in {values} along straight lines, first in {first}.")
    if lost := len(table) - len(signal):
        first = f"{table.place} {table.written.index.delete(signal.rows)[0]}"
        notes.append(f"Left out {counted(lost, 'row')} with missing values, first {first}.")
    if len(signal.lengths) > 1:
        series = f" in {len(signal.series_names):,} series" if signal.series_names else ""
        notes.append(
            f"There are {len(signal.lengths):,} sequences{series}; memory restarts with each."
        )
    return notes


def describe_codes(codes: dict[str, list[float]]) -> list[str]:
    found = dict.fromkeys(code for column in codes.values() for code in column)
    places = [f"{code:g} in {listed(n for n in codes if code in codes[n])}" for code in found]
    advice = "as missing; pass --missing none if that is a real value."
    return [f"Took {'; '.join(places[:12])} {advice}"] if places else []
