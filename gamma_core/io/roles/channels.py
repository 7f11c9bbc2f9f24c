"""Which columns are measurements."""

import numpy as np
import pandas as pd

from gamma_core.datasets.limits import MAX_CHANNELS
from gamma_core.datasets.signal import run_lengths
from gamma_core.io.fields.numbers import Floats, Numbers
from gamma_core.io.roles.clock import is_counter_name, is_time_column, rises
from gamma_core.io.roles.sequences import Ints, is_id_name
from gamma_core.io.table import listed, words

_LABEL_NAMES = {"class", "classes", "label", "labels", "cluster", "species", "anomaly", "isanomaly"}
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
    numbers: Numbers, free: list[str], order: Ints, left: dict[str, str]
) -> list[str]:
    """The columns to learn from. Adds the others in `free` to `left`, each with its reason."""
    table, options = numbers.table, numbers.options
    if options.columns:
        chosen = list(dict.fromkeys(table.find(name) for name in options.columns))
        for name in chosen:
            if numbers[name] is None:
                first = int(table.fields[name].notna().to_numpy().argmax())
                raise table.error(f"{table.quote(name, first)} is not a number")
        left |= dict.fromkeys(free, "not chosen")
    else:
        reasons = {name: _objection(numbers, name, order) for name in free}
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
    return chosen


def left_out(left: dict[str, str]) -> str:
    reasons = dict.fromkeys(left.values())
    return "; ".join(f"{listed(n for n in left if left[n] == why)} ({why})" for why in reasons)


def _objection(numbers: Numbers, name: str, order: Ints) -> str:
    if is_time_column(numbers, name):
        return "time"
    if (values := numbers[name]) is None:
        return "text"
    present = values[~np.isnan(values)]
    if not len(present):
        return "empty"
    if not np.ptp(present):
        return "constant"
    whole = not (present % 1).any()
    if whole and is_id_name(name) and "id" in words(name):
        return "id"
    # A named counter may have skipped or been shuffled.
    dense = whole and np.ptp(present) < 5 * len(present)
    if dense and is_counter_name(name) and len(pd.unique(present)) == len(present):
        return "row number"
    if (whole or numbers.options.temporal) and (_is_ramp(values) or _is_ramp(values[order])):
        return "row number" if is_counter_name(name) else _RAMP
    if (
        numbers.options.temporal
        and len(present) > 20
        and np.diff(present).all()
        and rises(values[order])
    ):
        return _RAMP
    return ""


def _is_ramp(values: Floats) -> bool:
    """Whether nearly all steps are equal; a counter may skip, or restart with each series."""
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) < 5 or not (usual := np.median(steps)):
        return False
    return bool(np.mean(abs(steps - usual) <= 1e-3 * abs(usual)) >= 0.98)


def _usable_rows(values: Floats | None, order: Ints, temporal: bool) -> float:
    """Rows with a value, counting for less in a stretch so short that it gives little context."""
    assert values is not None
    present = np.flatnonzero(~np.isnan(values[order]))
    runs = run_lengths(np.diff(present) > 1)
    return float(runs @ np.minimum(1, runs / _USEFUL_RUN)) if temporal else len(present)
