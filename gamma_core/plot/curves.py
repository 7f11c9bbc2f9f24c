"""An error against lag or lead, with its spread over replicates."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gamma_core.plot.style import axes_or_new, plain


def error_curve(
    error: xr.DataArray, ax: Axes | None = None, label: str | None = None, **line: Any
) -> Axes:
    """Draw one cell's `tqe`, `recall_error` or `forecast_error`; call again to add another.

    `error` has one dimension beside `replicate`. The line is the mean over the replicates that
    finished, and the band spans the lowest to the highest. `line` goes to `Axes.plot`.

    Examples
    --------
    >>> from gamma_core import open_cube, plot
    >>> tqe = open_cube("results", "temporal").tqe.sel(dataset="mackey_glass", model="som")
    >>> ax = plot.error_curve(tqe.sel(order=1, beta=0.6), label="merge")
    >>> ax = plot.error_curve(tqe.sel(order=6, beta=0.1), ax, label="gamma")
    """
    ax = axes_or_new(ax)
    if "replicate" not in error.dims:
        error = error.expand_dims("replicate")
    along = [str(dim) for dim in error.dims if dim != "replicate"]
    if len(along) != 1:
        raise ValueError(f"select one curve first: the array still has the dimensions {along}")
    steps, runs = error[along[0]].values, error.transpose("replicate", ...).values
    runs = runs[np.isfinite(runs).any(axis=1)]
    if len(runs):
        if len(steps) == 1:
            line = {"marker": "o"} | line
        (mean,) = ax.plot(steps, runs.mean(axis=0), label=label and plain(label, 90), **line)
        if len(runs) > 1:
            low, high = runs.min(axis=0), runs.max(axis=0)
            ax.fill_between(steps, low, high, color=mean.get_color(), alpha=0.18, linewidth=0)
    ax.set_xlabel(along[0].capitalize())
    ax.set_ylabel(plain(error.attrs.get("long_name", error.name or "")))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.margins(x=0)
    return ax
