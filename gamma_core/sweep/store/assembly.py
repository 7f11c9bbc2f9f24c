"""A sweep's cube, put together from the cell cache."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from gamma_core.datasets.dataset import SPLITS
from gamma_core.errors import InputError
from gamma_core.registry import Variable
from gamma_core.sweep.config.axes import labels
from gamma_core.sweep.config.schema import MAX_CUBE_BYTES, Sweep
from gamma_core.sweep.measures.values import Values, outcomes_in
from gamma_core.sweep.plan.cells import PlannedCell, Siblings
from gamma_core.sweep.store.packs import CellCache

_DIMENSIONS = {
    "lag": Variable("lag", "rows"),
    "lead": Variable("lead", "rows"),
    "ahead": Variable("rows ahead", "rows"),
    "k": Variable("hop distance: in the map if positive, in the data if negative", "hops"),
    "split": Variable("part of the data"),
    "downsample": Variable("downsample", "rows"),
    "detrend": Variable("detrend", "rows"),
}
Pieces = dict[str, list[tuple[list[int], Values]]]  # by variable: some cells' places, and values


def assemble(
    sweep: Sweep, cells: list[PlannedCell], cache: CellCache, causes: dict[str, str]
) -> xr.Dataset:
    """A cell with a part missing has failed: that part is NaN, and `causes` says why."""
    failure = np.array(
        [
            "" if c.model_key in cache and c.measure_key in cache
            else causes.get(c.model_key) or "its result was lost"
            for c in cells
        ],
        dtype=object,
    )  # fmt: skip
    lags, leads = sweep.measures.lags.tolist(), sweep.measures.leads.tolist()
    standard = {"lag": lags, "lead": leads, "k": [0], "split": list(SPLITS)}
    pieces, seconds = _read(cells, cache, standard)
    own = _own_labels(pieces, standard)
    axes = {name: labels(values) for name, values in sweep.axes.items()}
    declared = {name: v for measure in sweep.taken for name, v in measure.variables.items()}
    if clashes := own.keys() & {*axes, *declared}:
        raise InputError(f"a measure has the dimension `{min(clashes)}`, a name that the cube uses")

    columns = {
        name: _column(name, v, pieces[name], own, len(cells)) for name, v in declared.items()
    }
    columns |= {
        "train_seconds": (Variable("training time", "s"), seconds),
        "status": (
            Variable("outcome of the cell"),
            np.where(failure == "", "done", "failed").astype(object),
        ),
        "failure": (Variable("why the cell failed"), failure),
    }
    shape = tuple(map(len, axes.values()))
    data = {
        name: _described(v, (*axes, *v.dims), column.reshape(shape + column.shape[1:]))
        for name, (v, column) in columns.items()
    }
    return xr.Dataset(data, {dim: _coordinate(dim, marks) for dim, marks in (axes | own).items()})


def _read(
    cells: list[PlannedCell], cache: CellCache, standard: dict[str, list[Any]]
) -> tuple[Pieces, np.ndarray]:
    """Cells whose records have one layout are unpacked together."""
    lacking = {cell.measure_key for cell in cells if cell.measure_key not in cache}
    siblings, places = Siblings(cache if lacking else ()), defaultdict(list)
    for place, cell in enumerate(cells):
        if cell.model_key in cache:
            key = cell.measure_key
            for source in siblings.of(key) if key in lacking else [key]:
                places[source].append(place)
    seconds = np.full(len(cells), np.nan)
    alike: dict[bytes, tuple[list[int], bytearray]] = defaultdict(lambda: ([], bytearray()))
    for key, record in cache.read(places):
        members, numbers = alike[record["layout"].tobytes()]
        members += places[key]
        numbers += record["numbers"].tobytes() * len(places[key])
        seconds[places[key]] = record["train_seconds"]
    pieces: Pieces = defaultdict(list)
    for layout, (members, numbers) in alike.items():
        rows = np.frombuffer(numbers).reshape(len(members), len(numbers) // 8 // len(members))
        for key, outcome in outcomes_in(layout, rows):
            # A failed cell borrows from records that may also hold outdated measures.
            current = [n for n, at in enumerate(members) if key in cells[at].measures.values()]
            for name, values in outcome.items() if current else ():
                array = values.array if len(current) == len(members) else values.array[current]
                kept = values._replace(array=array, labels=standard | values.labels)
                pieces[name].append(([members[n] for n in current], kept))
    return pieces, seconds


def _own_labels(pieces: Pieces, standard: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Each dimension of a measure gets every label that any cell has along it."""
    found: dict[str, dict[Any, None]] = defaultdict(
        dict, {d: dict.fromkeys(m) for d, m in standard.items()}
    )
    for _, values in (piece for listed in pieces.values() for piece in listed):
        for dim in values.dims:
            found[dim] |= dict.fromkeys(values.labels[dim])
    return {
        dim: list(marks) if any(isinstance(mark, str) for mark in marks) else sorted(marks)
        for dim, marks in found.items()
    }


def _column(
    name: str,
    variable: Variable,
    pieces: list[tuple[list[int], Values]],
    own: dict[str, list[Any]],
    cells: int,
) -> tuple[Variable, np.ndarray]:
    """A variable as (cell, its own dimensions). A lone number fills the dimensions of others."""
    shaped = [values for _, values in pieces if values.dims]
    if len({tuple(values.dims) for values in shaped}) > 1:
        raise InputError(f"the measure `{name}` has other dimensions in some cells than in others")
    for _, values in pieces[:1]:
        variable = variable._replace(**values.attrs)  # type: ignore[arg-type]
    dims = shaped[0].dims if shaped else [dim for dim in variable.dims if dim in own]
    shape = (cells, *(len(own[dim]) for dim in dims))
    if (size := 8 * math.prod(shape)) > MAX_CUBE_BYTES:
        raise InputError(
            f"`{name}` would take {size / 1e9:.1f} GB; the limit is {MAX_CUBE_BYTES / 1e9:g} GB"
        )
    column = np.full(shape, np.nan)
    position = {dim: {mark: n for n, mark in enumerate(own[dim])} for dim in dims}
    for places, values in pieces:
        if values.dims:
            marks = ([position[dim][m] for m in values.labels[dim]] for dim in dims)
            column[np.ix_(places, *marks)] = values.array
        else:
            column[places] = values.array.reshape(-1, *[1] * len(dims))
    return variable._replace(dims=tuple(dims)), column


def _coordinate(name: str, marks: list[Any]) -> xr.Variable:
    marks = labels(marks)
    column = np.array(marks, dtype=object if marks and isinstance(marks[0], str) else None)
    return _described(_DIMENSIONS.get(name, Variable(name)), (name,), column)


def _described(variable: Variable, dims: tuple[str, ...], values: np.ndarray) -> xr.Variable:
    attrs = {"long_name": variable.long_name, "units": variable.units}
    return xr.Variable(
        dims, values, attrs | ({"better": "higher"} if variable.higher_is_better else {})
    )
