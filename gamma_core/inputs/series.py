"""A checked signal: its values, and where its sequences start."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gamma_core.arrays import Floats, Integers
from gamma_core.errors import InputError
from gamma_core.inputs.containers import (
    as_table,
    channel_names,
    check_time_runs_forwards,
    lists_sequences,
    numbers_of,
    sequence_ids,
)

Lengths = ArrayLike | None

LARGEST = 1e140  # sums of squares stay finite


class Series(NamedTuple):
    """Estimators take a `Series` as already checked."""

    values: Floats  # (time, channel)
    starts: Integers  # the first row of each sequence, then the number of rows

    def positions(self) -> Integers:
        """Each row's index within its sequence."""
        return np.arange(len(self.values)) - np.repeat(self.starts[:-1], np.diff(self.starts))


def as_series(
    X: Any,
    lengths: Lengths = None,
    sequences: ArrayLike | None = None,
    *,
    name: str = "X",
    channels: int | None = None,
    missing: bool = False,
    scan: bool = True,
) -> Series:
    """Check (time,), (time, channel), a pandas or xarray object, or a list of such sequences.

    `lengths` or `sequences`, an id for each row, split the rows. `channels`, if known, settles how
    a list is read. `missing` lets NaN through. Without `scan`, the caller checks the values.
    """
    if isinstance(X, Series):
        return X
    if lengths is not None and sequences is not None:
        raise InputError("give lengths or sequences, not both")
    if lists_sequences(X, name, channels):
        if lengths is not None or sequences is not None:
            raise InputError(f"{name} is a list of sequences: leave out lengths and sequences")
        return _joined(X, name, missing)
    table = as_table(X)
    values = numbers_of(table, name)
    if lengths is None:
        ids = sequence_ids(table) if sequences is None else sequences
        lengths = None if ids is None else _lengths_of(ids, len(values))
    starts = as_starts(lengths, len(values))
    check_time_runs_forwards(table, starts, name)
    if scan:
        check_finite(values, name=name, missing=missing)
    return Series(values, starts)


def as_values(x: Any, name: str = "x") -> Floats:
    """Finite float64 (time, channel), for a function that takes the rows as they come."""
    values = numbers_of(as_table(x), name)
    if not np.isfinite(values).all():  # any size will do
        check_finite(values, name=name)
    return values


def as_starts(lengths: Lengths, rows: int) -> Integers:
    """Where each sequence starts, and then where the last one ends."""
    if lengths is None:
        return np.array([0, rows], np.int64)
    sizes = np.asarray(lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or (sizes < 1).any():
        raise InputError("lengths must be a list of positive whole numbers")
    if sizes.sum() != rows:
        hint = "; pass an id for each row as sequences=" if len(sizes) == rows else ""
        raise InputError(f"lengths sum to {sizes.sum()}, but there are {rows} rows{hint}")
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def positions(lengths: Lengths, rows: int) -> Integers:
    """Each row's index within its sequence."""
    return Series(np.empty((rows, 0)), as_starts(lengths, rows)).positions()


def check_finite(
    values: Floats, rows: Integers | slice = slice(None), *, name: str = "X", missing: bool = False
) -> None:
    """Refuse infinite and huge values, and NaN unless `missing`. Only `rows` are in doubt."""
    some = values[rows]
    with np.errstate(all="ignore"):
        # One fast pass, which NaN fails too. BLAS would leave its threads spinning on other cores.
        if np.einsum("ij,ij", some, some) <= LARGEST**2:
            return
    refused = np.abs(values) > LARGEST if missing else ~(np.abs(values) <= LARGEST)
    for row, channel in np.argwhere(refused)[:1]:
        value = values[row, channel]
        raise InputError(
            f"{name} has {'NaN' if np.isnan(value) else value} in row {row}, channel {channel}:"
            f" values must be finite and within ±{LARGEST:g}. Drop such rows and mark the gaps"
            " with lengths="
        )


def _joined(items: Any, name: str, missing: bool) -> Series:
    parts = [as_series(item, name=f"{name}[{n}]", missing=missing) for n, item in enumerate(items)]
    for n, (item, part) in enumerate(zip(items, parts, strict=True)):
        same_width = part.values.shape[1] == parts[0].values.shape[1]
        if not same_width or channel_names(item) != channel_names(items[0]):
            raise InputError(f"{name}[{n}] has other channels than {name}[0]")
    values = np.concatenate([part.values for part in parts])
    lengths = np.concatenate([np.diff(part.starts) for part in parts])
    return Series(values, as_starts(lengths, len(values)))


def _lengths_of(sequences: ArrayLike, rows: int) -> Integers:
    ids = np.asarray(sequences)
    if ids.shape != (rows,):
        raise InputError(f"sequences must hold one id for each of {rows} rows, not {ids.shape}")
    firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    seen = set()
    for row, label in zip(firsts, ids[firsts].tolist(), strict=True):
        if label in seen or label != label:
            raise InputError(
                f"sequence {label!r} starts again in row {row}: sort the rows by sequence and time"
            )
        seen.add(label)
    return np.diff(firsts, append=rows)
