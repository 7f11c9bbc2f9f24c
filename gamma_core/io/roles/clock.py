"""Which columns tell the time."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamma_core.datasets.step import Step
from gamma_core.io.fields.dates import (
    as_duration,
    dates_from_numbers,
    holds_clock,
    holds_dates,
    parse_clock,
    parse_dates,
)
from gamma_core.io.fields.numbers import Floats, Numbers
from gamma_core.io.fields.spellings import MONTHS
from gamma_core.io.table import listed, words

_PARTS = {
    alias: aliases[0]
    for aliases in (
        ("year", "yr", "yyyy", "jahr"),
        ("quarter", "qtr"),
        ("month", "mo", "mnth", "monat"),
        ("week",),
        ("doy", "dayofyear"),
        ("day", "dy", "tag"),
        ("weekday", "dayofweek"),
        ("hour", "hr", "stunde"),
        ("minute",),
        ("second",),
    )
    for alias in aliases
}
# These abbreviations also mean millimetres or minimum, so they count only after a larger part.
_SHORT_PARTS = {"mm": ("year", "month"), "dd": ("month", "day"), "hh": ("day", "hour")} | {
    "min": ("hour", "minute"),
    "sec": ("minute", "second"),
}
_SECONDS = {"week": 604800, "doy": 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_UNITS = {
    alias: unit
    for aliases, unit in (
        (("ns", "nanoseconds"), (1e-9, "second")),
        (("us", "µs", "μs", "micros", "microseconds"), (1e-6, "second")),
        (("ms", "millis", "milliseconds"), (1e-3, "second")),
        (("s", "sec", "secs", "second", "seconds"), (1, "second")),
        (("min", "minute", "minutes"), (60, "second")),
        (("h", "hr", "hour", "hours"), (3600, "second")),
        (("d", "day", "days"), (86400, "second")),
        (("week", "weeks"), (604800, "second")),
        (("month", "months"), (1, "month")),
        (("yr", "year", "years"), (12, "month")),
    )
    for alias in aliases
}
_TIME_WORDS = {"t", "ts", "time", "timestamp", "date", "datetime", "epoch", "elapsed", "unix"} | {
    *("zeit", "datum", "fecha", "tiempo", "temps", "stamp", "unixtime", "timestep", "utc"),
}
_COUNTER_WORDS = {"no", "nr", "num", "number", "n", "i", "idx", "index", "row", "id", "unnamed"} | {
    *("sample", "step", "frame", "tick", "cycle", "record", "seq", "obs", "rownames"),
}


class Clock(NamedTuple):
    """Dates, or numbers that count in `unit`."""

    columns: list[str]
    values: NDArray[Any]
    unit: Step = Step(1, "second")


def find_time(numbers: Numbers, free: list[str]) -> Clock | None:
    """The time of each row, from the `time` option or else from the columns in `free`."""
    table, given = numbers.table, numbers.options.time
    if given is None and (known := numbers.known.get("time")) and set(known) <= set(free):
        given = known
    if given is not None:
        free = [table.find(name) for name in given]
    time = _calendar_time(numbers, free) or _numeric_time(numbers, free, forced=bool(given))
    if given and (time is None or len(time.columns) < len(free)):
        raise table.error(f"cannot tell the time from {listed(free)}")
    return time


def is_time_column(numbers: Numbers, name: str) -> bool:
    """Whether a column is about time, be it the one that orders the rows or not."""
    if not numbers.is_numeric(name):
        return holds_dates(numbers.table, name) or holds_clock(numbers.table, name)
    if "".join(words(name)) in _PARTS:
        return True
    named = set(words(name))
    if not named & _TIME_WORDS:
        return False
    if named <= _TIME_WORDS | _UNITS.keys() | {"in"} and not named & {"t", "ts"}:
        return True
    # T_min is a temperature and response_time a measurement, unless they behave like a clock.
    return rises(numbers[name], share=0.95) or _is_shuffled_ramp(numbers[name])


def is_counter_name(name: str) -> bool:
    named = {word for word in words(name) if not word.isdigit()}
    return name == "#" or bool(named and named <= _COUNTER_WORDS)


def _calendar_time(numbers: Numbers, free: list[str]) -> Clock | None:
    """A date column or year, month and day columns, plus a clock or hour and minute columns."""
    table = numbers.table
    parts = {_PARTS[key]: name for name in free if (key := "".join(words(name))) in _PARTS}
    for alias, (larger, part) in _SHORT_PARTS.items():
        for name in free:
            if words(name) == [alias] and larger in parts:
                parts.setdefault(part, name)
    if len(numbers.options.time or ()) > 1 and not parts and all(map(numbers.is_numeric, free)):
        parts = dict(zip(("year", "month", "day", "hour", "minute", "second"), free, strict=False))
    parts = {part: name for part, name in parts.items() if _part(numbers, name) is not None}
    clocks = [name for name in free if holds_clock(table, name)][:1]
    time = _date_column(numbers, free, bool(clocks or "hour" in parts))
    if time is None and "year" in parts and len(parts) + len(clocks) > 1:
        time = _date_from_parts(numbers, parts)
    if time and np.nansum((time.values - time.values.astype("M8[D]")) > np.timedelta64(0)):
        return time

    fine: list[str] = [
        part for part in ("hour", "minute", "second") if part in parts and not clocks
    ]
    if time is None and "day" in parts and (fine or clocks):
        fine.insert(0, "day")
    columns = [parts[part] for part in fine] + clocks
    if not columns or (time is None and not clocks and len(columns) == 1):
        return time
    seconds: Any = sum(_part(numbers, parts[part]) * _SECONDS[part] for part in fine)
    seconds = seconds + sum(parse_clock(table, name) for name in clocks)
    if time:
        return Clock(time.columns + columns, time.values + as_duration(seconds))
    steps = pd.Series(seconds).ffill().diff().to_numpy()
    if np.nanmax(seconds) <= 86400 and abs(np.nanmedian(steps)) > 0 and np.mean(steps < 0) < 0.2:
        seconds = seconds + 86400 * np.cumsum(steps < -43200)  # past midnight
    return Clock(columns, seconds)


def _date_column(numbers: Numbers, free: list[str], has_clock: bool) -> Clock | None:
    table, found = numbers.table, []
    for name in free:
        dates = None
        if holds_dates(table, name):
            dates = parse_dates(numbers, name)
        elif numbers.options.time or is_time_column(numbers, name):
            values = numbers[name]
            if values is not None and not np.isnan(values).all():
                dates = dates_from_numbers(name, values)
        if dates is not None and len(pd.unique(dates)) > (
            not has_clock and len(free) > 1 and len(table) > 1
        ):
            found.append(Clock([name], dates))
    # Of several, such as a day and a moment or a start and an end, take the finest that is sorted.
    in_order = [time for time in found if rises(time.values.astype(float), share=0.95)]
    if len(found) > 1 and not in_order:
        names = listed(time.columns[0] for time in found)
        raise table.error(f"columns {names} all hold dates: choose with --time")
    return max(in_order or found, key=lambda time: len(pd.unique(time.values)), default=None)


def _date_from_parts(numbers: Numbers, parts: dict[str, str]) -> Clock:
    month = next((part for part in ("month", "quarter") if part in parts), None)
    day = next(
        (part for part in (("day",) if month else ("doy", "day", "week")) if part in parts), None
    )
    months = (_part(numbers, parts["year"]) - 1970) * 12
    if month:
        months += (_part(numbers, parts[month]) - 1) * (3 if month == "quarter" else 1)
    dates = months.astype("M8[M]").astype("M8[us]")
    if day == "week":
        dates = np.busday_offset(dates.astype("M8[D]") + 3, 0, "backward", "Mon").astype("M8[us]")
    if day:
        dates += as_duration((_part(numbers, parts[day]) - 1) * _SECONDS[day])
    return Clock([parts[part] for part in ("year", month, day) if part], dates)


def _part(numbers: Numbers, name: str) -> Any:
    """A part of a date as numbers, also if it is a month's name; or else None."""
    if numbers.is_numeric(name) or not numbers.table.is_text(name):
        return numbers[name]
    text = numbers.table.fields[name].str.lower()
    lookup = {month: n + 1 for n, month in enumerate(MONTHS)} | {f"q{n}": n for n in range(1, 5)}
    values = text.str[:3].where(text.str.fullmatch("[a-z.]+|q.")).map(lookup).astype(float)
    return values.to_numpy() if values.notna().mean() > 0.8 else None


