"""Putting rows in order: which series each belongs to, and where time jumps."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamma_core.datasets.signal import Step
from gamma_core.io.fields.numbers import Floats, Numbers
from gamma_core.io.roles.clock import Clock
from gamma_core.io.table import RawTable, folded, listed, words

Ints = NDArray[np.int64]

_ID_WORDS = {"id", "series", "sensor", "device", "machine", "station", "site", "subject"} | {
    *("patient", "trial", "run", "sequence", "session", "symbol", "ticker", "unit", "channel"),
}
_JUMP = 1.5  # steps: more than jitter, less than one lost row
_UNEVEN_JUMP = 10.0
_WORKING_DAY_JUMP = 3.5  # lets two public holidays pass


class Spacing(NamedTuple):
    step: Step | None
    jumps: NDArray[np.bool_]  # after each row but the last
    note: str = ""


def is_id_name(name: str) -> bool:
    return "id" in words(name)[-1:] or "".join(words(name)).removesuffix("id") in _ID_WORDS


def find_id(numbers: Numbers, free: list[str], time: Clock | None) -> list[str]:
    """The columns that tell series apart: by explaining repeated times, or by their name."""
    table = numbers.table
    if numbers.options.id is not None:
        return [table.find(name) for name in numbers.options.id]
    times = None if time is None else pd.factorize(time.values)[0]
    repeats = 0 if times is None else _repeats(times[times >= 0])
    repeating = repeats > max(2, 0.1 * len(table))
    found = {}
    for name in free:
        text, named = not numbers.is_numeric(name), is_id_name(name)
        if not (named or repeating or (text and time is None)):
            continue
        codes, values = pd.factorize(table.fields[name], use_na_sentinel=False)
        if not 1 < len(values) <= len(table) / (2 if repeating and (text or named) else 5):
            continue
        in_blocks = np.count_nonzero(np.diff(codes)) == len(values) - 1
        in_turn = np.array_equal(codes[len(values) :], codes[: -len(values)])
        if repeating and times is not None:
            few = text or named or len(values) <= np.bincount(times[times >= 0]).max()
            fits = few and _repeats((times * len(values) + codes)[times >= 0]) <= 0.05 * repeats
        elif named:
            shared = np.bincount(codes).min() > 1  # or else it is one name and a typo
            fits = "id" in words(name) or (shared and (text or in_blocks or in_turn))
        elif in_turn and len(values) not in (7, 12):  # not weekdays or months
            raise table.error(f"column {name!r} may name series: pass --id {name} or --id none")
        else:
            fits = False
        if fits:
            found[name] = codes
    names = [name for name in found if is_id_name(name)] or list(found)
    if any(not np.array_equal(found[name], found[names[0]]) for name in names):
        raise table.error(f"columns {listed(names)} may each name the series: choose with --id")
    return names[:1]


def series_of(table: RawTable, ids: list[str]) -> tuple[Ints, tuple[str, ...]]:
    """Each row's series, numbered as they first appear or −1 without an id, and their names."""
    if not ids:
        return np.zeros(len(table), np.int64), ()
    # As written, since NA may well be a name.
    keys = [table.written[name].astype("string").replace("", pd.NA) for name in ids]
    codes, names = pd.factorize(keys[0].str.cat(keys[1:], sep=", ") if keys[1:] else keys[0])
    # A rare spelling of a name, in another case for instance, is a slip and not another series.
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(names)))
    alike = counts.groupby([folded(name).rstrip(".") for name in names])
    meant = np.where(counts * 10 < alike.transform("max"), alike.transform("idxmax"), counts.index)
    renumbered, kept = pd.factorize(meant)
    return np.append(renumbered, -1)[codes], tuple(names[kept])


