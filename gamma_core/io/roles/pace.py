"""The order of the rows in time, and the usual step between them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamma_core.datasets.step import Step, weekmask
from gamma_core.io.fields.numbers import Floats
from gamma_core.io.roles.clock import Clock
from gamma_core.io.roles.series import Ints
from gamma_core.io.table import RawTable

_UNEVEN_JUMP = 10  # usual steps
_HOLIDAYS = 2


def time_order(table: RawTable, clock: Clock | None, series: Ints) -> Ints:
    """The rows that have a time and an id, series by series, from early to late."""
    rows = np.flatnonzero((series >= 0) & (True if clock is None else ~pd.isna(clock.values)))
    rows = rows[np.argsort(series[rows], kind="stable")]
    if clock is None or len(rows) < 2:
        return rows
    moments, few = _as_floats(clock.values), max(2, 0.05 * len(rows))

    def steps(order: Ints) -> Floats:
        return np.diff(moments[order])[np.diff(series[order]) == 0]

    if (steps(rows) > 0).all():
        return rows
    # Where a clock was set back or restarts, sorting mingles rows, and so makes more flaws.
    orders = [rows, *(rows[np.lexsort((key, series[rows]))] for key in (-rows, moments[rows]))]
    flaws = [np.count_nonzero(steps(order) <= 0) for order in orders]
    if min(flaws) > few:
        repeat = orders[2][1:][np.diff(moments[orders[2]]) == 0][0]
        raise table.error(
            f"times repeat, as does {table.quote(clock.columns[0], repeat)}: name the columns"
            " that tell the series apart with --id, or keep the row order with --time none"
        )
    best = int(np.argmin(flaws))
    if min(flaws[:2]) > few and clock.values.dtype.kind != "M" and _is_uneven(steps(orders[2])):
        raise table.error(
            f"column {clock.columns[0]!r} is neither sorted nor evenly spaced, so it may not be the"
            " time: sort the file by it, or pass --time none"
        )
    table.notes += ["Sorted the rows by time."] * bool(best)
    return orders[best]


def find_pace(
    clock: Clock, within: NDArray[np.bool_], measured: NDArray[np.bool_], expected: Step | None
) -> tuple[Step | None, Floats, str]:
    """The usual step of a clock in order, each step as a multiple of it, and a note.

    `within` marks the steps inside a series, and `measured` the rows that have values.
    """
    steps, (size, unit), note = np.diff(_as_floats(clock.values)), clock.unit, ""

    def forward() -> Floats:
        spans = np.diff(
            np.cumsum(np.r_[0, np.where(within, steps, -steps.clip(0).sum())])[measured]
        )
        return spans[spans > 0]

    if not len(forward()):
        return expected, np.ones(len(steps)), ""
    if clock.values.dtype.kind == "M":
        days, usual = clock.values.astype("M8[D]"), _usual(forward()) / 86400
        week, month = weekmask(days), days.astype("M8[M]")
        resting = np.is_busday(days, week).mean() > 0.97 and week.sum() < 7
        # Counted from mid-month, so that months' ends and time zones cannot slip a month.
        middle = days - (days[0] - month[0] - np.timedelta64(14, "D"))
        month = middle.astype("M8[M]")
        if usual > 27 and np.mean(abs((middle - month).astype(int) - 14) <= 4) > 0.95:
            unit, steps = "month", np.diff(month).astype(float)
        elif resting and (
            (round(usual, 1) == 1 and np.ptp(days) > 6) or expected == (1, "working day")
        ):
            steps = np.busday_count(days[:-1], days[1:], week).astype(float)
            note = "Rows are working days: weekends and short holidays do not count as gaps."
            return Step(1, "working day"), np.where(steps <= 1 + _HOLIDAYS, steps >= 0, steps), note
    usual, uneven = _usual(forward()), _is_uneven(forward())
    # In a short file, lost rows can outnumber those that follow one another.
    if expected and expected.unit == unit and usual * size > 1.25 * expected.size:
        multiples = steps * size / expected.size
        if np.mean(abs(multiples[within] - 1) < 0.2) > 0.1:
            return expected, multiples, ""
    if uneven:
        note = f"Times are uneven: rows count as equal steps, up to {_UNEVEN_JUMP} usual ones."
    mean = forward()[forward() <= usual * (_UNEVEN_JUMP if uneven else 1.5)].mean()
    # One odd step must not move a step that nearly all rows keep exactly.
    mean = usual if np.mean(forward() == usual) > 0.9 else mean
    step = None if unit == "row" else Step(float(f"{mean * size:.6g}"), unit)
    steps = steps / usual
    return step, np.where(uneven & (steps >= 0) & (steps <= _UNEVEN_JUMP), 1, steps), note


def _is_uneven(steps: Floats) -> bool:
    """Whether many steps are neither the usual one nor a whole number of it."""
    ratios = steps[steps > 0] / _usual(steps[steps > 0])
    return bool(np.mean((ratios > 1.5) & (abs(ratios - ratios.round()) > 0.2)) > 0.05)


def _usual(steps: Floats) -> float:
    return float(np.quantile(steps, 0.5, method="lower"))


def _as_floats(values: NDArray[Any]) -> Floats:
    if values.dtype.kind != "M":
        return values
    return (values - values[~np.isnat(values)][0]) / np.timedelta64(1, "s")
