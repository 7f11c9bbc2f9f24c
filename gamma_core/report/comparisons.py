"""Figures from the cube alone: Fig. 1, error curves, heat maps and Φ(k)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gamma_core.plot.curves import error_curve
from gamma_core.plot.heat import heat_map
from gamma_core.plot.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION, panels, plain
from gamma_core.report.explorer import Maps
from gamma_core.report.study import Cell, Study

# Each kind of memory looks the same in every figure, and can be told apart in greyscale.
LINES: dict[str, dict[str, Any]] = {
    "static": {"color": GREY, "linestyle": "-"},
    "merge": {"color": ORANGE, "linestyle": (0, (4, 1.5))},
    "gamma": {"color": BLUE, "linestyle": "-"},
    "signal": {"color": VERMILION, "linestyle": (0, (6, 1.2, 1, 1.2))},
    "forecast": {"color": PURPLE, "linestyle": (0, (2, 1))},
    "delay": {"color": GREEN, "linestyle": (0, (1, 1))},
}
_SECOND_OF_A_KIND = {"static": {"color": INK, "linestyle": ":"}, "gamma": {"color": PURPLE}}
_LEGEND_ROW = 0.145  # inches


def fig_1(paper: list[Cell], beyond: list[Cell]) -> Figure:
    """TQE against lag: the paper's four curves, and beside them its best against other memories."""
    groups = [paper, [paper[-1], *beyond]] if beyond else [paper]
    room = _LEGEND_ROW * max(map(len, groups))
    figure, axes = panels(1, len(groups), size=(2.85, 2.1), bottom=0.55 + room)
    titles = ("(a) The paper's models", "(b) Its γ-SOM against other memories")
    for ax, cells, title in zip(axes, groups, titles, strict=False):
        _curves(ax, cells, "tqe")
        ax.set(title=title if beyond else "", xlabel="Lag", ylabel="Temporal quantisation error")
        ax.legend(loc="upper left", bbox_to_anchor=(0, -0.19), borderpad=0, handlelength=2.8)
    return figure


def held_out_errors(cells: list[Cell]) -> Figure:
    """Forecast and recall error on the test part."""
    figure, axes = panels(1, 2, size=(2.85, 1.9), bottom=0.55 + _LEGEND_ROW * len(cells))
    labels = ("(a) Forecast", "Rows ahead"), ("(b) Recall", "Rows back")
    for ax, variable, (title, axis) in zip(
        axes, ("forecast_error", "recall_error"), labels, strict=True
    ):
        _curves(ax, cells, variable)
        ax.set_title(title, loc="center")  # the left is where a power of ten goes
        ax.set(xlabel=axis, ylabel="RMS error on the test part")
    if axes[0].lines:
        axes[0].legend(loc="upper left", bbox_to_anchor=(0, -0.21), borderpad=0, handlelength=2.8)
    return figure


def heat_maps(study: Study, maps: Maps) -> Figure:
    """The error that chooses the cell, with one colour scale for all maps."""
    values = study.scores(f"{study.by}_error")[maps.positions]
    low, high = np.nanmin(values), np.nanmax(values)
    # On a linear scale, the cells without memory would leave all others in one colour.
    norm = LogNorm(low, high) if high > 2 * low > 0 else Normalize(low, high)
    count = len(maps.titles)
    rows = -(-count // 4)
    columns = -(-count // rows)
    side, lines = (1.26 if columns > 2 else 2.0), max(t.count(", ") // 2 + 1 for t in maps.titles)
    top = 0.14 + 0.14 * lines
    figure, axes = panels(rows, columns, (side, side), (0.14, 0.1 + top), right=1.1, top=top)
    for i, ax in enumerate(axes):
        if i >= count:
            ax.remove()
            continue
        marks = np.argwhere(maps.positions[i] == (study.chosen.position if study.chosen else -1))
        coords = [
            (name or " " * (n + 1), labels)
            for n, (name, labels) in enumerate((maps.rows, maps.columns))
        ]
        heat_map(xr.DataArray(values[i], coords), ax, norm, tuple(marks[0]) if len(marks) else None)
        words = [plain(word, 24) for word in maps.titles[i].split(", ")]
        ax.set_title(
            "\n".join(", ".join(words[j : j + 2]) for j in range(0, len(words), 2)), size=6.5
        )
        ax.yaxis.set_visible(i % columns == 0)
        ax.xaxis.set_visible(i + columns >= count)
    width, corner = figure.get_figwidth(), axes[columns - 1].get_position()
    bar = figure.add_axes((corner.x1 + 0.14 / width, corner.y0, 0.1 / width, corner.height))
    label = f"{study.by.capitalize()} error"
    ticks: Any = MaxNLocator(4)
    if isinstance(norm, LogNorm):
        ticks = [float(f"{tick:.2g}") for tick in norm.inverse(np.linspace(0.07, 0.93, 4))]
    figure.colorbar(axes[0].collections[0], bar, label=label, ticks=ticks, format="%g")
    bar.minorticks_off()
    return figure


def topographic_functions(cells: Sequence[Cell]) -> Figure:
    figure, (ax,) = panels(size=(3.6, 1.9), bottom=0.55 + _LEGEND_ROW * len(cells))
    for cell in cells:
        phi = cell.data["phi"]
        phi = phi.assign_coords(k=phi["k"] / float(cell.data["units"].max()))
        error_curve(phi, ax, cell.name, **LINES[cell.params["family"]])
    ax.set(xticks=[-1, -0.5, 0, 0.5, 1], xlabel="k / N", ylabel="Φ(k)", ylim=(0, None))
    ax.legend(loc="upper left", bbox_to_anchor=(0, -0.21), borderpad=0, handlelength=2.8)
    return figure


def _curves(ax: Axes, cells: list[Cell], variable: str) -> None:
    seen = set()
    for cell in cells:
        family, error = cell.params["family"], cell.data[variable]
        line = LINES[family] | (_SECOND_OF_A_KIND.get(family, {}) if family in seen else {})
        seen.add(family)
        error_curve(
            error.sel(split="test") if "split" in error.dims else error, ax, cell.name, **line
        )
    ax.set_ylim(0, 1.05 * ax.dataLim.ymax if ax.dataLim.ymax > 0 else 1)
    ax.ticklabel_format(axis="y", scilimits=(-3, 4))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
