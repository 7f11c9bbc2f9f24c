"""Each file format, read into a RawTable."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gamma_core.datasets.limits import MAX_WORKBOOK_BYTES
from gamma_core.errors import InputError
from gamma_core.io.fields.spellings import is_value
from gamma_core.io.formats.delimited import read_delimited
from gamma_core.io.formats.header import HEAD_ROWS, find_header, to_table
from gamma_core.io.options import ReadOptions, files_of
from gamma_core.io.table import TEXT, RawTable, check_size, listed, unique_names

_REFUSED = {
    "an ARFF file": (".arff",),
    "a WFDB record": (".hea", ".atr"),
    "a compressed file": (".gz", ".bz2", ".xz", ".zip", ".zst"),
    "a JSON file": (".json", ".jsonl"),
    "a pickle": (".pkl", ".pickle"),
    "a MATLAB file": (".mat",),
    "a sound file": (".wav", ".mp3", ".flac"),
}


def read_table(path: Path, options: ReadOptions) -> RawTable:
    """Read by the file's extension; any that is not known means text."""
    files_of(path)
    suffix = ".zarr" if path.is_dir() else path.suffix.lower()
    if suffix == ".dat" and path.with_suffix(".hea").exists():
        suffix = ".hea"
    for kind, suffixes in _REFUSED.items():
        if suffix in suffixes:
            raise InputError(f"{path} is {kind}, which is not read: convert it to CSV or Parquet")
    try:
        table = _READERS.get(suffix, read_delimited)(path, options)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{path} cannot be read as {suffix or 'text'}: {cause}") from error
    if table.written.empty:
        raise InputError(f"{path} has no rows of numbers")
    table.missing_words = frozenset(code for code in options.missing if isinstance(code, str))
    return table


def _read_workbook(path: Path, options: ReadOptions) -> RawTable:
    from python_calamine import CalamineWorkbook

    files_of(path, MAX_WORKBOOK_BYTES)
    with CalamineWorkbook.from_path(path) as book:
        if options.sheet and options.sheet not in book.sheet_names:
            names = listed(book.sheet_names)
            raise InputError(f"{path} has no sheet {options.sheet!r}; its sheets are {names}")
        sheets = {}
        for name in [options.sheet] if options.sheet else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            check_size(path, sheet.height, sheet.width)
            rows = sheet.to_python(skip_empty_area=False)
            sheets[name] = [[_field_text(field) for field in row] for row in rows]
    filled = {n: sum(any(map(is_value, r)) for r in rows[:HEAD_ROWS]) for n, rows in sheets.items()}
    tables = [name for name, count in filled.items() if count >= min(10, max(filled.values()))]
    if len(tables) > 1 and any(filled.values()):
        raise InputError(f"{path} has data on sheets {listed(tables)}: choose one with --sheet")
    grid = sheets[tables[0]]
    header, start = find_header(path, grid[:HEAD_ROWS], options.header)
    fields = pd.DataFrame(grid[start:], index=range(start + 1, len(grid) + 1), dtype=TEXT)
    return to_table(path, fields, header, "row")


def _field_text(field: Any) -> str:
    if isinstance(field, float):
        text = repr(field).removesuffix(".0")
        # A stored number is never ambiguous, so it must not look like grouped thousands.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return str(field).strip()


def _read_parquet(path: Path, options: ReadOptions) -> RawTable:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    check_size(path, metadata.num_rows, metadata.num_columns)
    frame = pd.read_parquet(path)
    # A nameless index of integers is only what pandas had left after filtering or sorting.
    incidental = frame.index.names == [None] and frame.index.dtype.kind == "i"
    return _typed(path, frame.reset_index(drop=incidental, allow_duplicates=True))


def _read_npy(path: Path, options: ReadOptions) -> RawTable:
    return _from_array(path, np.lib.format.open_memmap(path, mode="r"))


