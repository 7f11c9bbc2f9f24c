"""Which columns are measurements."""

import numpy as np
import pandas as pd

from gamma_core.arrays import Floats
from gamma_core.datasets.limits import MAX_CHANNELS
from gamma_core.datasets.signal import run_lengths
from gamma_core.io.fields.codes import missing_codes
from gamma_core.io.fields.numbers import Numbers
from gamma_core.io.gaps import SHORT_GAP
from gamma_core.io.notes import left_out
from gamma_core.io.roles.clock import is_counter_name, is_ramp, is_time_column, rises
from gamma_core.io.roles.series import Ints, is_id_name
from gamma_core.io.table import words

_LABEL_NAMES = {"class", "classes", "label", "labels", "cluster", "species", "anomaly", "isanomaly"}
_ANSWER_NAMES = {"changepoint", "ischangepoint", "outlier", "isoutlier", "attack", "groundtruth"}
_USEFUL_RUN = 50  # rows without a gap: enough to look both back and ahead
_RAMP = "runs like a counter"


def find_label(numbers: Numbers, free: list[str]) -> str | None:
    """A column of classes: by its name, or the last of a point cloud that has no header."""
    table, options = numbers.table, numbers.options
    if options.label is not None:
        return table.find(options.label)
    names = _LABEL_NAMES if options.temporal else _LABEL_NAMES | {"target", "category", "group"}
    for name in free:
        if "".join(words(name)) in names and table.fields[name].nunique() <= 100:
            return name
    if not (options.temporal or table.named) and len(table.names) > 2 and table.names[-1] in free:
        *others, last = table.fields.head(10_000).nunique()
        if 1 < last <= min(30, np.median(others) / 3):
            return table.names[-1]
    return None


def choose_channels(
    numbers: Numbers, free: list[str], order: Ints, series: Ints, left: dict[str, str]
) -> tuple[list[str], dict[str, list[float]]]:
    """The columns to learn from, and their missing codes, which become NaN in `numbers`.

    Adds the other columns in `free` to `left`, each with its reason.
    """
    table, options = numbers.table, numbers.options
    if options.columns:
        chosen = list(dict.fromkeys(table.find(name) for name in options.columns))
        for name in chosen:
            if numbers[name] is None and numbers.known and table.fields[name].nunique() == 1:
                numbers[name] = np.full(len(table), np.nan)  # such as "offline" all day
            elif numbers[name] is None:
                first = int(table.fields[name].notna().to_numpy().argmax())
                raise table.error(f"{table.quote(name, first)} is not a number")
        left |= dict.fromkeys(free, "not chosen")
        codes = {name: _drop_codes(numbers, name) for name in chosen}
    else:
        timed = {name for name in free if is_time_column(numbers, name)}
        codes = {name: _drop_codes(numbers, name) for name in free if name not in timed}
        reasons = {n: "time" if n in timed else _objection(numbers, n, order, series) for n in free}
        chosen = [name for name in free if not reasons[name]]
        # With nothing else to learn from, a ramp must be the signal.
        chosen = chosen or [name for name in free if reasons[name] == _RAMP][-1:]
        usable = {name: _usable_rows(numbers[name], order, options.temporal) for name in chosen}
        enough = 0.7 * max(usable.values(), default=0)
        reasons |= {name: "many gaps" for name in chosen if usable[name] < enough}
        chosen = [name for name in chosen if usable[name] >= enough]
        left |= {name: reasons[name] for name in free if name not in chosen}
    if not chosen:
        raise table.error(f"no column to learn from: {left_out(left)}; choose with --columns")
    if len(chosen) > MAX_CHANNELS:
        raise table.error(
            f"{len(chosen)} columns of numbers: choose up to {MAX_CHANNELS} with --columns"
        )
    return chosen, {name: codes[name] for name in chosen if codes[name]}


def _drop_codes(numbers: Numbers, name: str) -> list[float]:
    if (values := numbers[name]) is None or "none" in numbers.options.missing:
        return []
    # In a file for a fitted model, a value that is stuck far out is for the model to judge.
    codes = missing_codes(values, usual_only="missing" in numbers.known)
    codes += [c for c in numbers.known.get("missing", {}).get(name, []) if c in values]
    values[np.isin(values, codes)] = np.nan
    return sorted(set(codes))


def _objection(numbers: Numbers, name: str, order: Ints, series: Ints) -> str:
    if (values := numbers[name]) is None:
        return "text"
    present = values[~np.isnan(values)]
    if not len(present):
        return "empty"
    if not np.ptp(present):
        return "constant"
    ordered = values[order]
    if series.any() and not (np.diff(ordered) != 0)[np.diff(series[order]) == 0].any():
        return "constant in each series"
    if "".join(words(name)) in _LABEL_NAMES | _ANSWER_NAMES and len(np.unique(present)) <= 100:
        return "class"
    whole = np.array_equal(present, present.round())
    if whole and is_id_name(name) and "id" in words(name):
        return "id"
    # A named counter may have skipped or been shuffled.
    dense = whole and np.ptp(present) < 5 * len(present)
    if dense and is_counter_name(name) and len(pd.unique(present)) == len(present):
        return "row number"
    if (whole or numbers.options.temporal) and any(is_ramp(v[:50_000]) for v in (values, ordered)):
        return "row number" if is_counter_name(name) else _RAMP
    if numbers.options.temporal and len(present) > 20 and np.diff(present).all() and rises(ordered):
        return _RAMP
    return ""


def _usable_rows(values: Floats | None, order: Ints, temporal: bool) -> float:
    """Rows with a value, counting for less in a stretch so short that it gives little context."""
    assert values is not None
    present = np.flatnonzero(~np.isnan(values[order]))
    runs = run_lengths(np.diff(present) > 1 + SHORT_GAP)
    return float(runs @ np.minimum(1, runs / _USEFUL_RUN)) if temporal else len(present)
