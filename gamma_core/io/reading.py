"""From files to a Signal."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import ValidationError

from gamma_core.datasets.signal import Signal, Step, run_lengths
from gamma_core.errors import InputError
from gamma_core.io.fields.numbers import Numbers
from gamma_core.io.formats.by_kind import read_table
from gamma_core.io.options import ReadOptions
from gamma_core.io.roles.channels import choose_channels, find_label, left_out
from gamma_core.io.roles.clock import find_time
from gamma_core.io.roles.sequences import find_id, series_of, spacing, time_order
from gamma_core.io.table import RawTable, check_size, counted, listed

File = str | PathLike[str]


class ParsedFile(NamedTuple):
    """A file's signal, the table that its `rows` point into, and its time and id columns."""

    signal: Signal
    table: RawTable
    keys: list[str]


def read(path: File | Sequence[File], columns: Any = None, **options: Any) -> Signal:
    """Read one file, or several as separate series.

    Takes text tables, workbooks, Parquet, npy, npz, netCDF and Zarr. Clock, row-number, id and text
    columns are recognised and left out, unless `columns` names them. Missing values and jumps in
    time end a sequence. The result's `notes` say what was done. `options` are those of a dataset
    in a config: time, id, label, temporal, header, decimal, dayfirst, missing and sheet.
    """
    paths = [Path(path)] if isinstance(path, str | PathLike) else [Path(p) for p in path]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"name each data file once, not: {listed(map(str, paths))}")
    settings = checked_options(columns=columns, **options)
    signals = [read_file(paths[0], settings).signal]
    settings = settings.model_copy(update={"columns": list(signals[0].columns)})
    for other in paths[1:]:
        signals.append(read_file(other, settings).signal)
        check_same_step(other, signals[-1].step, signals[0].step, paths[0].name)
        check_size(other, sum(map(len, signals)), len(signals[0].columns))
    return _join(paths, signals) if paths[1:] else signals[0]


def checked_options(**options: Any) -> ReadOptions:
    try:
        return ReadOptions(**options)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}") from None


def check_same_step(path: Path, step: Step | None, expected: Step | None, source: str) -> None:
    """Memory is counted in rows, so rows of another duration would mean something else."""
    if (
        not step
        or not expected
        or (step.unit != expected.unit and "time unit" in (*step, *expected))
    ):
        return
    days = {Step(1, "working day"), Step(86400, "second")}
    if {step, expected} != days and (
        step.unit != expected.unit or not 0.8 < step.size / expected.size < 1.25
    ):
        raise InputError(
            f"{path} has a row every {step.describe()}, but {source} has one every"
            f" {expected.describe()}: resample it, or pass --time none to ignore the times"
        )


def read_file(path: Path, options: ReadOptions) -> ParsedFile:
    table = read_table(path, options)
    numbers = Numbers(table, options)
    named = [*(options.columns or []), *(options.id or []), *(options.time or []), options.label]
    taken = {table.find(name) for name in named if name is not None}
    left: dict[str, str] = {}

    def free() -> list[str]:
        return [name for name in table.names if name not in taken and name not in left]

    time = find_time(numbers, free()) if options.temporal else None
    left |= (
        dict.fromkeys(time.columns, "row number" if time.unit == "row" else "time") if time else {}
    )
    if time and (blank := table.fields.isna().all(axis=1).to_numpy()).any():
        table.keep(~blank)  # only layout, since time shows the true gaps
        numbers, time = Numbers(table, options), time._replace(values=time.values[~blank])
    ids = find_id(numbers, free(), time) if options.temporal else []
    left |= dict.fromkeys(ids, "id")
    if label := find_label(numbers, free()):
        left[label] = "class"
    series, series_names = series_of(table, ids)
    order = time_order(table, time, series)
    channels = choose_channels(numbers, free(), order, left)

    values = np.column_stack([np.asarray(numbers[name])[order] for name in channels])
    complete = np.flatnonzero(~np.isnan(values).any(axis=1))
    if not len(complete):
        raise table.error(f"no row has all of {listed(channels)}: choose fewer with --columns")
    breaks, step = np.diff(series[order]) != 0, None
    if time:
        step, jumps, note = spacing(time, order, series)
        breaks |= jumps
        table.notes += [note] * bool(note)
    elif options.temporal and options.time is None:
        table.notes.append("Found no time column, so took the rows in order as equal steps.")
    signal = Signal(
        values,
        run_lengths(breaks),
        tuple(channels),
        order,
        time=time.values[order] if time and time.unit != "row" else None,
        step=step,
        labels=_classes(numbers, label)[order] if label else None,
        series=series[order] if ids else None,
        series_names=series_names,
    ).take(complete)
    if not options.temporal:
        signal = replace(signal, lengths=np.array([len(signal)]))

    left = {name: left[name] for name in table.names if name in left and name not in channels}
    remarks = [numbers.remarks[name] for name in channels if name in numbers.remarks]
    notes = (*_describe(signal, table, left), *remarks, *table.notes)
    return ParsedFile(replace(signal, notes=notes), table, [*ids, *(time.columns if time else [])])


def _classes(numbers: Numbers, name: str) -> np.ndarray:
    values = numbers[name]
    if values is not None and not np.isnan(values).any() and not (values % 1).any():
        return values.astype(np.int64)
    return pd.Series(numbers.table.fields[name], dtype="string").fillna("").to_numpy(str)


def _describe(signal: Signal, table: RawTable, left: dict[str, str]) -> list[str]:
    pace = f", one every {signal.step.describe()}" if signal.step else ""
    numbered = "" if table.named else " (numbered from 0)"
    noun = "column" if len(signal.columns) == 1 else "columns"
    notes = [
        f"Used {noun} {listed(signal.columns, 40)}{numbered}: {counted(len(signal), 'row')}{pace}."
    ]
    if left:
        notes.append(f"Left out {left_out(left)}.")
    if lost := len(table) - len(signal):
        first = table.fields.index.delete(signal.rows)[0]
        notes.append(
            f"Left out {counted(lost, 'row')} with missing values, first {table.place} {first}."
        )
    if len(signal.lengths) > 1:
        series = f" in {len(signal.series_names):,} series" if signal.series_names else ""
        notes.append(
            f"There are {len(signal.lengths):,} sequences{series}; context never crosses a gap."
        )
    return notes


def _join(paths: list[Path], signals: list[Signal]) -> Signal:
    def joined(field: str) -> Any:
        arrays = [getattr(signal, field) for signal in signals]
        alike = all(a is not None and a.dtype.kind == arrays[0].dtype.kind for a in arrays)
        return np.concatenate(arrays) if alike else None

    names: list[str] = []
    series, notes = [], []
    for path, signal in zip(paths, signals, strict=True):
        own = np.zeros(len(signal), np.int64) if signal.series is None else signal.series
        series.append(len(names) + own)
        names += [f"{path.name}: {name}" for name in signal.series_names] or [path.name]
        notes += [f"{path.name}: {note}" for note in signal.notes]
    return replace(
        signals[0],
        **{field: joined(field) for field in ("values", "lengths", "rows", "time", "labels")},
        series=np.concatenate(series),
        series_names=tuple(names),
        notes=tuple(notes),
    )