def _from_array(path: Path, array: Any) -> RawTable:
    if not array.ndim or sum(size > 1 for size in array.shape) > 2:
        raise InputError(f"{path} has shape {array.shape}; it must be (time,) or (time, channel)")
    check_size(path, max(array.shape), array.size // max(1, *array.shape))
    values = np.atleast_1d(np.squeeze(array[...]))
    if values.ndim == 2 and values.shape[1] > max(len(values), 100):
        raise InputError(f"{path} has shape {array.shape}: transpose it to (time, channel)")
    frame = pd.DataFrame(values.astype(values.dtype.newbyteorder("=")))
    return _typed(path, frame, named=bool(values.dtype.names))


def _read_npz(path: Path, options: ReadOptions) -> RawTable:
    with np.load(path, allow_pickle=False) as stored:
        sizes = [member.file_size for member in stored.zip.infolist()]
        check_size(path, 1, sum(sizes) // 8)
        arrays = {name: array for name in stored if (array := stored[name]).size > 1}
    if len(arrays) == 1 and (only := next(iter(arrays.values()))).ndim > 1:
        return _from_array(path, only)
    chosen = {name.partition("[")[0] for name in options.columns or []} & arrays.keys()
    # Short arrays beside long ones are settings or names.
    longest = max(map(len, arrays.values()), default=0)
    lengths = {len(arrays[name]) for name in chosen} or {
        len(array) for array in arrays.values() if len(array) > longest / 20
    }
    if len(lengths) != 1:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"{path} holds {shapes or 'no arrays'}: choose with --columns")
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if len(array) in lengths:
            columns |= _as_columns(path, name, array)
    return _typed(path, pd.DataFrame(columns))


def _read_labelled(path: Path, options: ReadOptions) -> RawTable:
    """netCDF and Zarr: every variable along the time dimension."""
    import xarray as xr

    opening: dict[str, Any] = {}
    if path.is_dir():
        import zarr

        if isinstance(root := zarr.open(path, mode="r"), zarr.Array):
            return _from_array(path, root)
        opening = {"engine": "zarr", "consolidated": False}
    with xr.open_dataset(path, decode_timedelta=False, **opening) as data:
        dimension = _time_dimension(path, data, options)
        chosen = {name.partition("[")[0] for name in options.columns or []}
        variables = {
            str(name): variable.transpose(dimension, ...)
            for name, variable in data.variables.items()
            if dimension in variable.dims
            and (variable.ndim == 1 or name in chosen or not (chosen or _is_bounds(data, name)))
        }
        if path.is_dir():  # a store lists its arrays in no fixed order
            variables = dict(sorted(variables.items()))
        rows = data.sizes[dimension]
        check_size(path, rows, sum(v.size for v in variables.values()) // max(rows, 1))
        columns: dict[str, Any] = {}
        for name, variable in variables.items():
            others = [other for other in variable.dims[1:] if data.sizes[other] > 1]
            labels = data[others[0]].values.astype(str) if others else None
            columns |= _as_columns(path, name, variable.values, labels)
    return _typed(path, pd.DataFrame(columns))


def _time_dimension(path: Path, data: Any, options: ReadOptions) -> str:
    named = options.time or ["time"]
    dimensions = [d for d, size in data.sizes.items() if size > 1]
    timed = [d for d in dimensions if d in named or str(d).lower() in named]
    timed = timed or [d for d in dimensions if data[d].dtype.kind == "M"] or dimensions
    if len(timed) != 1:
        names = listed(map(str, dimensions)) or "none"
        raise InputError(f"{path} has dimensions {names}: name time's with --time")
    dimension = timed[0]
    if dimension in named and dimension not in data.coords:
        data.coords[dimension] = np.arange(data.sizes[dimension])
    return dimension


def _is_bounds(data: Any, name: object) -> bool:
    return any(coordinate.attrs.get("bounds") == name for coordinate in data.coords.values())


def _as_columns(path: Path, name: str, array: np.ndarray, labels: Any = None) -> dict[str, Any]:
    if sum(size > 1 for size in array.shape[1:]) > 1:
        raise InputError(f"{path}: {name} has shape {array.shape}; it must be (time, channel)")
    channels = array.reshape(len(array), -1).T.astype(array.dtype.newbyteorder("="))
    if len(channels) == 1:
        return {name: channels[0]}
    labels = range(len(channels)) if labels is None else labels
    return {f"{name}[{label}]": channel for label, channel in zip(labels, channels, strict=True)}


def _typed(path: Path, frame: pd.DataFrame, named: bool = True) -> RawTable:
    check_size(path, *frame.shape)
    frame = frame.set_axis(unique_names(frame.columns), axis=1)
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "c":
            raise InputError(f"{path}: column {name!r} is complex; save its two parts as columns")
        if dtype.kind not in "iufbMm":
            frame[name] = frame[name].astype(TEXT).str.strip()
    return RawTable(path, frame, named)


_READERS: dict[str, Callable[[Path, ReadOptions], RawTable]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".zarr"), _read_labelled),
    ".npy": _read_npy,
    ".npz": _read_npz,
}
