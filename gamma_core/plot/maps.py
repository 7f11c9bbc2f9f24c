"""Maps on a net's own plane: the grid of a SOM, or the drawing of Growing Cell Structures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection
from matplotlib.colors import Normalize
from matplotlib.tri import Triangulation
from numpy.typing import ArrayLike

from gamma_core.errors import InputError
from gamma_core.plot.style import BLUE, GREY, axes_or_new, plain
from gamma_core.plot.topology import draw_net, edges

_RANK_GREYS = np.array(["0.0", "0.3", "0.5", "0.68", "0.82"])


def topographic_map(model: Any, ax: Axes | None = None) -> Axes:
    """The net drawn in the plane, with no crossing edges."""
    ax = _plane(model, ax)
    draw_net(ax, model.layout_, edges(model))
    return ax


def u_map(model: Any, ax: Axes | None = None) -> Axes:
    """The map shaded by each unit's mean distance to its neighbours. Clusters are dark."""
    ax = _plane(model, ax)
    _shade(ax, model, neighbor_distances(model), "gray", "distance to neighbours")
    return ax


def component_plane(
    model: Any, channel: int | str = 0, ax: Axes | None = None, tap: int = 0
) -> Axes:
    """The map shaded by one channel, by number or name, of the weights or of a context `tap`."""
    ax = _plane(model, ax)
    taps, channels = model.prototypes_.shape[1:]
    names = [name.removeprefix("w_") for name in model.get_feature_names_out()]
    number = names.index(channel) if channel in names[:channels] else channel
    if number not in range(channels) or tap not in range(taps):
        raise InputError(
            f"no channel {channel!r} at tap {tap}, among {channels} channel(s) and {taps} tap(s)"
        )
    name = names[tap * channels + int(number)]
    _shade(ax, model, model.prototypes_[:, tap, number], "viridis", plain(name, 28))
    return ax


def hit_map(model: Any, x: Any, ax: Axes | None = None, lengths: ArrayLike | None = None) -> Axes:
    """The map with each unit's area in proportion to the samples that it wins."""
    ax = _plane(model, ax)
    places = model.layout_
    hits = np.bincount(model.predict(x, lengths), minlength=len(places))
    draw_net(ax, places, edges(model), "0.8")
    largest = min(150, 0.25 * _area_per_unit(ax, places))
    ax.scatter(
        places[:, 0],
        places[:, 1],
        s=largest * hits / hits.max(),
        color=BLUE,
        linewidths=0,
        zorder=3,
    )
    return ax


def topology_preserving_map(
    model: Any, x: Any, ax: Axes | None = None, lengths: ArrayLike | None = None
) -> Axes:
    """CONN on the map. Width shows a link's strength, and each half's grey its rank at that unit.

    A long link is a fold: the data joins units that the map keeps apart.
    """
    ax = _plane(model, ax)
    places = model.layout_
    start, end, widths, ranks = link_styles(model.conn(x, lengths))
    halves = np.stack([places[start], (places[start] + places[end]) / 2], axis=1)
    order = np.argsort(-ranks, kind="stable")  # the darkest on top
    thinnest = min(0.8, 0.04 * _area_per_unit(ax, places) ** 0.5)
    greys = _RANK_GREYS[ranks[order]].tolist()
    ax.add_collection(
        LineCollection(list(halves[order]), colors=greys, lw=thinnest * widths[order])
    )
    ax.plot(*places.T, "o", color=BLUE, markersize=4.5 * thinnest, markeredgewidth=0)
    return ax


def link_styles(conn: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each link from both ends, with its width from 1 to 4 and its rank there from 0 to 4.

    Widths change at the mean strength and one standard deviation either side of it.
    """
    links = conn.tocoo()
    order = np.lexsort((-links.data, links.row))
    start, end, strength = links.row[order], links.col[order], links.data[order]
    cuts = strength.mean() + strength.std() * np.array([-1, 0, 1]) if len(strength) else []
    ranks = np.arange(len(start)) - np.searchsorted(start, start)
    return start, end, 1 + np.searchsorted(cuts, strength), np.minimum(ranks, len(_RANK_GREYS) - 1)


def neighbor_distances(model: Any) -> np.ndarray:
    """Each unit's mean distance to its neighbours, on the channels as the model scales them."""
    links, units = edges(model), model.prototypes_
    gaps = (units[links[:, 0]] - units[links[:, 1]]) / model.scale_
    lengths = np.sqrt(np.square(gaps).sum(axis=(1, 2)))
    degrees = np.bincount(links.ravel(), minlength=len(units))
    return np.bincount(links.ravel(), lengths.repeat(2), len(units)) / np.maximum(degrees, 1)


def _plane(model: Any, ax: Axes | None) -> Axes:
    if not hasattr(model, "layout_"):
        raise InputError(
            f"this {type(model).__name__} has no map: fit a SOM or GrowingCellStructures"
        )
    ax = axes_or_new(ax)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _area_per_unit(ax: Axes, places: np.ndarray) -> float:
    """In square points."""
    return (72 / ax.figure.dpi * min(ax.bbox.size)) ** 2 / len(places)


def _shade(ax: Axes, model: Any, values: np.ndarray, colormap: str, name: str) -> None:
    places, faces = model.layout_, _faces(model)
    colors: dict[str, Any] = {"cmap": colormap, "norm": Normalize(values.min(), values.max())}
    shades: Collection
    if len(faces):
        shades = ax.tripcolor(
            Triangulation(places[:, 0], places[:, 1], faces), values, shading="gouraud", **colors
        )
        ax.add_collection(LineCollection(list(places[edges(model)]), colors=GREY, lw=0.15))
        ax.use_sticky_edges = False
    else:  # a single row of units has no area
        shades = ax.scatter(
            places[:, 0], places[:, 1], c=values, edgecolors=GREY, linewidths=0.3, **colors
        )
    bar = ax.figure.colorbar(shades, ax.inset_axes((0.15, -0.05, 0.7, 0.03)), location="bottom")
    bar.set_label(name)
    bar.ax.locator_params(nbins=3)


def _faces(model: Any) -> np.ndarray:
    if hasattr(model, "triangles_"):
        return model.triangles_
    grid = np.arange(len(model.prototypes_)).reshape(model.shape_)
    squares = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1)
    return squares[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
