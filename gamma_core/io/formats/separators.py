"""What separates the fields of a text."""

import csv
import re
from itertools import pairwise, takewhile
from pathlib import Path

from gamma_core.errors import InputError
from gamma_core.io.fields.spellings import MISSING, kind_of
from gamma_core.io.options import ReadOptions
from gamma_core.io.table import PADDING

SPACES = " "
_ONE_COLUMN = "\x1f"  # a separator that no file holds


def split(lines: list[str], separator: str) -> list[list[str]]:
    """One row of fields for each line. A header may be written as a comment."""
    lines = [re.sub(r"^[#%] *(?=[^\W\d]|$)(?!N/A|[A-Z/]+\d?[!?])", "", line) for line in lines]
    lines = [" ".join(line.split()) for line in lines] if separator == SPACES else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    for row in reader:  # a quoted field may run over several lines
        rows += [[field.strip(PADDING) for field in row]] + [[]] * (reader.line_num - len(rows) - 1)
    return rows


def find_separator(path: Path, lines: list[str], options: ReadOptions) -> str:
    """The separator that finds the most values in typical lines."""
    filled = [line[:1000] for line in lines if not re.match(r"\s*$|#(\s|$)", line)]
    found, all_values = {}, {}
    for separator in "\t;|," + SPACES:
        rows = [split([line], separator)[0] for line in filled[len(filled) // 2 :][:20]]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            kinds = [kind_of(field) for row in rows for field in row if field not in MISSING]
            found[separator], all_values[separator] = sum(map(bool, kinds)), all(kinds)
    # Spaces also occur inside dates and texts, and commas inside numbers.
    best = max((s for s in found if s != SPACES), key=found.__getitem__, default=None)
    if best is None or (best == "," and all_values.get(SPACES) and not all_values[best]):
        return SPACES if SPACES in found else _ONE_COLUMN
    return _ONE_COLUMN if best == "," and _commas_are_decimal(path, filled, options) else best


def _commas_are_decimal(path: Path, lines: list[str], options: ReadOptions) -> bool:
    """Whether lines such as 12,5 hold one number, not two."""
    number = re.compile(r"([+-]?\d+)(?:,\d+)?\s*")
    above = list(takewhile(lambda line: not number.fullmatch(line), lines))
    wholes = [int(match[1]) for match in map(number.fullmatch, lines) if match]
    if len(wholes) <= 0.8 * (len(lines) - len(above)) or any("," in line for line in above[-1:]):
        return False
    if options.decimal or all(a < b for a, b in pairwise(wholes)):
        return options.decimal == ","
    if not above:
        problem = "may be one number or two; pass --decimal , for one or --decimal . for two"
        raise InputError(f"{path}: {lines[-1].strip()!r} {problem}")
    return True
