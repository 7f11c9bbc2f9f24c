"""CSV, TSV and whitespace-separated text."""

import csv
import io
import re
from itertools import islice, pairwise, takewhile
from pathlib import Path
from statistics import mode

import pandas as pd

from gamma_core.datasets.limits import MAX_TEXT_BYTES
from gamma_core.errors import InputError
from gamma_core.io.fields.spellings import MISSING, is_value
from gamma_core.io.formats.header import HEAD_ROWS, PADDING, Row, find_header, later_half, to_table
from gamma_core.io.options import ReadOptions, files_of
from gamma_core.io.table import TEXT, RawTable, check_size, counted

_SPACES = " "
_ONE_COLUMN = "\x1f"  # a separator that no file holds


def read_delimited(path: Path, options: ReadOptions) -> RawTable:
    files_of(path, MAX_TEXT_BYTES)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    lines = [match.group() for match in islice(re.finditer(r".*\n?", text), HEAD_ROWS)]
    separator = _separator(path, lines, options)
    head, line_numbers = _split(lines, separator)
    header, start = find_header(path, head, options.header)
    width = mode(map(len, later_half(head)))
    if header and len(header) != width and separator == _SPACES:
        header = _spaced_header(header, lines[line_numbers[head.index(header)]], width)
    width = max(width, len(header or []))
    check_size(path, text.count("\n") - 1, width)

    skipped = line_numbers[start]
    body = text[sum(map(len, lines[:skipped])) :]
    if "\n# " in body:
        body = re.sub(r"\n# .*", "\n", body)
    fields = _parse(path, body, separator, width, skipped)
    # One spare column takes trailing separators, and shows rows that have too many fields.
    for column in range(len(header) if header else width, width + 1):
        if len(extra := fields.index[fields[column].str.strip() != ""]):
            raise _too_many_fields(path, extra[0])
    fields = fields.drop(columns=width)
    if separator == _SPACES:  # nothing tells which of a short row's values is absent
        short = (fields[width - 1] == "") & fields[0].str.match(r"[-+.]*\d")
        fields = fields.mask(short, "NA", axis=0)

    # A blank line is layout, but bare separators or "" may be a sample without values.
    empty = fields.index[fields[0].str.strip() == ""]
    written = body.split("\n") if len(empty) else []
    blank = [n for n in empty if not written[n - skipped - 1].strip(" ")]
    table = to_table(path, fields.drop(blank), header, "line")
    if width == 1 and (inner := [n for n in blank if n < table.written.index[-1]]):
        table.notes.append(
            f"Skipped {counted(len(inner), 'blank line')}, first line {inner[0]};"
            " write NA where a value is missing."
        )
    return table


def _spaced_header(words: Row, line: str, width: int) -> Row | None:
    """Names may hold spaces, or leave out the row labels'. Any other count of words is a title."""
    if len(names := re.split(r"\s{2,}", line.lstrip("#% ").strip())) == width:
        return names
    return ["", *words] if len(words) == width - 1 else None


def _parse(path: Path, body: str, separator: str, width: int, skipped: int) -> pd.DataFrame:
    # Without a first row of full width, pandas would read surplus fields as an index.
    ruler = separator.join("x" * (width + 1)) + "\n"
    try:
        chunks = pd.read_csv(
            io.BytesIO((ruler + body).encode()),
            sep=r"\s+" if separator == _SPACES else separator,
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


def _split(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of fields, and how many lines come before each. A header may be written as a comment."""
    lines = [re.sub(r"^[#%] *(?=[^\W\d])(?!N/A|[A-Z/]+\d?[!?])", "", line) for line in lines]
    if separator == _SPACES:
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, before = [], [0]
    for row in reader:
        rows.append([field.strip(PADDING) for field in row])
        before.append(reader.line_num)
    return rows, before


def _separator(path: Path, lines: list[str], options: ReadOptions) -> str:
    """The separator that finds the most values in typical lines."""
    filled = [line for line in lines if line.strip()]
    if not filled:
        raise InputError(f"{path} is empty")
    typical = filled[len(filled) // 2 :][:20]
    found, all_values = {}, {}
    for separator in "\t;|," + _SPACES:
        rows = _split(typical, separator)[0]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            fields = [field for row in rows for field in row if field not in MISSING]
            found[separator] = sum(map(is_value, fields))
            all_values[separator] = found[separator] == len(fields)

    # Spaces also occur inside dates and texts, and commas inside numbers.
    best = max((s for s in found if s != _SPACES), key=found.__getitem__, default=None)
    if best is None or (best == "," and all_values.get(_SPACES) and not all_values[best]):
        return _SPACES if _SPACES in found else _ONE_COLUMN
    if best == "," and _commas_are_decimal(path, filled, options):
        return _ONE_COLUMN
    return best


def _commas_are_decimal(path: Path, lines: list[str], options: ReadOptions) -> bool:
    """Whether lines such as 12,5 hold one number, not two."""
    number = re.compile(r"([+-]?\d+)(?:,\d+)?\s*")
    above = list(takewhile(lambda line: not number.fullmatch(line), lines))
    matches = [number.fullmatch(line) for line in lines[len(above) :]]
    wholes = [int(match[1]) for match in matches if match]
    if len(wholes) <= 0.8 * len(matches) or any("," in line for line in above[-1:]):
        return False
    if options.decimal:
        return options.decimal == ","
    if all(a < b for a, b in pairwise(wholes)):
        return False
    if not above:
        raise InputError(
            f"{path}: {lines[-1].strip()!r} may be one number or two;"
            " pass --decimal , for one or --decimal . for two"
        )
    return True
