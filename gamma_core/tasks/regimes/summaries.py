"""Tables that describe a signal's regimes."""

from typing import Any

import numpy as np
import pandas as pd

from gamma_core.arrays import Floats, Integers
from gamma_core.inputs import Series

PROFILE_COLUMNS = ("mean", "std", "shift", "spread_ratio", "period")
_CHUNK_NUMBERS = 2**20


def find_segments(labels: Integers, starts: Integers) -> Integers:
    """(segment, 4): start, stop, regime and sequence. No segment spans two sequences."""
    bounds = np.union1d(np.flatnonzero(np.diff(labels)) + 1, starts)
    sequences = np.searchsorted(starts, bounds[:-1], side="right") - 1
    return np.column_stack([bounds[:-1], bounds[1:], labels[bounds[:-1]], sequences])


def segment_table(segments: Integers, X: Any) -> pd.DataFrame:
    table = pd.DataFrame(segments, columns=["start", "stop", "regime", "sequence"])
    times = X.indexes.get("time") if hasattr(X, "indexes") else getattr(X, "index", None)
    if isinstance(times, pd.Index) and not times.equals(pd.RangeIndex(len(times))):
        table["start_time"], table["end_time"] = times[segments[:, 0]], times[segments[:, 1] - 1]
    return table


def count_transitions(segments: Integers, n_regimes: int) -> pd.DataFrame:
    regimes, joined = segments[:, 2], np.diff(segments[:, 3]) == 0
    counts = np.zeros((n_regimes, n_regimes), np.int64)
    np.add.at(counts, (regimes[:-1][joined], regimes[1:][joined]), 1)
    return pd.DataFrame(counts).rename_axis(index="from", columns="to")


def dwell_table(segments: Integers) -> pd.DataFrame:
    rows = pd.Series(segments[:, 1] - segments[:, 0])
    table = rows.groupby(segments[:, 2]).agg(
        visits="size", share="sum", mean="mean", median="median", shortest="min", longest="max"
    )
    return table.assign(share=table["share"] / rows.sum()).rename_axis("regime")


def measure_profiles(series: Series, segments: Integers, mean: Floats, scale: Floats) -> Floats:
    """(regime, channel, column), for `PROFILE_COLUMNS`, given the whole signal's mean and scale."""
    sums = np.zeros((5, segments[:, 2].max() + 1, len(mean)))
    size = max(_CHUNK_NUMBERS // len(mean), 2)
    for start, stop, regime, _ in segments:
        for at in range(start, stop, size):
            rows = (series.values[at : min(at + size, stop)] - mean) / scale
            sums[:3, regime] += np.full(len(mean), len(rows)), rows.sum(0), (rows**2).sum(0)
            sums[3, regime] += len(rows) - 1
            sums[4, regime] += (np.diff(rows, axis=0) ** 2).sum(0)
    shift = sums[1] / sums[0]
    spread = np.sqrt(np.maximum(sums[2] / sums[0] - shift**2, 0)) * (sums[4] > 0)
    with np.errstate(all="ignore"):
        # A sine of this period changes as much from row to row, for its spread.
        period = np.pi / np.arcsin(np.minimum(np.sqrt(sums[4] / sums[3]) / (2 * spread), 1))
    return np.stack([mean + shift * scale, spread * scale, shift, spread, period], axis=-1)


def typical_rows(fits: Floats, segments: Integers, length: int) -> tuple[int, int]:
    """The `length` rows within one of `segments` that fit best, or the longest if it is shorter."""
    length = min(length, int(np.diff(segments[:, :2]).max()))
    sums = np.append(0, fits.cumsum())
    starts = np.concatenate([np.arange(start, stop - length + 1) for start, stop, *_ in segments])
    best = int(starts[(sums[starts + length] - sums[starts]).argmax()])
    return best, best + length
