"""CSV, TSV and whitespace-separated text, plain or compressed."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes

from gamma_core.datasets.limits import MAX_TEXT_BYTES
from gamma_core.errors import InputError
from gamma_core.io.formats.header import HEAD_ROWS, TAIL_ROWS, find_layout
from gamma_core.io.formats.separators import SPACES, find_separator, split
from gamma_core.io.formats.signatures import refuse_other_formats
from gamma_core.io.options import ReadOptions, files_of
from gamma_core.io.table import TEXT, RawTable, check_size, counted, listed, table_below


def read_delimited(path: Path, options: ReadOptions, packing: str = "") -> RawTable:
    text = _text(path, packing)
    # Spreadsheets leave any number of rows of bare separators at the end.
    if (end := text.find("\n", len(text.rstrip(",;\t \n")))) >= 0:
        text = text[: end + 1]
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    last_lines = text.rsplit("\n", TAIL_ROWS)[-TAIL_ROWS:]
    separator = find_separator(path, lines, options)
    head, tail = split(lines, separator), split(last_lines, separator)
    names, width, start, footer = find_layout(path, head, tail, options, lines)
    width = max(width, len(names or []))
    check_size(path, text.count("\n") - start, width)

    below = last_lines[len(last_lines) - footer :]
    body = text[sum(map(len, lines[:start])) + start : len(text) - sum(map(len, below)) - footer]
    body = re.sub(r"\n# .*", "\n", body) if "\n# " in body else body
    fields = _parse(path, body, separator, width, start)
    # One spare column takes trailing separators, and shows rows that have too many fields.
    for column in range(len(names) if names else width, width + 1):
        if len(extra := fields.index[fields[column].str.strip() != ""]):
            raise _too_many_fields(path, extra[0])
    fields = fields.drop(columns=width)
    if separator == SPACES:  # nothing tells which of a short row's values is absent
        short = (fields[width - 1] == "") & fields[0].str.match(r"[-+.]*\d")
        fields = fields.mask(short, "NA", axis=0) if short.any() else fields

    # A blank line is layout, but bare separators or "" may be a sample without values.
    empty = fields.index[fields[0].str.strip() == ""]
    written = body.split("\n") if len(empty) else []
    blank = [n for n in empty if not written[n - start - 1].strip(" ")]
    remarks = sum(map(any, tail[len(tail) - footer :]))
    table = table_below(path, names, fields.drop(blank) if blank else fields, remarks, "line")
    if width == 1 and blank:
        table.notes.append(
            f"Skipped {counted(len(blank), 'blank line')}, first line {blank[0]};"
            " write NA where a value is missing."
        )
    return table


def _only_member(path: Path) -> Any:
    archive = ZipFile(path)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX", name)]
    if len(names) != 1:
        raise InputError(f"{path} is a zip archive of {listed(names) or 'nothing'}: unpack it")
    return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    "": lambda path: path.open("rb"),
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda path: pa.input_stream(path, "zstd"),
    "zip": _only_member,
}


def _text(path: Path, packing: str) -> str:
    files_of(path, MAX_TEXT_BYTES)
    data = bytearray()
    with _OPENERS[packing](path) as file:
        while block := file.read(2**24):
            data += block
            if len(data) > MAX_TEXT_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_TEXT_BYTES / 1e6:,.0f} MB, the limit"
                )
    refuse_other_formats(path, bytes(data[:512]))
    # Valid UTF-8 is never chance, however untidy the text looks to the library.
    matches = from_bytes(data, threshold=inf, cp_isolation=["utf_8", "utf_16", "cp1252"])
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252, nor a known format")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def _parse(path: Path, body: str, separator: str, width: int, skipped: int) -> pd.DataFrame:
    # Without a first row of full width, pandas would read surplus fields as an index.
    ruler = separator.join("x" * (width + 1)) + "\n"
    try:
        chunks = pd.read_csv(
            io.BytesIO((ruler + body).encode()),
            sep=r"\s+" if separator == SPACES else separator,
            header=None,
            names=range(width + 1),
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=1 + 2_000_000 // width,
        )
        fields = pd.concat(chunks).iloc[1:].fillna("")
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+)", str(error)):
            raise _too_many_fields(path, int(line[1]) - 1 + skipped) from None
        raise InputError(f"{path} has a quotation mark that is never closed") from None
    return fields.set_axis(fields.index + skipped)


def _too_many_fields(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}: line {line} has more fields than there are columns;"
        " numbers and texts that hold the separator need quotation marks"
    )
