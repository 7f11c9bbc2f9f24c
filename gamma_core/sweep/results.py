"""Read a results folder: its cubes, its datasets, and any cell as a fitted model."""

import json
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from gamma_core.datasets.dataset import Dataset
from gamma_core.errors import InputError
from gamma_core.sweep.plan.cells import Plan, load_plan
from gamma_core.sweep.plan.inputs import dataset_path
from gamma_core.sweep.run.worker import restore
from gamma_core.sweep.store.folder import Folder
from gamma_core.sweep.store.index import read_index
from gamma_core.sweep.store.packs import CellCache

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

Location = str | os.PathLike[str]


def open_cube(results: Location = "results", sweep: str | None = None) -> xr.Dataset:
    """One sweep's measures, loaded into memory. `sweep` may be left out if there is only one."""
    return Results(results).cube(sweep)


def load_cell(
    results: Location = "results", sweep: str | None = None, **coords: Any
) -> "GammaModel":
    """The fitted model of one cell, with its anomaly threshold set on the validation data.

    `coords` name the cell as in `cube.sel`, as in `dataset="laser", model="ng", order=3, beta=0.5`.
    A dimension of length 1 may be left out, and `replicate` is 0 unless given.
    """
    return Results(results).model(sweep, **coords)


class Results:
    """A results folder. It needs neither the config nor the data files that made it."""

    def __init__(self, folder: Location) -> None:
        self._layout = Folder(folder)
        self.folder = self._layout.root
        self._cubes: dict[str, xr.Dataset] = {}
        self._plans: dict[str, Plan] = {}
        self._datasets: dict[str, Dataset] = {}

    @cached_property
    def sweeps(self) -> list[str]:
        """The sweeps that have a cube, oldest first."""
        groups = self._layout.cube_names()
        known = [name for name in read_index(self._layout) if name in groups]
        return list(dict.fromkeys(known + groups))

    def pick(self, sweep: str | None) -> str:
        """`sweep` if the folder has it; for None, the folder's only sweep."""
        if not self.sweeps:
            raise InputError(f"{self.folder} holds no cube; `gamma-sweep run` makes one")
        if sweep is None and len(self.sweeps) == 1:
            return self.sweeps[0]
        if sweep is None or sweep not in self.sweeps:
            problem = "several sweeps" if sweep is None else f"no sweep `{sweep}`"
            raise InputError(f"{self.folder} has {problem}; choose from {', '.join(self.sweeps)}")
        return sweep

    def sources(self, sweep: str) -> str:
        """The name of the config, or of the data files, that made a sweep."""
        return str(self.cube(sweep).attrs["source"])

    def cube(self, sweep: str | None = None) -> xr.Dataset:
        name = self.pick(sweep)
        while name not in self._cubes:
            # A run may swap the store meanwhile. Only a read between two equal stamps counts.
            stamp = self._stamp(name)
            try:
                cube = xr.load_dataset(self._layout.readable_cube, engine="zarr", group=name)
            except Exception:
                if self._stamp(name) == stamp:
                    raise
            else:
                if self._stamp(name) == stamp:
                    self._cubes[name] = cube.drop_encoding()
        return self._cubes[name]

    def dataset(self, sweep: str | None, name: str) -> Dataset:
        ids = self._plan(self.pick(sweep)).dataset_ids
        if name not in ids:
            raise InputError(f"there is no dataset `{name}`; choose from {', '.join(ids)}")
        if ids[name] not in self._datasets:
            self._datasets[ids[name]] = Dataset.load(dataset_path(self._layout, ids[name]))
        return self._datasets[ids[name]]

    def model(
        self, sweep: str | None = None, calibrate: bool = True, **coords: Any
    ) -> "GammaModel":
        """See `load_cell`. Without `calibrate` the model has no anomaly threshold."""
        sweep = self.pick(sweep)
        cube = self.cube(sweep)
        place = _locate(cube["status"], {"replicate": 0} | coords)
        if cause := cube["failure"].isel(place).item():
            raise InputError(f"that cell failed: {cause}")
        flat = np.ravel_multi_index(tuple(place.values()), cube["status"].shape)
        key = self._plan(sweep).model_keys[flat]
        if key not in self._cache:
            raise InputError(f"that cell is gone from {self._layout.cells}; run its sweep again")
        model = restore(next(self._cache.read([key]))[1])

        cell = {dim: cube[dim][at].item() for dim, at in place.items()}
        dataset = self.dataset(sweep, cell["dataset"])
        spec = json.loads(cube.attrs["config"])["datasets"][cell["dataset"]]
        model.feature_names_in_ = np.array(dataset.signal.columns, dtype=object)
        model.metadata_ = {**model.metadata_, "sweep": sweep, "cell": cell, "dataset": spec}
        validation = dataset.part("validation", cell["replicate"])
        if calibrate and len(validation):
            model.calibrate(validation.values, lengths=validation.lengths)
        return model

    @cached_property
    def _cache(self) -> CellCache:
        return CellCache(self._layout.cells)

    def _stamp(self, sweep: str) -> tuple[object, ...]:
        return self._layout.readable_cube, self._layout.cube_attrs(sweep).get("created")

    def _plan(self, sweep: str) -> Plan:
        if sweep not in self._plans:
            if not (plan := load_plan(self._layout, self.cube(sweep).attrs["plan"])):
                raise InputError(f"{self._layout.plans} lacks `{sweep}`; run that sweep again")
            self._plans[sweep] = plan
        return self._plans[sweep]


def _locate(cells: xr.DataArray, coords: dict[str, Any]) -> dict[str, int]:
    """The position of one cell along each dimension."""
    dims = [str(dim) for dim in cells.dims]
    if unknown := [name for name in coords if name not in dims]:
        raise InputError(f"`{unknown[0]}` is no dimension of the cube; it has {', '.join(dims)}")
    place = {}
    for dim in dims:
        marks = cells[dim].values.tolist()
        wanted = np.asarray(coords.get(dim, marks[0])).tolist()
        found = [at for at, mark in enumerate(marks) if mark == wanted or str(mark) == str(wanted)]
        if not found or (dim not in coords and len(marks) > 1):
            problem = f"there is no {dim} {wanted}" if dim in coords else f"say which {dim}"
            raise InputError(f"{problem}; choose from {', '.join(map(str, marks))}")
        place[dim] = found[0]
    return place
