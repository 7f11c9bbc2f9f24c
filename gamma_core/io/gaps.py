"""Where sequences end, and what becomes of the rows that lack values."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats
from gamma_core.datasets.signal import PER_ROW, Signal, run_lengths

SHORT_GAP = 3  # the most rows in succession that may be lost without ending a sequence
_JITTER = 0.5  # steps


def close_gaps(signal: Signal, steps: Floats, gaps: str) -> Signal:
    """Cut a signal with NaNs into sequences.

    `steps` is the time from each row to the next, in usual steps, and negative where a sequence
    must end. `gaps` is the reading option of that name, or "keep" to leave the NaNs in.
    """
    reach = 1 + _JITTER + (0 if gaps == "split" else SHORT_GAP)
    ticks = np.r_[0, np.cumsum(np.where(steps < 0, 2 * reach, np.minimum(steps, 2 * reach)))]
    absent = np.isnan(signal.values)
    kept = ~_off_the_clock(np.asarray(absent.all(axis=1)), ticks)
    if gaps == "fill" and absent[kept].any():
        signal = _interpolated(signal, ticks, reach)
    if gaps != "keep":
        kept &= ~np.isnan(signal.values).any(axis=1)
    if not kept.all():
        arrays = {name: a[kept] for name in PER_ROW if (a := getattr(signal, name)) is not None}
        signal = replace(signal, **arrays)
    return replace(signal, lengths=run_lengths(np.diff(ticks[kept]) > reach))


def _off_the_clock(empty: NDArray[np.bool_], ticks: Floats) -> NDArray[np.bool_]:
    """The empty rows that stand for no lost sample, such as a logger's record of an event."""
    return empty & (_gap_lengths(empty, ticks) <= 1 + _JITTER) if empty.any() else empty


def _interpolated(signal: Signal, ticks: Floats, reach: float) -> Signal:
    values, absent = signal.values.copy(), np.isnan(signal.values)
    for channel in np.flatnonzero(absent.any(axis=0) & ~absent.all(axis=0)):
        lost = absent[:, channel]
        short = lost & (_gap_lengths(lost, ticks) <= reach)
        values[short, channel] = np.interp(ticks[short], ticks[~lost], values[~lost, channel])
    filled = absent & ~np.isnan(values)
    return replace(signal, values=values, filled=filled if filled.any() else None)


def _gap_lengths(lost: NDArray[np.bool_], ticks: Floats) -> Floats:
    """For each lost row, the time from the last row before it to the first after it."""
    before = np.maximum.accumulate(np.where(lost, -np.inf, ticks))
    return np.minimum.accumulate(np.where(lost, np.inf, ticks)[::-1])[::-1] - before
