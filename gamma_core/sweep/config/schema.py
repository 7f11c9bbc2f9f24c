"""What a config may say. Every point of every grid is checked before any work starts."""

import itertools
import math
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from gamma_core.datasets.spec import DatasetSpec
from gamma_core.errors import InputError
from gamma_core.models.registry import MODELS, canonical_params, parameter_names
from gamma_core.sweep.cluster.settings import ClusterSettings
from gamma_core.sweep.config.axes import Axis
from gamma_core.sweep.measures.settings import MeasureSettings

MAX_CELLS = 1_000_000
MAX_REPLICATES = 1_000
MAX_CUBE_BYTES = 4e9
ALREADY_CHECKED = "already checked"  # a validation context that skips the walk over the grids

Params = dict[str, Any]
# A sweep's name is also the name of a Zarr group and of a folder. Zarr reserves "__" and "x.json".
SweepName = Annotated[str, Field(pattern=r"^[^\W_][\w-]*$", max_length=60)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Sweep(Section):
    """One dense cube: datasets × models × grid × replicates."""

    datasets: list[str] = Field(min_length=1)
    models: list[str] = Field(min_length=1)
    grid: dict[str, Axis] = {}
    params: Params = {}
    model_params: dict[str, Params] = {}
    dataset_params: dict[str, Params] = {}
    replicates: int = Field(1, ge=1, le=MAX_REPLICATES, strict=True)
    measures: MeasureSettings = Field(default={}, validate_default=True)
    choose_by: Literal["forecast", "recall"] = "forecast"

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for key, names in (("datasets", self.datasets), ("models", self.models)):
            if len(set(names)) < len(names):
                raise ValueError(f"`{key}` lists a name twice")
        _require_known("model", self.models, MODELS)
        _require_known("model in `model_params`", self.model_params, self.models)
        _require_known("dataset in `dataset_params`", self.dataset_params, self.datasets)
        used = {name for model in self.models for name in parameter_names(model)}
        for params in (self.grid, self.params, *self.dataset_params.values()):
            _require_known(f"parameter for {' or '.join(self.models)}", params, used)
        for model, params in self.model_params.items():
            _require_known(f"parameter for {model}", params, parameter_names(model))
        return self

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The cube's cell dimensions, in order."""
        replicates = list(range(self.replicates))
        return {
            "dataset": self.datasets,
            "model": self.models,
            **self.grid,
            "replicate": replicates,
        }

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def points(self, dataset: str, spec: DatasetSpec, model: str) -> Iterator[Params]:
        """The model's canonical parameters at each point of the grid, last axis fastest."""
        fixed = {
            **self.params,
            **spec.model_params,
            **self.model_params.get(model, {}),
            **self.dataset_params.get(dataset, {}),
        }
        if both := sorted(fixed.keys() & self.grid.keys()):
            raise InputError(f"`{both[0]}` is an axis of the grid, so it cannot also be fixed")
        used = set(parameter_names(model))
        for values in itertools.product(*self.grid.values()):
            given = fixed | dict(zip(self.grid, values, strict=True))
            if not spec.temporal and _needs_time(given):
                raise InputError(f"{dataset} is a point cloud: it takes no order or time window")
            yield canonical_params(model, {name: given[name] for name in given if name in used})


class Config(Section):
    datasets: dict[str, DatasetSpec] = Field(min_length=1)
    sweeps: dict[SweepName, Sweep] = Field(min_length=1)
    cluster: ClusterSettings = Field(default={}, validate_default=True)

    @model_validator(mode="after")
    def _sweeps_can_run(self, info: ValidationInfo) -> Self:
        if info.context == ALREADY_CHECKED:
            return self
        if len({name.casefold() for name in self.sweeps}) < len(self.sweeps):
            raise ValueError("sweeps: two names differ only in case, which some disks ignore")
        if (size := sum(sweep.size for sweep in self.sweeps.values())) > MAX_CELLS:
            raise ValueError(f"sweeps: {size:,} cells in all; the limit is {MAX_CELLS:,}")
        for name, sweep in self.sweeps.items():
            try:
                _require_known("dataset", sweep.datasets, self.datasets)
                self.sweeps[name] = self._resolved(sweep)
            except InputError as error:
                raise ValueError(f"sweeps.{name}: {error}") from None
        return self

    def _resolved(self, sweep: Sweep) -> Sweep:
        """Check every point of the grid, and measure over the coarsest cell's span of time."""
        coarsest = units = 1
        for dataset, model in itertools.product(sweep.datasets, sweep.models):
            for params in sweep.points(dataset, self.datasets[dataset], model):
                coarsest = max(coarsest, params.get("downsample", 1))
                units = max(units, params["n_units"])
        curves = 4 * (sweep.measures.max_lag + 1) + 3 * sweep.measures.max_lead + 2 * units
        if (size := 8 * curves * sweep.size) > MAX_CUBE_BYTES:
            limit = f"the limit is {MAX_CUBE_BYTES / 1e9:g} GB, so split the sweep"
            raise InputError(f"its cube would take {size / 1e9:.1f} GB; {limit}")
        measures = sweep.measures.model_copy(update={"stride": sweep.measures.stride or coarsest})
        return sweep.model_copy(update={"measures": measures})

    def definition(self, sweep: str) -> dict[str, Any]:
        """One sweep with its datasets, defaults filled in, as plain JSON values."""
        datasets = self.sweeps[sweep].datasets
        return {
            "datasets": {name: self.datasets[name].model_dump(mode="json") for name in datasets},
            "sweep": self.sweeps[sweep].model_dump(mode="json"),
        }


def _needs_time(params: Params) -> bool:
    return bool(params.get("order") or params.get("detrend") or params.get("downsample", 1) != 1)


def _require_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    choices = sorted(known)
    for name in names:
        if name not in choices:
            close = get_close_matches(name, choices, n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(choices)}"
            raise InputError(f"`{name}` is not a known {kind}; {hint}")
