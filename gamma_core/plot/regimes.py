"""When a signal was in which regime, and what each regime looks like."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gamma_core.errors import InputError
from gamma_core.plot.series import trace
from gamma_core.plot.style import COLORS, INK, axes_or_new, plain

if TYPE_CHECKING:
    from gamma_core.tasks.regimes.finder import RegimeFinder

_PALETTE = (*COLORS, *map(to_hex, colormaps["tab20b"]([0, 5, 8, 12, 16, 2, 7, 10, 14, 18])))
_MOST_CHANNELS, _MOST_IN_LEGEND = 4, 12


def regime_color(regime: int) -> str:
    """The colour that a regime has in every figure."""
    return _PALETTE[regime % len(_PALETTE)]


def regime_timeline(
    labels: ArrayLike,
    x: ArrayLike | None = None,
    ax: Axes | None = None,
    times: ArrayLike | None = None,
) -> Axes:
    """Draw each regime's stays in a lane of its own or, given one channel `x`, behind that.

    Examples
    --------
    >>> from gamma_core import plot
    >>> ax = plot.regime_timeline([0] * 50 + [1] * 30 + [0] * 20)
    """
    ax, labels = axes_or_new(ax), np.asarray(labels)
    if x is not None and np.size(x) != len(labels):
        raise InputError(f"x must be one channel of {len(labels)} rows, not {np.shape(x)}")
    time = np.arange(len(labels)) if times is None else np.asarray(times)
    trace(np.full(len(labels), np.nan) if x is None else x, ax, time, color=INK)
    starts = np.append(0, np.flatnonzero(np.diff(labels)) + 1)
    edges = ax.convert_xunits(time[np.append(starts, -1)])
    stays, regimes = np.column_stack([edges[:-1], np.diff(edges)]), np.unique(labels)
    behind: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "alpha": 0.35, "zorder": 0}
    for regime in regimes:
        own, color = stays[labels[starts] == regime].tolist(), regime_color(regime)
        lane, style = ((regime - 0.4, 0.8), {}) if x is None else ((0, 1), behind)
        ax.broken_barh(own, lane, facecolor=color, label=f"Regime {regime}", **style)
    if x is None:
        ax.set(ylabel="Regime", ylim=(regimes[-1] + 0.6, regimes[0] - 0.6))
        ax.yaxis.set_major_locator(MaxNLocator(_MOST_IN_LEGEND, integer=True, min_n_ticks=1))
    elif len(regimes) <= _MOST_IN_LEGEND:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, borderaxespad=0)
    return ax


def typical_stretch(
    finder: "RegimeFinder",
    regime: int,
    ax: Axes | None = None,
    channels: Sequence[str | int] | None = None,
) -> Axes:
    """Draw a regime's typical stretch, by default in the four channels that mark regimes most.

    Every regime gets the same scales. Several channels are stacked, each on a scale of its own.

    Examples
    --------
    >>> import numpy as np
    >>> from gamma_core import RegimeFinder, plot
    >>> x = np.concatenate([np.sin(np.arange(600) / 3), np.sin(np.arange(600) / 7)])
    >>> ax = plot.typical_stretch(RegimeFinder(random_state=0).fit(x), regime=1)
    """
    ax, stretch = axes_or_new(ax), finder.typical_stretch(regime)
    if channels is None:
        marks = finder.profiles()[["shift", "spread_ratio"]].groupby("channel", sort=False).std()
        channels = list(marks.sum(axis=1).nlargest(_MOST_CHANNELS).index)
    every = np.vstack([finder.typical_stretch(n)[channels] for n in range(finder.n_regimes_)])
    low, span = every.min(axis=0), np.where(np.ptp(every, axis=0) > 0, np.ptp(every, axis=0), 1)
    values, lanes = stretch[channels].to_numpy(), -1.15 * np.arange(len(channels))
    if len(channels) > 1:
        values = (values - low) / span + lanes
        ax.set_yticks(lanes + 0.5, [plain(name, 14) for name in channels])
        ax.set_ylim(lanes[-1] - 0.05, 1.05)
    else:
        ax.set_ylim(low[0] - 0.05 * span[0], low[0] + 1.05 * span[0])
    ax.plot(stretch.index, values, color=regime_color(regime), linewidth=0.9)
    ax.xaxis.set_major_locator(MaxNLocator(3, integer=True))
    ax.set(title=f"Regime {regime}", xlabel="Row", xmargin=0)
    return ax
