"""Columns as dates and times of day."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamma_core.io.fields.numbers import Numbers
from gamma_core.io.fields.spellings import CLOCK, DATE, DAY_MONTH_YEAR
from gamma_core.io.table import RawTable, sample, words

Dates = NDArray[np.datetime64]
Floats = NDArray[np.float64]
_DOTTED_CLOCK = r"[012]?\d\.[0-5]\d\.[0-5]\d"


def holds_dates(table: RawTable, name: str) -> bool:
    typed = table.fields[name].dtype.kind == "M"
    return typed or (_mostly(table, name, DATE) and not holds_clock(table, name))


def holds_clock(table: RawTable, name: str) -> bool:
    dotted = words(name) == ["time"] and _mostly(table, name, _DOTTED_CLOCK, share=1)
    return table.fields[name].dtype.kind == "m" or dotted or _mostly(table, name, CLOCK)


def parse_dates(numbers: Numbers, name: str) -> Dates:
    """Times with an offset become UTC. What is no date becomes NaT."""
    table = numbers.table
    text = table.fields[name]
    if not table.is_text(name):
        return _naive(pd.to_datetime(text, utc=True))
    if _mostly(table, name, DAY_MONTH_YEAR + ".*"):
        text = _year_first(numbers, name)
    text = text.where(text.str.fullmatch(DATE).fillna(False))
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    if _mostly(table, name, r".*\d [A-Z]{3,4}"):  # zones' abbreviations are ambiguous
        text = text.str.replace(" [A-Z]{3,4}$", "", regex=True)
    if _mostly(table, name, ".*[qQ][1-4]"):
        for quarter in range(4):
            text = text.str.replace(f"[- ]?[qQ]{quarter + 1}", f"-{3 * quarter + 1}", regex=True)
    dates = np.full(len(text), np.datetime64("NaT"), "M8[us]")
    # From the fastest parser to the most lenient. "Jan-24" is a month, not the 24th.
    for spelling in ("ISO8601", "%b-%y", "%b %y", None, "mixed"):
        pending = np.isnat(dates) & text.notna().to_numpy()
        if pending.any():
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                parsed = pd.to_datetime(text[pending], format=spelling, utc=True, errors="coerce")
            dates[pending] = _naive(parsed)
    return dates


def parse_clock(table: RawTable, name: str) -> Floats:
    """Seconds since midnight or since the start. 1:30 is hours, but 1:30.5 is minutes."""
    text = table.fields[name]
    if not table.is_text(name):
        return text.dt.total_seconds().to_numpy()
    codes, spellings = pd.factorize(text)
    text = pd.Series(spellings).str.lower().str.replace(r"^(\d+)\.(\d\d)\.", r"\1:\2:", regex=True)
    text = text.str.replace(",", ".").str.replace(r"^(\d+:\d\d\.\d)", r"0:\1", regex=True)
    fields = text.str.extract(r"^(\d+):(\d+)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?$")
    hours, minutes, seconds = fields[[0, 1, 2]].astype(float).to_numpy().T
    afternoon = fields[3].eq("pm").fillna(False).to_numpy(bool)
    hours = np.where(fields[3].notna(), hours % 12 + 12 * afternoon, hours)
    return np.append(3600 * hours + 60 * minutes + np.nan_to_num(seconds), np.nan)[codes]


def dates_from_numbers(name: str, values: Floats) -> Dates | None:
    """Read Unix times, spreadsheet day numbers and 20240131, if all values are in their range."""
    low, high = np.nanmin(values), np.nanmax(values)
    for digits, spelling in ((6, "%Y%m"), (8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 17 * 10 ** (digits - 2) <= low and high < 22 * 10 ** (digits - 2):
            text = pd.Series(values).round().astype("Int64").astype("string")
            dates = _naive(pd.to_datetime(text, format=spelling, utc=True, errors="coerce"))
            if np.array_equal(np.isnat(dates), np.isnan(values)) and not np.nansum(values % 1):
                return dates
    for per_second in (1, 1e3, 1e6, 1e9):
        if 3e8 * per_second <= low and high < 4.2e9 * per_second:
            return np.datetime64(0, "us") + as_duration(values / per_second)
    if {"date", "datetime", "timestamp", "datum"} & set(words(name)) and 2e4 < low < high < 6e4:
        return np.datetime64("1899-12-30", "us") + as_duration(np.round(values * 86400))
    return None


def as_duration(seconds: Floats) -> NDArray[np.timedelta64]:
    return np.round(seconds * 1e6).astype("m8[us]")


def _year_first(numbers: Numbers, name: str) -> pd.Series:
    """Rewrite 31/01/24 as 2024-01-31, in the one order that fits every row."""
    table, dayfirst = numbers.table, numbers.options.dayfirst
    if dayfirst is None and "date_order" in numbers.known:
        dayfirst = numbers.known["date_order"] == "dmy"
    text = table.fields[name]
    days = text.str.replace(r"[ ,T_].*", "", regex=True).reset_index(drop=True).drop_duplicates()
    fields = days.str.extract(DAY_MONTH_YEAR).dropna()
    first, second, year = (fields[n].astype(int) for n in range(3))
    if dayfirst is None:
        if year.max() <= 31 and year.nunique() > max(first.nunique(), second.nunique()):
            problem = "may start or end with its year"
            raise table.error(f"{table.quote(name, fields.index[0])} {problem}: write it in full")
        dayfirst = bool(first.max() > 12 or (second.max() <= 12 and "." in days[fields.index[0]]))
        if not dayfirst and second.max() <= 12 and (first != second).any():
            raise table.error(
                f"{table.quote(name, (first != second).idxmax())} may start with the day or the"
                " month: pass --dayfirst or --monthfirst"
            )
    if (month := second if dayfirst else first).max() > 12:
        order = "day" if dayfirst else "month"
        raise table.error(f"{table.quote(name, month.idxmax())} is no date with the {order} first")
    numbers.settled["date_order"] = "dmy" if dayfirst else "mdy"
    text = text.str.replace(DAY_MONTH_YEAR, r"\3-\2-\1" if dayfirst else r"\3-\1-\2", regex=True)
    text = text.str.replace(r"^([0-5]\d-)", r"20\1", regex=True)
    return text.str.replace(r"^(\d\d-)", r"19\1", regex=True)


def _mostly(table: RawTable, name: str, pattern: str, share: float = 0.8) -> bool:
    if not table.is_text(name):
        return False
    fields = sample(table.fields[name])
    return sum(bool(re.fullmatch(pattern, field)) for field in fields) >= max(
        1, share * len(fields)
    )


def _naive(dates: Any) -> Dates:
    return dates.dt.tz_localize(None).to_numpy("M8[us]")
