"""A file's format, from its first bytes, since names such as .dat say nothing."""

import re
from pathlib import Path

from gamma_core.errors import InputError

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "npz": rb"PK\x03\x04.{26}[^\0]{1,99}\.npy",
    "workbook": rb"PK\x03\x04.{26}(?:\[Content_Types|_rels|docProps|xl/|mimetype)|\xd0\xcf\x11\xe0",
    "zip": rb"PK\x03\x04",
    "Parquet": rb"PAR1",
    "npy": rb"\x93NUMPY",
    "netCDF": rb"CDF[\x01\x02]",
    "HDF5": rb"\x89HDF",
    "MATLAB": rb"MATLAB \d\.\d MAT",
    "sound": rb"R[IF][F6][FX4]....WAVE|fLaC|OggS",
    "EDF": rb"0 {7}.{160}\d\d\.\d\d\.\d{4}\.\d\d\.\d\d|\xffBIOSEMI",
    "JSON": rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[\[{]|\[\s*-?[\d.]+\s*,)',
    "XML or HTML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html)",
    "PDF": rb"%PDF-",
    "SQLite": rb"SQLite format",
    "Arrow": rb"ARROW1",
    "TDMS": rb"TDSm",
    "pickle": rb"\x80[\x02-\x05]",
    "tar": rb".{257}ustar",
}


def format_of(start: bytes) -> str | None:
    return next((name for name, s in _SIGNATURES.items() if re.match(s, start, re.DOTALL)), None)


def refuse_other_formats(path: Path, start: bytes) -> None:
    """Refuse what should be text, but is not."""
    if kind := format_of(start):
        raise InputError(f"{path} holds {kind} data, not a table as text: unpack it or save as CSV")
