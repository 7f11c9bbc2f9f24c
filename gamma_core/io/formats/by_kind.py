"""Choosing the reader for a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gamma_core.errors import InputError
from gamma_core.io.formats import arrays, labelled, recordings, tables
from gamma_core.io.formats.delimited import read_delimited
from gamma_core.io.formats.signatures import format_of
from gamma_core.io.options import ReadOptions, files_of
from gamma_core.io.table import RawTable

# Each format's reader and extensions.
_FORMATS: dict[str, tuple[Callable[[Path, ReadOptions], RawTable], str]] = {
    "workbook": (tables.read_workbook, ".xlsx .xlsm .xlsb .xls .ods"),
    "Parquet": (tables.read_parquet, ".parquet .pq"),
    "netCDF": (labelled.read_labelled, ".nc .nc4 .cdf"),
    "Zarr": (labelled.read_labelled, ""),
    "npy": (arrays.read_npy, ".npy"),
    "npz": (arrays.read_npz, ".npz"),
    "HDF5": (arrays.read_hdf5, ".h5 .hdf5"),
    "MATLAB": (arrays.read_matlab, ".mat"),
    "sound": (recordings.read_sound, ".wav .flac .ogg .aiff .mp3"),
    "EDF": (recordings.read_edf, ".edf .bdf"),
    "WFDB": (recordings.read_wfdb, ".hea"),
    "text": (read_delimited, ""),
} | {
    packing: (partial(read_delimited, packing=packing), "")
    for packing in ("gzip", "bzip2", "xz", "zstd", "zip")
}


def read_table(path: Path, options: ReadOptions) -> RawTable:
    """Read by the file's extension, or else by its first bytes, or else as text."""
    files_of(path)
    kind = "text"
    try:
        table = _FORMATS[kind := _format(path)][0](path, options)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{path} cannot be read as {kind}: {cause}") from error
    if table.written.empty:
        raise InputError(f"{path} has no rows of numbers")
    table.missing_words = frozenset(code for code in options.missing if isinstance(code, str))
    return table


def _format(path: Path) -> str:
    suffix = path.suffix.lower()
    if path.is_dir():
        return "Zarr"
    if suffix == ".arff":
        raise InputError(f"{path} is an ARFF file, which is not read: save it as CSV")
    if suffix in (".dat", ".mat") and path.with_suffix(".hea").exists():
        return "WFDB"
    for kind, (_, suffixes) in _FORMATS.items():
        if suffix in suffixes.split():
            return kind
    with path.open("rb") as file:
        found = format_of(file.read(512))
    return found if found in _FORMATS else "text"
