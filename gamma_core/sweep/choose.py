"""Choosing a cell of a cube: on validation data, with its figure from test data."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gamma_core.errors import InputError, require_known
from gamma_core.sweep.measures.settings import ERRORS

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Choice:
    """A cell, with its measure averaged over leads, lags and the like, and over replicates."""

    coords: dict[str, Any]
    """Its dataset, model and value on each axis, for `cube.sel` and `load_cell`."""
    by: str
    validation: float
    test: float
    spread: float
    """The standard deviation of `test` over replicates; NaN if there is only one."""
    memory_helps: bool | None
    """Whether its order is above 0; None unless there were cells of both kinds to compare."""
    static_test: float
    """The test error of the cell that would be chosen at order 0, or NaN."""


def choose_cell(
    cube: "xr.Dataset", dataset: str | None = None, by: str = "forecast", tolerance: float = 0.02
) -> Choice:
    """The cell of the lowest order whose validation error is within `tolerance` of the best.

    `by="forecast"` asks which memory the signal has. `by="recall"` asks which cell best summarises
    the last `max_lag` samples, and wants a long memory even for white noise. `by` may also be any
    variable of the cube. Within the tolerance, the largest `downsample` (at order 0,
    the least) and then the least `detrend` are preferred too.
    A cell with a failed replicate is never chosen. To choose among some only, pass `cube.sel(...)`.

    On a short signal the best of many cells wins by luck, so memory must also beat order 0 by more
    than the standard error of the validation figure. From 1,250 steps on, that is under 2%.

    Returns
    -------
    Choice
        Its `coords` are for `cube.sel` and `load_cell`. `validation` and `test` are its errors,
        `spread` is that of `test` over replicates, and `static_test` is the error without memory.

    Examples
    --------
    >>> from gamma_core import choose_cell, open_cube
    >>> choice = choose_cell(open_cube("results", "temporal"), "mackey_glass")
    >>> choice.memory_helps, choice.test < choice.static_test
    (True, True)
    """
    if not tolerance >= 0:
        raise InputError(f"tolerance must be 0 or more, not {tolerance}")
    cube = _of_dataset(cube, dataset)
    validation, test = (
        found.expand_dims([name for name in found.coords if name not in found.dims]).transpose(
            ..., "replicate"
        )
        for found in (scores(cube, by, split) for split in ("validation", "test"))
    )
    sign = -1 if validation.attrs.get("better") == "higher" else 1
    axes = [str(dim) for dim in validation.dims[:-1]]
    losses = sign * validation.to_numpy().mean(axis=-1)
    if np.isnan(losses).all():
        raise InputError(
            f"no cell of {validation.dataset.item()!r} has a validation {ERRORS.get(by, by)} in"
            " every replicate: cells failed, the data is a point cloud, or its sequences are under"
            " max_lag long"
        )
    grids = np.meshgrid(*(validation[axis].to_numpy() for axis in axes), indexing="ij")
    labels = dict(zip(axes, grids, strict=True))
    figures = test.to_numpy().reshape(losses.size, -1)
    chosen = _simplest(losses, labels, tolerance)

    memory_helps, static_test = None, np.nan
    static = np.isfinite(losses) & (labels.get("order", np.nan) == 0)
    if static.any():
        without_memory = _simplest(np.where(static, losses, np.nan), labels, tolerance)
        static_test = figures[without_memory].mean()
        doubt = _standard_error(cube) if ERRORS.get(by, by) in ERRORS.values() else 0
        if losses[static].min() <= _within(losses, doubt):
            chosen = chosen if static.flat[chosen] else without_memory
        if np.isfinite(losses[~static]).any():
            memory_helps = not static.flat[chosen]
    return Choice(
        coords={axis: values.item(chosen) for axis, values in labels.items()},
        by=by,
        validation=sign * losses.item(chosen),
        test=float(figures[chosen].mean()),
        spread=float(figures[chosen].std(ddof=1)) if figures.shape[1] > 1 else np.nan,
        memory_helps=memory_helps,
        static_test=float(static_test),
    )


def scores(cube: "xr.Dataset", by: str, split: str = "validation") -> "xr.DataArray":
    """A variable as one number for each cell and replicate: its mean along its own dimensions.

    One that has a `split` is taken on that part. Lower is better, unless the result's attribute
    `better` is "higher".
    """
    numeric = [str(name) for name in cube.data_vars if cube[name].dtype.kind == "f"]
    require_known("measure to choose by", [ERRORS.get(by, by)], numeric)
    values = cube[ERRORS.get(by, by)]
    if "split" in values.dims:
        values = values.sel(split=split, drop=True)
    dims = list(values.dims)
    places = (
        cube["status"].dims if "status" in cube else [d for d in dims if d not in ("lag", "lead")]
    )
    for dim in (str(dim) for dim in dims if dim not in places):
        if dim in ("lag", "lead"):  # a cell that lacks some of them cannot be compared
            values = _mean_along(values.dropna(dim, how="all"), dim)
        else:
            values = values.sum(dim, min_count=1) / values.count(dim)
    return values.assign_attrs(cube[ERRORS.get(by, by)].attrs)


def _within(losses: np.ndarray, share: float) -> float:
    best = np.nanmin(losses)
    return float(best + share * abs(best))


def _of_dataset(cube: "xr.Dataset", dataset: str | None) -> "xr.Dataset":
    for axis in json.loads(cube.attrs.get("data_axes", "[]")):
        if cube.sizes.get(axis, 1) > 1:
            raise InputError(f"cells on different data do not compare: pass cube.sel({axis}=...)")
    names = np.atleast_1d(cube["dataset"]).tolist()
    if dataset not in names and (dataset is not None or len(names) > 1):
        raise InputError(f"dataset must be one of {names}, not {dataset!r}")
    return cube.sel(dataset=[dataset or names[0]]) if "dataset" in cube.dims else cube


def _standard_error(cube: "xr.Dataset") -> float:
    """The relative standard error of an RMS error over the validation steps, 1/√(2n)."""
    if "scored_steps" not in cube:
        return 0.0
    return float(2 * cube["scored_steps"].sel(split="validation").max()) ** -0.5


def _mean_along(curves: "xr.DataArray", dim: str) -> "xr.DataArray":
    """NaN if any point is, or if there is none."""
    return curves.sum(dim, skipna=False) / (curves.sizes[dim] or np.nan)


def _simplest(losses: np.ndarray, labels: dict[str, np.ndarray], tolerance: float) -> int:
    """The flat position of the simplest cell that is nearly the best."""
    good = losses <= _within(losses, tolerance)
    for axis in ("order", "downsample", "detrend"):
        if axis in labels:
            # A model sees `horizon` blocks ahead, so only the coarsest covers the span it was
            # judged on. At order 0, though, a block mean would be a memory in disguise.
            coarsest = axis == "downsample" and "order" in labels and labels["order"][good].any()
            candidates = labels[axis][good]
            good &= labels[axis] == (candidates.max() if coarsest else candidates.min())
    return int(np.where(good, losses, np.inf).argmin())