def time_order(table: RawTable, time: Clock | None, series: Ints) -> Ints:
    """The rows that have a time and an id, series by series, from early to late."""
    rows = np.flatnonzero((series >= 0) & (True if time is None else ~pd.isna(time.values)))
    rows = rows[np.argsort(series[rows], kind="stable")]
    if time is None or len(rows) < 2:
        return rows
    moments = _as_floats(time.values)

    def steps(order: Ints) -> Floats:
        return np.diff(moments[order])[np.diff(series[order]) == 0]

    as_written = steps(rows)
    if (as_written > 0).all():
        return rows
    by_time = rows[np.lexsort((moments[rows], series[rows]))]
    few = max(2, 0.05 * len(rows))
    if (steps(by_time) == 0).any():
        # The clock was set back, or restarts with each recording. Sorting would mingle them.
        if (as_written <= 0).sum() <= few:
            return rows
        if (as_written >= 0).sum() <= few:
            return rows[np.lexsort((-rows, series[rows]))]
        if (steps(by_time) == 0).sum() > few:
            repeat = by_time[1:][np.diff(moments[by_time]) == 0][0]
            raise table.error(
                f"times repeat, as does {table.quote(time.columns[0], repeat)}: name the column"
                " that tells the series apart with --id, or keep the row order with --time none"
            )
    shuffled = min((as_written < 0).sum(), (as_written > 0).sum()) > few
    if shuffled and time.values.dtype.kind != "M" and _is_uneven(steps(by_time)):
        raise table.error(
            f"column {time.columns[0]!r} is neither sorted nor evenly spaced, so it may not be the"
            " time: sort the file by it, or pass --time none"
        )
    table.notes.append("Sorted the rows by time.")
    return by_time


def spacing(time: Clock, order: Ints, series: Ints) -> Spacing:
    """The usual step from row to row, and where time jumps instead."""
    values, within = time.values[order], np.diff(series[order]) == 0
    steps = np.diff(_as_floats(values))
    if not len(forward := steps[within & (steps > 0)]):
        return Spacing(None, within)
    size, unit, limit, note = time.size, time.unit, _JUMP, ""
    if values.dtype.kind == "M":
        size, unit, days = 1.0, "second", values.astype("M8[D]")
        usual_days = np.median(forward) / 86400
        months = usual_days / 30.44
        if months > 0.95 and abs(months - round(months)) < 0.06 and np.ptp(forward) > 0:
            # Counted from mid-month, so that months' ends and time zones cannot slip a month.
            shift = days[0] - days[0].astype("M8[M]") - np.timedelta64(14, "D")
            unit, steps = "month", np.diff((days - shift).astype("M8[M]")).astype(float)
        elif round(usual_days, 1) == 1 and np.is_busday(days).all() and forward.max() > 2.5 * 86400:
            unit, limit = "working day", _WORKING_DAY_JUMP
            steps = np.busday_count(days[:-1], days[1:]).astype(float)
            note = "Rows are working days: weekends and short holidays do not count as gaps."
        forward = steps[within & (steps > 0)]
    if _is_uneven(forward):
        limit = _UNEVEN_JUMP
        note = f"Times are uneven: rows count as equal steps, up to {limit:g} times the usual one."
    usual = _usual(forward)
    jumps = (steps <= 0) | (steps > limit * usual)
    mean = usual if unit == "working day" else steps[within & ~jumps].mean()
    step = None if unit == "row" else Step(float(f"{mean * size:.6g}"), unit)
    return Spacing(step, jumps, note)


def _is_uneven(steps: Floats) -> bool:
    """Whether many steps are neither the usual one nor a whole number of it."""
    ratios = steps[steps > 0] / _usual(steps[steps > 0])
    return bool(np.mean((ratios > _JUMP) & (abs(ratios - ratios.round()) > 0.2)) > 0.05)


def _usual(steps: Floats) -> float:
    return float(np.quantile(steps, 0.5, method="lower"))


def _as_floats(values: NDArray[Any]) -> Floats:
    if values.dtype.kind != "M":
        return values
    return (values - values[~np.isnat(values)][0]) / np.timedelta64(1, "s")


def _repeats(codes: Ints) -> int:
    return len(codes) - len(pd.unique(codes))
