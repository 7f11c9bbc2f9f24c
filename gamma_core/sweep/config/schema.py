"""What a config may say. Every point of every grid is checked before any work starts."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

from gamma_core.datasets.spec import ALREADY_CHECKED, DatasetSpec
from gamma_core.errors import InputError, require_known
from gamma_core.models.contexts import CONTEXTS
from gamma_core.registry import MEASURES, MODELS, Measure
from gamma_core.sweep.cluster.settings import ClusterSettings
from gamma_core.sweep.config.axes import Axis, labels
from gamma_core.sweep.config.messages import explain
from gamma_core.sweep.config.tasks import TaskSettings
from gamma_core.sweep.estimators import Params, canonical_params, parameter_names
from gamma_core.sweep.measures.settings import CURVE_DIMS, ERRORS, MeasureSettings

MAX_CELLS = 1_000_000
MAX_DATASETS = 20_000
MAX_REPLICATES = 1_000
MAX_CUBE_BYTES = 4e9
_CUBE_NAMES = ("dataset", "model", "replicate", "status", "failure", "train_seconds", *CURVE_DIMS)

# A sweep's name is also the name of a Zarr group and of a folder. Zarr reserves "__" and "x.json".
SweepName = Annotated[str, Field(pattern=r"^[^\W_][\w-]*$", max_length=60)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Variant(NamedTuple):
    """A dataset at one point of a sweep's `data_grid`."""

    name: str
    coords: dict[str, Any]  # the point, as the cube labels it
    options: dict[str, Any]  # the values there


class Sweep(Settings):
    """One dense cube: datasets × data_grid × models × grid × replicates."""

    datasets: list[str] = Field(min_length=1, description="Names from the `datasets` section.")
    models: list[str] = Field(
        min_length=1, description="Any of `som`, `ng`, `gng`, `gcs` and the plugins' models."
    )
    grid: dict[str, Axis] = Field({}, description="Axes, each a model parameter with its values.")
    data_grid: dict[str, Axis] = Field({}, description="Axes, each an option of the datasets.")
    params: Params = Field({}, description="Model parameters that are the same in every cell.")
    model_params: dict[str, Params] = Field({}, description="Exceptions for one model.")
    dataset_params: dict[str, Params] = Field({}, description="Exceptions for one dataset.")
    context_params: dict[str, Params] = Field({}, description="Exceptions for one `context`.")
    replicates: int = Field(
        1,
        ge=1,
        le=MAX_REPLICATES,
        strict=True,
        description="Each has its own data, and its number as `random_state`.",
    )
    measures: MeasureSettings = Field(
        default={}, validate_default=True, description="What is measured of each cell."
    )
    choose_by: str = Field(
        "forecast", description="The measure that picks the best cell: any variable of the cube."
    )
    tasks: TaskSettings | None = Field(
        None, description="Given, even as `{}`, the report also has forecasts, regimes and alarms."
    )

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The cube's cell dimensions, in order."""
        return {
            "dataset": self.datasets,
            **self.data_grid,
            "model": self.models,
            **self.grid,
            "replicate": list(range(self.replicates)),
        }

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    @property
    def taken(self) -> list[Measure]:
        """The measures that its cells get."""
        asked = (*self.measures.include, self.choose_by.removesuffix("_error"))
        return [m for m in MEASURES.values() if not m.optional or m.name in asked]

    def variants(self) -> Iterator[Variant]:
        """Each dataset at each point of `data_grid`, last axis fastest."""
        axes = [list(zip(labels(axis), axis, strict=True)) for axis in self.data_grid.values()]
        for name, *point in itertools.product(self.datasets, *axes):
            pairs = dict(zip(self.data_grid, point, strict=True))
            coords, options = ({key: pair[i] for key, pair in pairs.items()} for i in (0, 1))
            yield Variant(str(name), coords, options)

    def fixed(self, dataset: str, own: Params, model: str) -> Params:
        """The parameters that are no axis. `own` are those that the dataset sets itself."""
        by_model, by_dataset = (
            self.model_params.get(model, {}),
            self.dataset_params.get(dataset, {}),
        )
        return self.params | own | by_model | by_dataset

    def points(self, dataset: str, spec: DatasetSpec, model: str) -> Iterator[Params]:
        """The model's canonical parameters at each point of the grid, last axis fastest."""
        fixed = self.fixed(dataset, spec.model_params, model)
        if both := sorted(fixed.keys() & self.grid.keys()):
            raise InputError(f"`{both[0]}` is an axis of the grid, so it cannot also be fixed")
        for values in itertools.product(*self.grid.values()):
            given = fixed | dict(zip(self.grid, values, strict=True))
            if not spec.temporal and _needs_time(given):
                raise InputError(f"{dataset} is a point cloud: it takes no order or time window")
            yield self.canonical(model, given)

    def canonical(self, model: str, given: Params) -> Params:
        """One cell's parameters, from the fixed ones and its point of the grid."""
        context = given.get("context", "winner")
        given = given | self.context_params.get(str(context), {})
        # The paper's recurrent models have its schedule, so their order 0 is trained alike.
        if MODELS[model].is_ours and context == "winner" and any(self.grid.get("order", ())):
            given = {"schedule": "published"} | given
        return canonical_params(model, given)

    def check_names(self) -> None:
        for key, names in (("datasets", self.datasets), ("models", self.models)):
            if len(set(names)) < len(names):
                raise InputError(f"`{key}` lists a name twice")
        require_known("model", self.models, MODELS)
        require_known("model in `model_params`", self.model_params, self.models)
        require_known("dataset in `dataset_params`", self.dataset_params, self.datasets)
        used = {name for model in self.models for name in parameter_names(model)}
        for params in (
            self.grid,
            self.params,
            *self.dataset_params.values(),
            *self.context_params.values(),
        ):
            require_known(f"parameter for {' or '.join(self.models)}", params, used)
        for model, params in self.model_params.items():
            require_known(f"parameter for {model}", params, parameter_names(model))
        require_known("context in `context_params`", self.context_params, CONTEXTS)
        if both := [name for p in self.context_params.values() for name in p if name in self.grid]:
            raise InputError(f"`{both[0]}` is an axis of the grid, so it cannot also be fixed")
        require_known("measure", self.measures.include, MEASURES)
        variables = [variable for measure in self.taken for variable in measure.variables]
        require_known(
            "measure to choose by", [self.choose_by], [*variables, *ERRORS, "train_seconds"]
        )
        names = [*_CUBE_NAMES, *variables, *self.data_grid, *self.grid]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"`{twice[0]}` would name two things in the cube; rename one of them")


