"""One dataset of one sweep, seen as a flat list of cells."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gamma_core.datasets.dataset import Dataset
from gamma_core.errors import InputError
from gamma_core.models.parameters import NetParameters
from gamma_core.sweep.choose import Choice, choose_cell
from gamma_core.sweep.measures.settings import MeasureSettings
from gamma_core.sweep.results import Results

MODEL_NAMES = {"som": "SOM", "ng": "NG", "gng": "GNG", "gcs": "GCS"}
_MEMORY = ("order", "beta", "context")
_FILTERS = ("downsample", "detrend")


class Study:
    """A cell is known by its position among all combinations of `axes`, last axis fastest."""

    def __init__(self, results: Results, sweep: str, name: str) -> None:
        self.results, self.sweep, self.name = results, sweep, name
        self.cube = results.cube(sweep).sel(dataset=name)
        self.axes: list[str] = ["model", *json.loads(self.cube.attrs["axes"])]
        self.shape = tuple(self.cube.sizes[axis] for axis in self.axes)
        config = json.loads(self.cube.attrs["config"])
        self.config, self.spec = config["sweep"], config["datasets"][name]
        self.settings = MeasureSettings(**self.config["measures"])
        self.by: str = self.config["choose_by"]
        self._values: dict[tuple[str, str], np.ndarray] = {}

    @property
    def dataset(self) -> Dataset:
        return self.results.dataset(self.sweep, self.name)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each cell: its axes, its memory and filters even if fixed, and its family."""
        labels = [self.cube[axis].values for axis in self.axes]
        table = pd.MultiIndex.from_product(labels, names=self.axes).to_frame(index=False)
        for name in (*_MEMORY, *_FILTERS, "standardize"):
            if name not in table:
                values = {model: self._fixed(name, model) for model in labels[0]}
                table[name] = table["model"].map(values)
        table["family"] = np.select(
            [table["order"] == 0, table["context"] != "winner", table["order"] == 1],
            ["static", table["context"], "merge"],
            "gamma",
        )
        return table

    def _fixed(self, name: str, model: str) -> Any:
        layers = (
            self.config["dataset_params"].get(self.name, {}),
            self.config["model_params"].get(model, {}),
            self.spec,
            self.config["params"],
        )
        given = (layer[name] for layer in layers if layer.get(name) is not None)
        return next(given, getattr(NetParameters, name))

    @cached_property
    def choice(self) -> Choice | None:
        try:
            return choose_cell(self.results.cube(self.sweep), self.name, by=self.by)
        except InputError:  # a point cloud, or no cell finished
            return None

    @cached_property
    def chosen(self) -> "Cell | None":
        if self.choice is None:
            return None
        index = [self.cube.indexes[axis].get_loc(self.choice.coords[axis]) for axis in self.axes]
        return Cell(self, int(np.ravel_multi_index(index, self.shape)))

    def values(self, variable: str, split: str = "validation") -> np.ndarray:
        """A variable as (cell, replicate, lag or lead or k). Scalars have a last axis of one."""
        if (variable, split) not in self._values:
            array = self.cube[variable]
            if "split" in array.dims:
                array = array.sel(split=split)
            values = array.transpose(*self.axes, "replicate", ...).values
            shape = len(self.table), self.cube.sizes["replicate"], -1
            self._values[variable, split] = values.reshape(shape)
        return self._values[variable, split]

    def scores(self, variable: str, split: str = "validation") -> np.ndarray:
        """One number for each cell, or NaN unless all of its replicates have one."""
        return self.values(variable, split).mean(axis=(1, 2))

    def best(self, scores: np.ndarray | None = None, **wanted: Any) -> "Cell | None":
        """The lowest-scoring cell with the `wanted` values, by default on validation error."""
        if scores is None:
            scores = self.scores(f"{self.by}_error")
        eligible = np.isfinite(scores)
        for name, value in wanted.items():
            eligible &= self.table[name].to_numpy() == value
        if not eligible.any():
            return None
        return Cell(self, int(np.where(eligible, scores, np.inf).argmin()))

    def peers(self) -> list["Study"]:
        """The same data, measured the same way, in the other sweeps of this sweep's config."""
        mine, found = self.cube.attrs, []
        for sweep in self.results.sweeps:
            theirs = self.results.cube(sweep).attrs
            same_data = _data_hash(theirs, self.name) == _data_hash(mine, self.name)
            if sweep != self.sweep and theirs["source"] == mine["source"] and same_data:
                found.append(Study(self.results, sweep, self.name))
        return [peer for peer in found if peer.settings == self.settings]


@dataclass(frozen=True)
class Cell:
    """One model and set of parameters, with all of its replicates."""

    study: Study
    position: int

    @cached_property
    def params(self) -> dict[str, Any]:
        return {name: column.iat[self.position] for name, column in self.study.table.items()}

    @cached_property
    def data(self) -> xr.Dataset:
        index = np.unravel_index(self.position, self.study.shape)
        return self.study.cube.isel(dict(zip(self.study.axes, index, strict=True)))

    @property
    def name(self) -> str:
        return cell_name(self.params, self.study)

    def runs(self, variable: str, split: str = "test") -> np.ndarray:
        """The mean of a variable over its lags or leads, in each replicate."""
        return self.study.values(variable, split)[self.position].mean(axis=1)

    def model(self, calibrate: bool = False) -> Any:
        """The fitted model of replicate 0."""
        study = self.study
        coords = {axis: self.params[axis] for axis in study.axes}
        return study.results.model(study.sweep, calibrate, dataset=study.name, **coords)


def cell_name(params: Mapping[str, Any], study: Study) -> str:
    """The papers' name for a cell, such as "γ-SOM (K = 6, β = 0.1)"."""
    model, family = MODEL_NAMES[params["model"]], params["family"]
    order, beta = f"K = {params['order']}", f"β = {params['beta']:g}"
    name, details = {
        "static": (model, []),
        "merge": (f"M{model}", [beta]),
        "gamma": (f"γ-{model}", [order, beta]),
        "delay": (f"{model} on a delay line", [order]),
    }.get(family, (f"{model} with {family} context", [order, beta]))
    for axis, size in zip(study.axes[1:], study.shape[1:], strict=True):
        idle = axis in _FILTERS and params[axis] == getattr(NetParameters, axis)
        if size > 1 and axis not in _MEMORY and not idle:
            details.append(f"{axis} = {params[axis]}")
    return f"{name} ({', '.join(details)})" if details else name


def _data_hash(attrs: Mapping[Any, Any], name: str) -> str | None:
    return json.loads(attrs["data_hashes"]).get(name)
