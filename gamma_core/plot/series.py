"""A signal of any length against time, with intervals marked on it."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gamma_core.plot.style import BLUE, VERMILION, axes_or_new

_BINS = 1500


def trace(
    values: ArrayLike,
    ax: Axes | None = None,
    time: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    intervals: Iterable[tuple[int, int]] = (),
    color: str = BLUE,
) -> Axes:
    """Draw one channel against a rising `time`, and shade each (start, stop) interval of rows.

    A long signal becomes the band between its lowest and highest values, so that a spike of one
    row in a million still shows. Nothing is drawn across a gap in time between sequences.

    Examples
    --------
    >>> from gamma_core import datasets, plot
    >>> ax = plot.trace(datasets.lorenz(1000), intervals=[(200, 260)])
    """
    ax = axes_or_new(ax)
    y = np.asarray(values, dtype=float).ravel()
    x = np.arange(len(y)) if time is None else np.asarray(time)
    if len(y) <= 4 * _BINS:
        cuts = np.cumsum([len(y)] if lengths is None else lengths)[:-1]
        ax.plot(np.insert(x, cuts, x[cuts]), np.insert(y, cuts, np.nan), color=color, lw=0.6)
    else:
        bins = ((x - x[0]) / (x[-1] - x[0]) * _BINS).astype(int)
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        cuts = np.flatnonzero(np.diff(bins[firsts]) > 1) + 1
        low, high = (np.insert(f.reduceat(y, firsts), cuts, np.nan) for f in (np.fmin, np.fmax))
        ax.fill_between(np.insert(x[firsts], cuts, x[firsts[cuts]]), low, high, color=color, lw=0.5)
    for start, stop in intervals:
        ax.axvspan(x[start], x[stop - 1], color=VERMILION, alpha=0.25, linewidth=1.2)
    if x.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
        ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 8))
    ax.yaxis.set_major_locator(MaxNLocator(3))
    ax.margins(x=0)
    return ax
