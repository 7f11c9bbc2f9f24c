"""Finding the table in a text file or a sheet: its header, and what stands above and below it."""

import re
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from gamma_core.errors import InputError
from gamma_core.io.fields.spellings import MISSING, is_value
from gamma_core.io.table import RawTable, counted, unique_names

Row = list[str]
HEAD_ROWS = 400  # the header is looked for in the first half of these
PADDING = " \t\xa0'"

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%/µ²³].*|-|units?|[kmhn]?(?:[smgvawl]|pa|hz|wh|bar)|deg ?\w?|ppm|min|[hck]"
    r"|utc|yyyy.*|hh:.*|.* -?\d+[.,]\d+",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|mean|average)\b.*", re.IGNORECASE)


def later_half(rows: list[Row]) -> list[Row]:
    """Rows that are typical of the data, since titles and headers come first."""
    filled = [row for row in rows if any(row)]
    return filled[len(filled) // 2 :]


def find_header(path: Path, head: list[Row], header: bool | None) -> tuple[Row | None, int]:
    """The column names, if any, and the index of the first row of data."""
    filled = [n for n, row in enumerate(head) if any(row)]
    if not filled:
        raise InputError(f"{path} is empty")
    body = later_half(head)
    width = mode(map(len, body))
    valued = [c for c in range(width) if _holds_values([row[c] for row in body if c < len(row)])]
    # The values may be missing throughout the head.
    valued = valued or [c for c in range(width) if all(MISSING.issuperset(r[c:][:1]) for r in body)]
    if not valued:
        raise InputError(f"{path} has no rows of numbers")

    def tally(n: int) -> tuple[int, int]:
        fields = [head[n][c] for c in valued if c < len(head[n]) and head[n][c] not in MISSING]
        values = sum(map(is_value, fields))
        return values, len(fields) - values

    # A line of export details can pass for data, but several in a row do not.
    run, clean, above = (5 if width > 1 else 1), 0, []
    for n in filled:
        values, texts = tally(n)
        clean = clean + 1 if values and not texts else 0
        if clean == run:
            break
        if texts > values:
            above.append(n)
    start = next((n for n in filled if not above or n > above[-1]), len(head))
    if start == len(head):
        raise InputError(f"{path} has no rows of numbers")

    def fitness(n: int) -> tuple[bool, int, int, int]:
        """Names are all different, unlike a row of groups, and are not units."""
        fields = [field for field in head[n] if field]
        units = [field for field in fields if _UNIT.fullmatch(field)]
        names = len(units) < len(fields) and all(len(unit) == 1 for unit in units)
        return len(head[n]) == width, len(set(fields)), 0 if names else -len(units), n

    best = max(above, key=fitness, default=None)
    if header is False:
        return None, start
    if best is not None and (
        2 * fitness(best)[1] > len(valued) or _has_few_names(head[best], width, start == best + 1)
    ):
        return head[best], start
    named_first = tally(start)[1] and not re.search(r"\d", head[start][0])  # as in time, 400, 500
    if header or named_first or _counts_columns(head[start], body):
        return head[start], start + 1
    return None, start


def to_table(path: Path, fields: pd.DataFrame, header: Row | None, place: str) -> RawTable:
    """Name the columns of the TEXT `fields` below the header, and drop rows that are no data."""
    names = [*(header or []), *[""] * fields.shape[1]][: fields.shape[1]]
    fields = fields.apply(lambda column: column.str.strip(PADDING)) if len(fields) else fields
    wanted = [bool(name) or bool((fields[c] != "").any()) for c, name in enumerate(names)]
    if header:
        fields = fields[~np.logical_and.reduce([fields[c] == name for c, name in enumerate(names)])]
        names = [name or f"Unnamed: {c}" for c, name in enumerate(names)]
    fields = fields.set_axis(unique_names(names), axis=1).loc[:, wanted]

    filled = np.flatnonzero((fields != "").any(axis=1))
    footer = 0
    while footer < min(len(filled) - 1, 20) and _is_footer(fields.iloc[filled[-2 - footer :][:2]]):
        footer += 1
    if not len(filled):
        raise InputError(f"{path} has no rows of numbers")
    table = RawTable(path, fields.iloc[filled[0] : filled[-1 - footer] + 1], bool(header), place)
    if (first := table.written.index[0]) > 1 + table.named:
        table.notes.append(f"The data start at {place} {first}.")
    if footer:
        table.notes.append(f"Skipped {counted(footer, place)} of totals or remarks below the data.")
    return table


def _holds_values(fields: Row) -> bool:
    present = [field for field in fields if field not in MISSING]
    return bool(present) and 2 * sum(map(is_value, present)) >= len(present)


def _has_few_names(row: Row, width: int, adjacent: bool) -> bool:
    """Whether a row with too few names is a header all the same, and not a title."""
    if len(row) == width == 2:
        return bool(row[1]) or (adjacent and row[0] != "sep=")
    return 1 < len(row) < width


def _counts_columns(row: Row, body: list[Row]) -> bool:
    """pandas heads a table that has no names with 0, 1, 2 and so on."""
    indexed = not row[0]
    numbers = row[indexed:]
    return (
        len(row) > 1
        and numbers == [str(n) for n in range(len(numbers))]
        and (indexed or not any(later[0].isdigit() for later in body))
    )


def _is_footer(pair: pd.DataFrame) -> bool:
    before, last = pair.to_numpy().tolist()
    if any(_SUMMARY.fullmatch(b) and a != b for a, b in zip(before, last, strict=True)):
        return True
    return not any(map(is_value, last)) and not MISSING.issuperset(last)