class Config(Settings):
    """A whole config file."""

    plugins: list[str] = Field(
        [], description="Python files, relative to the config, or modules to import."
    )
    datasets: dict[str, DatasetSpec] = Field(min_length=1, description="Data, by any name.")
    sweeps: dict[SweepName, Sweep] = Field(
        min_length=1, description="One cube each. A name is made of letters, digits, `_` and `-`."
    )
    cluster: ClusterSettings = Field(
        default={}, validate_default=True, description="Where cells run."
    )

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
                sweep.check_names()
                require_known("dataset", sweep.datasets, self.datasets)
                self.sweeps[name] = self._resolved(sweep)
            except ValueError as error:
                problem = explain(error) if isinstance(error, ValidationError) else error
                raise ValueError(f"sweeps.{name}: {problem}") from None
        return self

    def spec_of(self, variant: Variant, home: Path) -> DatasetSpec:
        """A dataset ignores the axes that only the sweep's other datasets take."""
        spec = self.datasets[variant.name]
        options = {key: value for key, value in variant.options.items() if key in spec.options}
        return (spec.with_options(options) if options else spec).resolve(home)

    def _resolved(self, sweep: Sweep) -> Sweep:
        """Check every point of the grids, and measure over the coarsest cell's span of time."""
        options = {option for name in sweep.datasets for option in self.datasets[name].options}
        require_known("option of its datasets", sweep.data_grid, options)
        if len(sweep.datasets) * math.prod(map(len, sweep.data_grid.values())) > MAX_DATASETS:
            raise InputError(f"its `data_grid` makes over {MAX_DATASETS:,} datasets, the limit")
        specs = [(variant.name, self.spec_of(variant, Path())) for variant in sweep.variants()]
        distinct = {(n, spec.temporal, repr(spec.model_params)): spec for n, spec in specs}
        coarsest = units = 1
        for ((dataset, *_), spec), model in itertools.product(distinct.items(), sweep.models):
            for params in sweep.points(dataset, spec, model):
                if MODELS[model].is_ours:
                    coarsest = max(coarsest, params["downsample"])
                    units = max(units, params["n_units"])
        curves = 4 * (sweep.measures.max_lag + 1) + 3 * sweep.measures.max_lead + 2 * units
        if (size := 8 * curves * sweep.size) > MAX_CUBE_BYTES:
            limit = f"the limit is {MAX_CUBE_BYTES / 1e9:g} GB, so split the sweep"
            raise InputError(f"its cube would take {size / 1e9:.1f} GB; {limit}")
        measures = sweep.measures.model_copy(update={"stride": sweep.measures.stride or coarsest})
        return sweep.model_copy(update={"measures": measures})

    def definition(self, sweep: str) -> dict[str, Any]:
        """One sweep with its datasets, defaults filled in, and without its owner's folders."""
        specs = {name: self.datasets[name] for name in self.sweeps[sweep].datasets}
        return {
            "datasets": {
                name: spec.model_dump(mode="json") | {"path": [p.name for p in spec.paths] or None}
                for name, spec in specs.items()
            },
            "sweep": self.sweeps[sweep].model_dump(mode="json"),
        }


def label_of(dataset: str, coords: dict[str, Any]) -> str:
    """What a plan calls a dataset at one point of a `data_grid`."""
    point = ", ".join(f"{axis}={value}" for axis, value in coords.items())
    return f"{dataset} ({point})" if point else dataset


def _needs_time(params: Params) -> bool:
    return bool(params.get("order") or params.get("detrend") or params.get("downsample", 1) != 1)
