"""Finding the table in a text file or a sheet: its header, and what stands above and below it."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from gamma_core.errors import InputError
from gamma_core.io.fields.spellings import MISSING, kind_of
from gamma_core.io.options import ReadOptions

Row = list[str]
HEAD_ROWS, TAIL_ROWS = 400, 40  # the header is looked for in the first half of the head

_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|\S{0,3} ?[°%/µ²³].{0,4}|-+|units?|[kmhn]?(?:[smgvawl]|pa|hz|wh|bar)|deg ?\w?"
    r"|ppm|seconds|volts|min|[hck]|utc|ts|rn|\d+[sdn]|yyyy.*|hh:.*|.* -?\d+[.,]\d+"
)
_PROSE = re.compile(r"(?i)the|of|and|are|from|for|with|this|please|we|by")
_SUMMARY = re.compile(r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt|mean|average)\b.*")


class Layout(NamedTuple):
    names: Row | None
    width: int
    start: int  # rows above the data
    footer: int  # rows below the data


def find_layout(
    path: Path, head: list[Row], tail: list[Row], options: ReadOptions, lines: Row | None = None
) -> Layout:
    """Where the rows look like the great majority. `lines` is the head as text, if it is text."""
    filled = [n for n, row in enumerate(head) if any(row)]
    plain = [head[n] for n in filled if not (lines and lines[n].startswith(("# ", "% ")))]
    if not (body := plain[len(plain) // 2 :][:50]):
        raise InputError(f"{path} {'has no rows of numbers' if filled else 'is empty'}")
    width = mode(map(len, body))
    is_foreign, clean = _foreign_test(body, width, options), 0
    above: list[int] = []
    # A line of export details can pass for data, but several in a row do not.
    for n in filled:
        foreign = is_foreign(head[n])
        above, clean = above + [n] * foreign, 0 if foreign else clean + 1
        if clean == 5 or (clean and width == 1 and len(above) < 2):
            break
    spaced = bool(lines) and width > 1 and head[filled[-1]] == (lines or [])[filled[-1]].split()
    names = {n: _aligned(head[n], width, lines[n] if lines else "", spaced) for n in above}
    if spaced:  # a sentence may have as many words as there are columns, but not just above them
        worded = [n for n in above if not all(kind_of(f) or _UNIT.fullmatch(f) for f in head[n])]
        top = max((n for n in worded if not names[n]), default=-1)
        names = {n: names[n] for n in above if n > top}

    def fitness(n: int) -> tuple[bool, int, int, int]:
        """Names are all different, unlike a row of groups, and are not units."""
        fields = [field for field in names[n] if field and not kind_of(field)]
        units = [field for field in fields if _UNIT.fullmatch(field)]
        letters = len(units) < len(fields) and all(len(unit) == 1 for unit in units)
        return len(names[n]) == width, len(set(fields)), 0 if letters else -len(units), n

    best = max((n for n in names if names[n]), key=fitness, default=None)
    if best is not None and 2 * sum(map(bool, names[best])) <= sum(map(bool, body[0])):
        few, adjacent = names[best], best + 1 in set(filled) - set(above)
        # So few names are a title, unless they lack only an index's or the rows are too long.
        if not (1 < len(few) < width or (len(few) == width == 2 and (few[1] or adjacent))):
            best = None
    last = max(above, default=-1) if best is None else best
    data = [n for n in filled if n > last and n not in above]
    header = None if best is None or options.header is False else names[best]
    if data and best is None and options.header is not False:
        numbered = options.header or _counts_columns(head[data[0]], body)
        header = head[data.pop(0)] if numbered else None
    if not data:
        raise InputError(f"{path} has no rows of numbers")
    below = takewhile(lambda row: not any(row) or is_foreign(row), reversed(tail))
    return Layout(header, width, data[0], len(list(below)))


def _foreign_test(body: list[Row], width: int, options: ReadOptions) -> Callable[[Row], bool]:
    """A test for rows that are unlike those in `body`."""
    words = Counter(word for row in body for word in set(row[:60]) if not kind_of(word))
    usual = {word for word, count in words.items() if count >= max(2, len(body) / 5)}
    blank, kinds = MISSING | usual | set(options.missing), {}
    shortest = sorted(map(len, body))[len(body) // 3]
    for c in range(min(width, 60)):
        found = [kind_of(row[c]) for row in body if c < len(row) and row[c] not in blank]
        if any(found) and found.count("") <= max(1, len(found) / 5):
            kinds[c] = mode(filter(None, found))
    if not kinds and usual <= MISSING | set(options.missing) | set(body[0] * (width == 1)):
        kinds = {c: "number" for c, field in enumerate(body[0]) if field in blank}
    key = min(kinds, key=lambda c: kinds[c] != "time", default=0)

    def is_foreign(row: Row) -> bool:
        fits = {c: kind_of(row[c]) == kinds[c] for c in kinds if row[c:] and row[c] not in blank}
        if fits.get(key) and kinds[key] == "time":
            return False
        strays = {row[c] for c in fits if not fits[c]}
        summary = any(_SUMMARY.fullmatch(field) for field in row[:3] if field not in words)
        odd = not fits.get(key, any(fits.values()) or blank >= set(row)) or len(strays) > 1
        return odd or summary or len(row) < shortest or not kinds

    return is_foreign


def _aligned(row: Row, width: int, line: str, spaced: bool) -> Row:
    """A row as one name for each column, or empty if it cannot be a header."""
    if spaced and len(wide := re.split(r"\s{2,}", line.lstrip("#% ").strip())) == width:
        return wide
    details = kind_of(row[0]) and 2 * sum(bool(kind_of(field)) for field in row) > len(row)
    if details or (spaced and any(map(_PROSE.fullmatch, row))) or row[0].startswith("sep="):
        return []
    # R writes no name over its row names.
    if len(row) == width - 1 and (line[:1] == '"' or (spaced and line[0] not in "#%")):
        return ["", *row] if width > 2 or spaced or " " not in row[0] else row
    if row[0] and any(row[width:]) and sum(map(bool, row)) <= width:  # tabs doubled to line up
        return list(filter(None, row))
    return row if len(row) == width or not spaced else []


def _counts_columns(row: Row, body: list[Row]) -> bool:
    """Programs head a table that has no names with 0, 1, 2 or 1, 2, 3."""
    numbers, first = row[not row[0] :], int(row[0] == "1" and len(row) > 2)
    unlike = len(row) > 3 or not row[0] or not any(later[0].isdigit() for later in body)
    return len(row) > 1 and unlike and numbers == [str(first + n) for n in range(len(numbers))]
