"""Workbooks and Parquet, whose fields have types."""

from pathlib import Path
from typing import Any

import pandas as pd

from gamma_core.datasets.limits import MAX_WORKBOOK_BYTES
from gamma_core.errors import InputError
from gamma_core.io.fields.spellings import MISSING, kind_of
from gamma_core.io.formats.header import HEAD_ROWS, TAIL_ROWS, Row, find_layout
from gamma_core.io.options import ReadOptions, files_of
from gamma_core.io.table import TEXT, RawTable, check_size, listed, table_below, unique_names


def read_workbook(path: Path, options: ReadOptions) -> RawTable:
    from python_calamine import CalamineWorkbook

    files_of(path, MAX_WORKBOOK_BYTES)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if options.sheet and options.sheet not in book.sheet_names:
            names = listed(book.sheet_names)
            raise InputError(f"{path} has no sheet {options.sheet!r}; its sheets are {names}")
        sheets = {}
        for name in [options.sheet] if options.sheet else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            check_size(path, sheet.height, sheet.width)
            sheets[name] = sheet.to_python(skip_empty_area=False)
    heads = {name: _as_text(rows[:HEAD_ROWS]) for name, rows in sheets.items()}
    filled = {name: sum(any(map(kind_of, row)) for row in head) for name, head in heads.items()}
    tables = [name for name, count in filled.items() if count >= min(10, max(filled.values()))]
    if len(tables) > 1 and any(filled.values()):
        raise InputError(f"{path} has data on sheets {listed(tables)}: choose one with --sheet")
    rows, tail = sheets[tables[0]], _as_text(sheets[tables[0]][-TAIL_ROWS:])
    header, _, start, footer = find_layout(path, heads[tables[0]], tail, options)
    end = len(rows) - footer
    fields = pd.DataFrame(rows[start:end], index=range(start + 1, end + 1), dtype=object)
    fields = pd.DataFrame({number: _typed(column) for number, column in fields.items()})
    return table_below(path, header, fields, sum(map(any, tail[len(tail) - footer :])), "row")


def read_parquet(path: Path, options: ReadOptions) -> RawTable:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    check_size(path, metadata.num_rows, metadata.num_columns)
    frame = pd.read_parquet(path)
    # A nameless index of integers is only what pandas had left after filtering or sorting.
    incidental = frame.index.names == [None] and frame.index.dtype.kind == "i"
    return from_frame(path, frame.reset_index(drop=incidental, allow_duplicates=True))


def from_frame(path: Path, frame: pd.DataFrame, named: bool = True) -> RawTable:
    check_size(path, *frame.shape)
    frame = frame.set_axis(unique_names(frame.columns), axis=1)
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "c":
            raise InputError(f"{path}: column {name!r} is complex; save its two parts as columns")
        if isinstance(dtype, pd.StringDtype):
            frame[name] = frame[name].astype(TEXT).str.strip()
        elif dtype.kind not in "iufbMm":
            frame[name] = _typed(frame[name].astype(object))
    return RawTable(path, frame, named)


def _typed(column: pd.Series) -> pd.Series:
    """Python objects as numbers, dates or durations if all are of one kind, and else as text."""
    present = column.mask([isinstance(field, str) and field in MISSING for field in column])
    kind = pd.api.types.infer_dtype(present, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        return present.astype(float).convert_dtypes()
    if kind in ("date", "datetime"):
        return pd.to_datetime(present, utc=True, errors="coerce").dt.tz_localize(None)
    if kind == "timedelta":
        return pd.to_timedelta(present)
    return column.map(_field_text, na_action="ignore").astype(TEXT)


def _as_text(rows: list[list[Any]]) -> list[Row]:
    return [list(map(_field_text, row)) for row in rows]


def _field_text(field: object) -> str:
    if isinstance(field, float):
        text = repr(field).removesuffix(".0")
        # A stored number is never ambiguous, so it must not look like grouped thousands.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(field, bytes):
        return field.decode(errors="backslashreplace").strip()
    return str(field).strip()
