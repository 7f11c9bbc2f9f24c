"""Tables in which time runs along each row, such as years by months."""

import re
from dataclasses import replace

import pandas as pd

from gamma_core.io.fields.spellings import MONTHS
from gamma_core.io.options import ReadOptions
from gamma_core.io.table import RawTable

_HOUR = r"(?:h|hr|he|hour)[ _]?0?{0}|0?{0}:00(?::00)?"
_RUNS = [
    ("month", 1, [f"{month}[a-z.]*" for month in MONTHS]),
    ("quarter", 1, [f"q{n}" for n in range(1, 5)]),
    *[("hour", 0, [_HOUR.format(first + n) for n in range(24)]) for first in (0, 1)],
]


def unfolded(table: RawTable, options: ReadOptions) -> RawTable:
    """One row for each value, if a run of columns after the year or day is named like its parts."""
    names, wanted = table.names, options.temporal and options.columns in (None, ["value"])
    if wanted and not table.named and len(names) == 13 and len(table) > 2:
        years = pd.to_numeric(table.written[names[0]], errors="coerce")
        if years.between(1700, 2200).all() and (years.diff()[1:] == 1).all():
            names = ["year", *MONTHS]
            table = replace(table, written=table.written.set_axis(names, axis=1), named=True)
    for start in range(1, 6) if wanted and "value" not in names else ():
        dated = re.search(r"(?i)year|yr|jahr|dat[eu]|day|unnamed", " ".join(names[:start]))
        for part, first, patterns in _RUNS if dated else ():
            run = names[start : start + len(patterns)]
            if len(run) == len(patterns) and all(map(re.fullmatch, patterns, map(str.lower, run))):
                rows = table.written.rename(columns={name: first + n for n, name in enumerate(run)})
                parts = range(first, first + len(run))
                rows = rows.melt(names[:start], list(parts), part, ignore_index=False)
                note = f"Read columns {run[0]} to {run[-1]} as one series, called value."
                rows = rows.astype({part: int}).sort_index(kind="stable")
                return replace(table, written=rows, notes=[*table.notes, note])
    return table
