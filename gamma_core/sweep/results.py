"""Read a results folder: its cubes, its datasets, and any cell with its fitted model."""

import itertools
import json
import os
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import xarray as xr

from gamma_core.datasets.dataset import SPLITS, Dataset
from gamma_core.errors import InputError
from gamma_core.registry import MODELS
from gamma_core.sweep import estimators
from gamma_core.sweep.analysis import Analysis, analysis_of
from gamma_core.sweep.cell import Cell
from gamma_core.sweep.config.axes import labels
from gamma_core.sweep.config.schema import Sweep, label_of
from gamma_core.sweep.plan.cells import Plan, load_plan
from gamma_core.sweep.plan.inputs import load_dataset
from gamma_core.sweep.selection import locate, positions, require_dimensions
from gamma_core.sweep.store.folder import Folder
from gamma_core.sweep.store.index import read_index
from gamma_core.sweep.store.packs import CellCache
from gamma_core.sweep.store.records import Record

Location = str | os.PathLike[str]
_FILTERS = {"downsample": 1, "detrend": 0}  # which a dataset may set, and their defaults


def open_cube(results: Location = "results", sweep: str | None = None) -> xr.Dataset:
    """One sweep's measures, loaded into memory.

    Parameters
    ----------
    results : path
        The results folder.
    sweep : str, optional
        It may be left out if the folder has only one.

    Examples
    --------
    >>> from gamma_core import open_cube
    >>> open_cube("results", "temporal").tqe.dims
    ('dataset', 'model', 'order', 'beta', 'replicate', 'lag')
    """
    return Results(results).cube(sweep)


def load_cell(results: Location = "results", sweep: str | None = None, **coords: Any) -> Any:
    """The fitted model of one cell, with its anomaly threshold set on the validation data.

    Parameters
    ----------
    results, sweep
        As for `open_cube`.
    **coords
        The cell as in `cube.sel`, such as `dataset="laser", model="ng", order=3, beta=0.5`.
        A dimension of length 1 may be left out, and `replicate` is 0 unless given.

    Examples
    --------
    >>> from gamma_core import load_cell
    >>> load_cell("results", "temporal", model="ng", order=6, beta=0.1).prototypes_.shape
    (36, 7, 1)
    """
    return Results(results).model(sweep, **coords)


def iter_cells(
    results: Location = "results", sweep: str | None = None, **selection: Any
) -> Iterator[Cell]:
    """The cells of a sweep, in the cube's order. One that has no trained model is left out.

    Parameters
    ----------
    results, sweep
        As for `open_cube`.
    **selection
        For any dimension of the cube, a value, a list of values or a slice.

    Examples
    --------
    >>> from gamma_core import iter_cells
    >>> cells = iter_cells("results", "temporal", model="ng", beta=0.1, replicate=0)
    >>> [int(cell.coords["order"]) for cell in cells]
    [0, 1, 6]
    """
    return Results(results).cells(sweep, **selection)


