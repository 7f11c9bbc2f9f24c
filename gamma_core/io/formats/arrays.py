"""Files of bare or named arrays: npy, npz, HDF5 and MATLAB."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gamma_core.errors import InputError
from gamma_core.io.formats.tables import from_frame
from gamma_core.io.options import ReadOptions
from gamma_core.io.table import RawTable, check_size, listed, words

_RATES = {"fs", "sr", "srate", "sfreq", "rate", "samplerate", "samplingrate"} | {
    *("samplingfrequency", "samplefrequency", "samplingfreq"),
}


def read_npy(path: Path, options: ReadOptions) -> RawTable:
    return from_array(path, np.lib.format.open_memmap(path, mode="r"))


def read_npz(path: Path, options: ReadOptions) -> RawTable:
    with np.load(path, allow_pickle=False) as stored:
        check_size(path, 1, sum(member.file_size for member in stored.zip.infolist()) // 8)
        return _from_named(path, dict(stored), options, may_turn=False)


def read_hdf5(path: Path, options: ReadOptions) -> RawTable:
    import h5py

    with h5py.File(path) as file:
        members: dict[str, Any] = {"": file}
        file.visititems(members.__setitem__)
        arrays = {n: m for n, m in members.items() if isinstance(m, h5py.Dataset) and m.size}
        for name, member in members.items():
            rates = {key: np.asarray(member.attrs[key]) for key in filter(_is_rate, member.attrs)}
            arrays |= {f"{name}/{key}": rate for key, rate in rates.items()}
        return _from_named(path, arrays, options)


def read_matlab(path: Path, options: ReadOptions) -> RawTable:
    from pymatreader import read_mat

    def numeric(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for name, value in struct.items():
            if isinstance(value, dict):
                yield from numeric(value, f"{prefix}{name}/")
            elif isinstance(value, np.ndarray | float | int) and np.asarray(value).dtype != object:
                yield prefix + name, np.asarray(value)

    return _from_named(path, dict(numeric(read_mat(path))), options)


def from_array(path: Path, array: Any) -> RawTable:
    if not array.ndim or sum(size > 1 for size in array.shape) > 2:
        raise InputError(f"{path} has shape {array.shape}; it must be (time,) or (time, channel)")
    check_size(path, max(array.shape), array.size // max(1, *array.shape))
    values = np.atleast_1d(np.squeeze(array[...]))
    if values.ndim == 2 and values.shape[1] > max(10 * len(values), 100):
        raise InputError(f"{path} has shape {array.shape}: transpose it to (time, channel)")
    frame = pd.DataFrame(values.astype(values.dtype.newbyteorder("=")))
    return from_frame(path, frame, named=bool(values.dtype.names))


def as_columns(path: Path, name: str, array: np.ndarray, labels: Any = None) -> dict[str, Any]:
    if sum(size > 1 for size in array.shape[1:]) > 1:
        raise InputError(f"{path}: {name} has shape {array.shape}; it must be (time, channel)")
    channels = array.reshape(len(array), -1).T.astype(array.dtype.newbyteorder("="))
    if len(channels) == 1:
        return {name: channels[0]}
    labels = range(len(channels)) if labels is None else labels
    return {f"{name}[{label}]": channel for label, channel in zip(labels, channels, strict=True)}


def _from_named(
    path: Path, stored: dict[str, Any], options: ReadOptions, may_turn: bool = True
) -> RawTable:
    """The arrays of one length as columns. With `may_turn`, time is each array's longest axis."""
    arrays = {name: array for name, array in stored.items() if array.size > 1}
    axes = {n: np.argmax(a.shape) * (may_turn and options.temporal) for n, a in arrays.items()}
    lengths = {name: array.shape[axes[name]] for name, array in arrays.items()}
    chosen = {name.partition("[")[0] for name in options.columns or []} & arrays.keys()
    # Short arrays beside long ones are settings or names.
    longest = max(lengths.values(), default=0)
    wanted = {lengths[name] for name in chosen} or {n for n in lengths.values() if n > longest / 20}
    if len(wanted) != 1:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"{path} holds {shapes or 'no arrays'}: choose with --columns")
    arrays = {name: array for name, array in arrays.items() if lengths[name] in wanted}
    check_size(path, max(wanted), sum(array.size for array in arrays.values()) // max(wanted))
    arrays = {name: np.moveaxis(array[...], axes[name], 0) for name, array in arrays.items()}
    only, *others = arrays.values()
    if not others and (only.ndim > 1 or only.dtype.names) and not chosen:
        table = from_array(path, only)
    else:
        parts = [as_columns(path, name, array) for name, array in arrays.items()]
        table = from_frame(path, pd.DataFrame({k: v for part in parts for k, v in part.items()}))
    table.notes += [f"Took the longest axis of {name} as time." for name in arrays if axes[name]]
    table.rate = _rate(stored, list(arrays))
    return table


def _is_rate(name: str) -> bool:
    return "".join(words(name.rpartition("/")[2])).removesuffix("hz") in _RATES


def _rate(stored: dict[str, Any], used: list[str]) -> float | None:
    """The sampling rate that stands on, beside or above the arrays used, if they agree on one."""
    rates = {
        float(array[...].item())
        for name, array in stored.items()
        if array.size == 1 and array.dtype.kind in "iuf" and _is_rate(name)
        if any(other.startswith(name.rpartition("/")[0]) for other in used)
    }
    return max(rates) if len(rates) == 1 and 0 < max(rates) < np.inf else None
