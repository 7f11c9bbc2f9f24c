"""Assemble cubes from the cell cache."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np
import xarray as xr

from gamma_core.errors import InputError
from gamma_core.models.registry import training_digest
from gamma_core.sweep.config.axes import labels
from gamma_core.sweep.config.schema import Sweep
from gamma_core.sweep.measures.variables import COORDINATES, VARIABLES, Variable, coordinates
from gamma_core.sweep.plan.cells import Plan, load_plan
from gamma_core.sweep.plan.inputs import stored_summary
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.store.folder import FORMAT_VERSION, digest
from gamma_core.sweep.store.index import read_index
from gamma_core.sweep.store.packs import CellCache
from gamma_core.sweep.store.provenance import package_digest, versions
from gamma_core.sweep.store.swap import next_cube

FAILURE = Variable((), "why the cell failed")
CHUNK_BYTES = 32 << 20  # large, since HPC quotas count files


def write_cubes(run: Run, sweeps: list[str]) -> None:
    """Replace these sweeps' groups, all at once. The folder's other sweeps stay."""
    folder = run.folder
    cache = CellCache(folder.cells)
    causes = folder.read_failures()
    index = read_index(folder)
    with next_cube(folder, without=sweeps) as store:
        for name in sweeps:
            if not (plan := load_plan(folder, index[name].plan)):
                raise InputError(f"{folder.plans} was changed during the run; run again")
            cube = assemble(run.sweep(name), plan, cache, causes)
            cube.attrs = _provenance(run, name) | {
                "plan": index[name].plan,
                "failed_cells": int((cube["status"] != "done").sum()),
            }
            encoding = {key: {"chunks": _chunks(cube[key])} for key in cube.variables}
            cube.to_zarr(store, group=name, mode="w", consolidated=False, encoding=encoding)


def assemble(sweep: Sweep, plan: Plan, cache: CellCache, causes: dict[str, str]) -> xr.Dataset:
    """A cell that is not in the cache has failed: it is NaN, with its cause from `causes`."""
    places = defaultdict(list)
    failure = np.full(sweep.size, "", dtype=object)
    for place, (model, measures) in enumerate(zip(plan.model_keys, plan.measure_keys, strict=True)):
        if model in cache and measures in cache:
            places[measures].append(place)
        else:
            failure[place] = causes.get(model) or "its result was lost"

    sizes = {dim: len(values) for dim, values in coordinates(sweep.measures).items()}
    columns = {
        name: np.full((sweep.size, *(sizes[dim] for dim in variable.dims)), np.nan)
        for name, variable in VARIABLES.items()
        if name not in ("phi", "status")
    }
    phis = {}
    for key, record in cache.read(places):
        for place in places[key]:
            phis[place] = record["phi"].copy()  # a view would keep the whole record alive
            for name, column in columns.items():
                column[place] = record[name]
    columns["phi"] = _centred(phis, sweep.size)
    columns["status"] = np.where(failure == "", "done", "failed").astype(object)
    columns["failure"] = failure

    axes = sweep.axes
    shape = tuple(map(len, axes.values()))
    data = {
        name: _described(variable, (*axes, *variable.dims), columns[name], shape)
        for name, variable in (VARIABLES | {"failure": FAILURE}).items()
    }
    coords = {name: _axis(name, values) for name, values in axes.items()}
    for name, values in coordinates(sweep.measures, (columns["phi"].shape[1] + 1) // 2).items():
        coords[name] = _described(COORDINATES[name], (name,), values, (len(values),))
    return xr.Dataset(data, coords)


def _centred(curves: dict[int, np.ndarray], cells: int) -> np.ndarray:
    """Curves of odd lengths, one row a cell, with their middles in line."""
    width = max(map(len, curves.values()), default=1)
    rows = np.full((cells, width), np.nan)
    for place, curve in curves.items():
        margin = (width - len(curve)) // 2
        rows[place, margin : width - margin] = curve
    return rows


def _described(
    variable: Variable, dims: tuple[str, ...], column: np.ndarray, shape: tuple[int, ...]
) -> xr.Variable:
    attrs = {"long_name": variable.long_name, "units": variable.units}
    return xr.Variable(dims, column.reshape(shape + column.shape[1:]), attrs)


def _axis(name: str, values: list[Any]) -> xr.Variable:
    marks = labels(values)
    column = np.array(marks, dtype=object if isinstance(marks[0], str) else None)
    units = "rows" if name in ("downsample", "detrend") else "1"
    return _described(Variable((name,), name, units), (name,), column, column.shape)


def _chunks(variable: xr.DataArray) -> tuple[int, ...]:
    """Whole trailing dimensions, and as much of the leading ones as fits in a chunk."""
    room = CHUNK_BYTES // variable.dtype.itemsize
    chunks = []
    for size in reversed(variable.shape):
        chunks.append(max(1, min(size, room)))
        room //= size
    return tuple(reversed(chunks))


def _provenance(run: Run, name: str) -> dict[str, Any]:
    """Nested values are JSON text, so that a cube can also be saved as netCDF."""
    declared = run.entries[name].declared
    sweep = run.sweep(name)
    summaries = {key: stored_summary(run.folder, id) for key, id in run.dataset_ids(name).items()}
    nested = {
        "axes": list(sweep.grid),
        "config": run.config.definition(declared),
        "versions": versions(),
        "data_hashes": {
            key: digest(data.digests[: sweep.replicates]) for key, data in summaries.items() if data
        },
        "training_hashes": {model: training_digest(model) for model in sweep.models},
    }
    return {
        "format_version": FORMAT_VERSION,
        "sweep": name,
        "declared": declared,
        "source": run.label,
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "code_hash": package_digest(),
        "digest": run.cube_digest(name),
    } | {key: json.dumps(value) for key, value in nested.items()}