class Results:
    """A results folder. It needs neither the config nor the data files that made it."""

    def __init__(self, folder: Location) -> None:
        self.layout = Folder(folder)
        self.folder = self.layout.root
        self._cubes: dict[str, xr.Dataset] = {}
        self._plans: dict[str, Plan] = {}
        self._configs: dict[str, tuple[Sweep, dict[str, Any]]] = {}
        self._dataset = lru_cache(maxsize=16)(partial(load_dataset, self.layout))

    @cached_property
    def sweeps(self) -> list[str]:
        """The sweeps that have a cube, oldest first."""
        groups = self.layout.cube_names()
        known = [name for name in read_index(self.layout) if name in groups]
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

    def cube(self, sweep: str | None = None) -> xr.Dataset:
        name = self.pick(sweep)
        while name not in self._cubes:
            # A run may swap the store meanwhile. Only a read between two equal stamps counts.
            stamp, cube = self._stamp(name), None
            try:
                if self.layout.cube_is_whole(name):
                    store = self.layout.readable_cube
                    cube = xr.load_dataset(store, engine="zarr", group=name, consolidated=False)
            except Exception:  # a damaged chunk of format 1, or one that was swapped away
                cube = None
            if self._stamp(name) == stamp:
                if cube is None:
                    raise InputError(
                        f"{self.layout.cube / name} is damaged; running its sweep again rebuilds"
                        " it without training"
                    )
                self._cubes[name] = cube.drop_encoding()
        return self._cubes[name]

    def config(self, sweep: str) -> tuple[Sweep, dict[str, Any]]:
        """A sweep as it was run, and its datasets' entries by name."""
        if sweep not in self._configs:
            stored = json.loads(self.cube(sweep).attrs["config"])
            self._configs[sweep] = Sweep.model_validate(stored["sweep"]), stored["datasets"]
        return self._configs[sweep]

    def fixed_params(self, sweep: str, dataset: str, model: str, **point: Any) -> dict[str, Any]:
        """What the config gave a model on a dataset, at a `point` of the `data_grid`."""
        declared, datasets = self.config(sweep)
        entry = datasets[dataset] | point
        own = {name: entry[name] for name, idle in _FILTERS.items() if entry[name] != idle}
        return declared.fixed(dataset, own, model)

    def dataset(self, sweep: str | None, name: str, **point: Any) -> Dataset:
        """A dataset, at a `point` of the sweep's `data_grid`."""
        return self._dataset(self.dataset_id(self.pick(sweep), name, **point))

    def dataset_id(self, sweep: str, name: str, **point: Any) -> str:
        axes = self._axes(sweep)
        wanted = {axis: axes[axis] for axis in ("dataset", *self.config(sweep)[0].data_grid)}
        place = locate(wanted, {"dataset": name} | point)
        name, *marks = (wanted[axis][at] for axis, at in place.items())
        label = label_of(name, dict(zip(list(wanted)[1:], marks, strict=True)))
        return self._plan(sweep).dataset_ids[label]

    def analysis(self, sweep: str, name: str, **point: Any) -> Analysis | None:
        """The tasks fitted to a dataset, if it is a time series and the sweep has `tasks`."""
        settings, id = self.config(sweep)[0].tasks, self.dataset_id(sweep, name, **point)
        if settings is None or not self._dataset(id).temporal:
            return None
        return analysis_of(self.layout, id, self._dataset(id), settings)

    def cell(self, sweep: str | None = None, **coords: Any) -> Cell:
        """One cell, named as for `load_cell`."""
        sweep = self.pick(sweep)
        axes = self._axes(sweep)
        place = locate(axes, {"replicate": 0} | coords)
        if cell := self._cell(sweep, axes, tuple(place.values())):
            return cell
        if cause := self.cube(sweep)["failure"].isel(place).item():
            raise InputError(f"that cell failed: {cause}")
        raise InputError(f"that cell is gone from {self.layout.cells}; run its sweep again")

    def cells(self, sweep: str | None = None, **selection: Any) -> Iterator[Cell]:
        """See `iter_cells`."""
        sweep = self.pick(sweep)
        axes = self._axes(sweep)
        require_dimensions(axes, selection)
        chosen = [positions(axis, axes[axis], selection.get(axis, slice(None))) for axis in axes]
        return filter(None, (self._cell(sweep, axes, at) for at in itertools.product(*chosen)))

    def model(self, sweep: str | None = None, calibrate: bool = True, **coords: Any) -> Any:
        """See `load_cell`. Without `calibrate` the model has no anomaly threshold."""
        cell = self.cell(sweep, **coords)
        if calibrate and hasattr(cell.model, "calibrate") and len(x := cell.x("validation")):
            cell.model.calibrate(x, lengths=cell.lengths("validation"))
        return cell.model

    def _cell(self, sweep: str, axes: dict[str, list[Any]], at: tuple[int, ...]) -> Cell | None:
        declared, plan = self.config(sweep)[0], self._plan(sweep)
        flat = np.ravel_multi_index(at, tuple(map(len, axes.values())))
        model_key, measure_key = plan.model_keys[flat], plan.measure_keys[flat]
        if model_key not in self._cache:
            return None
        coords = {axis: marks[n] for (axis, marks), n in zip(axes.items(), at, strict=True)}
        values = {
            axis: given[n] for (axis, given), n in zip(declared.axes.items(), at, strict=True)
        }
        name, model = coords["dataset"], coords["model"]
        point = {axis: coords[axis] for axis in declared.data_grid}
        params = self.fixed_params(sweep, name, model, **point)
        params |= {axis: values[axis] for axis in declared.grid}
        if model in MODELS:
            params = declared.canonical(model, params)
        is_plugin = model not in MODELS or not MODELS[model].is_ours
        record = self._record(measure_key) if is_plugin and measure_key in self._cache else {}
        winners = {split: record[split] for split in SPLITS if split in record}
        dataset = self._dataset(plan.dataset_ids[label_of(name, point)])
        return Cell(
            coords,
            params,
            dataset,
            declared.measures,
            lambda: self._fitted(sweep, model_key, coords, params, dataset),
            winners,
        )

    def _fitted(
        self, sweep: str, key: str, coords: dict[str, Any], params: dict[str, Any], data: Dataset
    ) -> Any:
        name, record = coords["model"], self._record(key)
        if "header" not in record:
            self._require_plugin(sweep, name)
        model = estimators.from_record(name, record)
        if model is None:
            model = estimators.unfitted(name, params, coords["replicate"])
            train = data.part("train", coords["replicate"])
            estimators.call(model, "fit", train.values, train.lengths)
        elif "header" in record:
            entry = self.config(sweep)[1][coords["dataset"]]
            model.feature_names_in_ = np.array(data.signal.columns, dtype=object)
            model.metadata_ = {"sweep": sweep, "cell": coords, "dataset": entry}
        return model

    def _require_plugin(self, sweep: str, model: str) -> None:
        if model not in MODELS:
            raise InputError(
                f"`{model}` is a plugin's model, and reading results imports no code:"
                " import the plugin first"
            )
        trained_by = json.loads(self.cube(sweep).attrs["training_hashes"])[model]
        is_typed_in = MODELS[model].site.module == "__main__"  # and so has no file to compare
        if not is_typed_in and estimators.training_digest(model) != trained_by:
            raise InputError(f"the code of `{model}` has changed since its sweep; run that again")

    @cached_property
    def _cache(self) -> CellCache:
        return CellCache(self.layout.cells)

    def _record(self, key: str) -> Record:
        return next(self._cache.read([key]))[1]

    def _axes(self, sweep: str) -> dict[str, list[Any]]:
        return {axis: labels(values) for axis, values in self.config(sweep)[0].axes.items()}

    def _stamp(self, sweep: str) -> tuple[object, ...]:
        return self.layout.readable_cube, self.layout.cube_attrs(sweep).get("created")

    def _plan(self, sweep: str) -> Plan:
        if sweep not in self._plans:
            if not (plan := load_plan(self.layout, self.cube(sweep).attrs["plan"])):
                raise InputError(f"{self.layout.plans} lacks `{sweep}`; run that sweep again")
            self._plans[sweep] = plan
        return self._plans[sweep]