def _numeric_time(numbers: Numbers, free: list[str], forced: bool) -> Clock | None:
    """A column named like time or like a counter, or else one that behaves like a clock."""
    numeric = [name for name in free if numbers.is_numeric(name)]
    if not forced and len(numeric) == 1 and not numbers.options.columns:
        return None  # the only numbers are the signal
    for name in sorted(numeric, key=lambda name: not is_time_column(numbers, name)):
        values = numbers[name]
        if values is None or not len(present := values[~np.isnan(values)]) or not np.ptp(present):
            continue
        unit = Step(*next((_UNITS[w] for w in words(name) if w in _UNITS), (1, "time unit")))
        part = _PARTS.get("".join(words(name)))
        cyclic = part and (present.max() <= 60 or part == "doy") and not rises(values)
        if forced or (is_time_column(numbers, name) and not cyclic):
            return Clock([name], values, unit)
        if is_counter_name(name) and rises(values, 0.95) and not (present % 1).any():
            if "id" not in words(name) or len(np.unique(present)) == len(present):
                return Clock([name], values, Step(1, "row"))
        elif len(present) > 5 and rises(values) and _is_clock(numbers, name, present):
            dates = dates_from_numbers(name, values)
            return Clock([name], values, unit) if dates is None else Clock([name], dates)
    return None


def _is_clock(numbers: Numbers, name: str, present: Floats) -> bool:
    """Whether a column that only goes one way is the time, although its name does not say so."""
    table, steps = numbers.table, np.diff(present)
    first = name == table.names[0]
    if not steps.all():
        if first and not (table.named or numbers.options.columns or (present % 1).any()):
            raise table.error(
                f"column {name} may be an id or a part of the time: say what the columns are with"
                " --id or --time, or choose with --columns"
            )
        return False
    if _UNITS.keys() >= set(words(name)) or dates_from_numbers(name, present) is not None:
        return True
    if not (first and table.named):
        return first
    if steps[0] > 0 and np.mean(abs(steps / np.median(steps) - 1) < 0.01) < 0.8:
        raise table.error(
            f"column {name!r} only rises, so it may be the time:"
            f" pass --time {name} if it is, or else --time none"
        )
    return bool(steps[0] > 0)


def rises(values: Floats | None, share: float = 1.0) -> bool:
    """Whether at least `share` of the changes go the same way."""
    if values is None:
        return False
    steps = np.diff(values[~np.isnan(values)])
    up, down = (steps > 0).sum(), (steps < 0).sum()
    return bool(max(up, down) >= max(1, share * (up + down)))


def _is_shuffled_ramp(values: Floats | None) -> bool:
    """Whether the values are evenly spaced and all occur equally often."""
    if values is None:
        return False
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    steps = np.diff(distinct)
    return len(steps) > 5 and not np.ptp(counts) and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
