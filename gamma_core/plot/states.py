"""A trajectory of states, seen as a recurrence plot or as an attractor."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gamma_core.plot.style import INK, axes_or_new


def recurrence_plot(matrix: ArrayLike, ax: Axes | None = None, color: str = INK) -> Axes:
    """Mark every pair of steps that `metrics.recurrence_matrix` finds close.

    Examples
    --------
    >>> from gamma_core import datasets, metrics, plot
    >>> states = metrics.delay_embedding(datasets.rossler(300), 6, 3)
    >>> ax = plot.recurrence_plot(metrics.recurrence_matrix(states))
    """
    ax = axes_or_new(ax)
    shades = ListedColormap(["white", color])
    # With no interpolation, a PDF keeps one pixel a pair at any zoom.
    ax.imshow(matrix, shades, vmin=0, vmax=1, origin="lower", interpolation="none")
    ax.spines[:].set_visible(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
        axis.set_label_text("Step")
    return ax


def attractor(
    states: ArrayLike, ax: Axes | None = None, lengths: ArrayLike | None = None, color: str = INK
) -> Axes:
    """Draw (time, dimension) states in the plane of their first two principal components.

    Lines join successive steps of a sequence. Where states repeat, as a model's do, each gets a
    dot. States of one dimension are drawn against their predecessors.

    Examples
    --------
    >>> from gamma_core import datasets, metrics, plot
    >>> ax = plot.attractor(metrics.delay_embedding(datasets.rossler(500), 6, 3))
    """
    ax = axes_or_new(ax)
    points = np.asarray(states, dtype=float).reshape(len(np.asarray(states)), -1)
    if points.shape[1] == 1:
        points = np.hstack([points, np.vstack([points[:1], points[:-1]])])
    points = points - points.mean(axis=0)
    points /= np.abs(points).max() or 1
    directions = np.linalg.eigh(points.T @ points)[1][:, :-3:-1]
    # An eigenvector's sign is arbitrary: fix it, so that like attractors face the same way.
    points = points @ (directions * np.where(directions[0] < 0, -1, 1))
    ends = np.cumsum([len(points)] if lengths is None else lengths)
    ax.plot(*np.insert(points, ends, np.nan, axis=0).T, color=color, linewidth=0.35, alpha=0.55)
    distinct = np.unique(points, axis=0)
    if len(distinct) <= len(points) / 2:
        ax.plot(*distinct.T, "o", color=color, markersize=1.8, markeredgewidth=0)
    ax.set_axis_off()
    return ax
