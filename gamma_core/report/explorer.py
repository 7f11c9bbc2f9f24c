"""The numbers behind the page's heat maps, cut down to a bounded size.

Cells are listed map by map, and within a map row by row. Each measure has a value for every cell,
and each curve a list of values or null.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gamma_core.plot.heat import SYMBOLS
from gamma_core.report.study import MODEL_NAMES, Cell, Study, cell_name
from gamma_core.report.words import without_folders

MOST_MAPS = 12
_MOST_ALONG_AXIS = 16
_MOST_POINTS = 41


class Maps(NamedTuple):
    """A study's cells laid out as heat maps."""

    positions: np.ndarray
    """Each cell's position in the study, as (map, row, column)."""
    titles: list[str]
    rows: tuple[str, list[Any]]
    columns: tuple[str, list[Any]]
    """An axis with its values. It has no name if the sweep has too few axes."""


def lay_out(study: Study, most_maps: int, most_cells: int) -> Maps:
    """K by β where the sweep has them, else its longest axes, and a map for each other setting.

    Of too many maps, those with the best cells are kept. Long axes are thinned evenly, but never
    of the chosen cell.
    """
    sizes = dict(zip(study.axes, study.shape, strict=True))
    varied = [axis for axis in study.axes if sizes[axis] > 1]
    ranked = sorted(varied, key=lambda axis: (axis not in SYMBOLS, axis == "model", -sizes[axis]))
    plane = sorted(ranked[:2], key=lambda axis: (axis == "beta", axis != "order"))
    others = [axis for axis in study.axes if axis not in plane]
    positions = np.arange(math.prod(study.shape)).reshape(study.shape)
    positions = positions.transpose([study.axes.index(axis) for axis in others + plane])
    names = [""] * (2 - len(plane)) + plane
    positions = positions.reshape(-1, *(sizes.get(axis, 1) for axis in names))

    home = np.argwhere(positions == (study.chosen.position if study.chosen else 0))[0]
    side = min(_MOST_ALONG_AXIS, math.isqrt(most_cells))
    rows, columns = (_thinned(positions.shape[i], side, home[i]) for i in (1, 2))
    scores = np.nan_to_num(study.scores(f"{study.by}_error"), nan=np.inf)[positions].min(
        axis=(1, 2)
    )
    scores[home[0]] = -np.inf
    room = min(most_maps, max(1, most_cells // (len(rows) * len(columns))))
    positions = positions[np.ix_(np.sort(np.argsort(scores, stable=True)[:room]), rows, columns)]

    def labels(axis: str, cells: np.ndarray) -> tuple[str, list[Any]]:
        return axis, study.table[axis].iloc[cells].tolist() if axis else [""]

    shown = [axis for axis in others if axis in varied or axis == "model"]
    titles = [_title(Cell(study, first), shown) for first in positions[:, 0, 0]]
    return Maps(
        positions, titles, labels(names[0], positions[0, :, 0]), labels(names[1], positions[0, 0])
    )


def explorer(study: Study, maps: Maps, reference: Cell | None) -> dict[str, Any]:
    """What templates/explorer.js draws. `reference` is dashed beside every cell's curves."""
    cells = maps.positions.ravel()
    failures = study.values("failure")[cells, :, 0]

    return {
        "maps": maps.titles,
        "rows": _axis(*maps.rows),
        "columns": _axis(*maps.columns),
        "names": [cell_name(row, study) for row in study.table.iloc[cells].to_dict("records")],
        "failures": [without_folders(max(causes, key=len))[:200] for causes in failures],
        "chosen": cells.tolist().index(study.chosen.position) if study.chosen else None,
        "measures": _measures(study, cells),
        "curves": _curves(study, cells, reference),
    }


def _measures(study: Study, cells: np.ndarray) -> list[dict[str, Any]]:
    errors = sorted(("forecast", "recall"), key=lambda error: error != study.by)
    scores = {
        **{f"{e.capitalize()} error on validation": study.scores(f"{e}_error") for e in errors},
        "TQE on training": study.scores("tqe"),
        "Recurrence F1": study.scores("recurrence_f1"),
        "Φ(0)": study.values("phi")[:, :, study.cube.sizes["k"] // 2].mean(axis=1),
        "Topographic error": study.scores("topographic_error"),
        "Quantisation error on training": study.scores("quantization_error", "train"),
    }
    return [
        {"title": title, "values": shown, "higher_is_better": title == "Recurrence F1"}
        for title, values in scores.items()
        if (shown := _rounded(values[cells]))
    ]


def _curves(study: Study, cells: np.ndarray, reference: Cell | None) -> list[dict[str, Any]]:
    curves = []
    for variable, title, axis in (
        ("forecast_error", "Forecast error on test", "Rows ahead"),
        ("recall_error", "Recall error on test", "Rows back"),
        ("tqe", "TQE on training", "Rows back"),
        ("phi", "Topographic function Φ(k)", "Hops k"),
    ):
        steps = study.cube[study.cube[variable].dims[-1]].values
        kept = _thinned(len(steps), _MOST_POINTS, 0)
        if variable == "phi":  # which changes fastest near k = 0
            hops = np.geomspace(1, max(1, steps[-1]), _MOST_POINTS // 2).round()
            kept = np.flatnonzero(np.isin(np.abs(steps), [0, *hops]))
        values = study.values(variable, "test")[:, :, kept]
        lines = [_rounded(line) for line in values[cells].mean(axis=1)]
        if any(lines):
            curves.append(
                {
                    "title": title,
                    "axis": axis,
                    "x": steps[kept].tolist(),
                    "y": lines,
                    "reference": reference and _rounded(values[reference.position].mean(axis=0)),
                    "absent": "None: this model has no output graph."
                    if variable == "phi"
                    else "None.",
                }
            )
    return curves


def _thinned(size: int, most: int, keep: int) -> np.ndarray:
    """At most `most` evenly spread indices, with `keep` in place of its nearest."""
    indices = np.linspace(0, size - 1, min(size, most)).round().astype(int)
    indices[np.abs(indices - keep).argmin()] = keep
    return indices


def _rounded(values: np.ndarray) -> list[float | None] | None:
    if not np.isfinite(values).any():
        return None
    return [float(f"{value:.3g}") if math.isfinite(value) else None for value in values.tolist()]


def _axis(name: str, values: list[Any]) -> dict[str, Any]:
    return {"name": SYMBOLS.get(name, name), "labels": list(map(str, values))}


def _title(cell: Cell, axes: list[str]) -> str:
    words = {
        "model": MODEL_NAMES[cell.params["model"]],
        "context": f"{cell.params['context']} context",
    }
    return ", ".join(words.get(axis, f"{axis} = {cell.params[axis]}") for axis in axes)
