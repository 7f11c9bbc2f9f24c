"""One measure over two axes of a sweep, such as β and K."""

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from gamma_core.plot.style import VERMILION, axes_or_new, plain

SYMBOLS = {"order": "K", "beta": "β"}
_MOST_TICKS = 5


def heat_map(
    values: xr.DataArray,
    ax: Axes | None = None,
    norm: Normalize | None = None,
    mark: tuple[int, int] | None = None,
) -> Axes:
    """Shade a (row, column) array, averaged over any replicates. Low is light; missing is grey.

    Give several maps one `norm` to compare them; without one, the map gets its own colour bar.
    `mark` outlines the cell at that position.
    """
    ax = axes_or_new(ax)
    if "replicate" in values.dims:
        values = values.mean("replicate", keep_attrs=True)
    if values.ndim != 2:
        raise ValueError(f"select two dimensions first: the array has {list(values.dims)}")
    shades = matplotlib.colormaps["viridis_r"].with_extremes(bad="#e4e4e4")
    rows, columns = (np.arange(size + 1) - 0.5 for size in values.shape)
    mesh = ax.pcolormesh(
        columns, rows, values.values, cmap=shades, norm=norm, rasterized=values.size > 2500
    )
    for axis, dim in zip((ax.yaxis, ax.xaxis), map(str, values.dims), strict=True):
        ticks = range(0, values.sizes[dim], -(-values.sizes[dim] // _MOST_TICKS))
        axis.set_ticks(ticks, [plain(values[dim].values[tick], 8) for tick in ticks])
        axis.set_label_text(plain(SYMBOLS.get(dim, dim)))
    ax.spines[:].set_visible(False)
    if mark is not None:
        corner = (mark[1] - 0.5, mark[0] - 0.5)
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=VERMILION, lw=1.4, clip_on=False))
    if norm is None:
        label = values.attrs.get("long_name", values.name or "")
        ax.figure.colorbar(mesh, ax=ax, label=plain(label))
    return ax
