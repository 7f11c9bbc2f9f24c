"""Choosing a cell of a cube: on validation data, with its figure from test data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gamma_core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_CURVES = {"forecast": "lead", "recall": "lag"}


@dataclass(frozen=True)
class Choice:
    """A cell, with errors averaged over leads or lags and over replicates."""

    coords: dict[str, Any]
    """Its dataset, model and value on each grid axis, for `cube.sel` and `load_cell`."""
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
    the last `max_lag` samples, and wants a long memory even for white noise. Within the tolerance,
    the largest `downsample` (at order 0, the least) and then the least `detrend` are preferred too.
    A cell with a failed replicate is never chosen. To choose among some only, pass `cube.sel(...)`.

    On a short signal the best of many cells wins by luck, so memory must also beat order 0 by more
    than the standard error of the validation figure. From 1,250 steps on, that is under 2%.
    """
    if by not in _CURVES:
        raise InputError(f"by must be {' or '.join(map(repr, _CURVES))}, not {by!r}")
    if not tolerance >= 0:
        raise InputError(f"tolerance must be 0 or more, not {tolerance}")
    cube = _of_dataset(cube, dataset)
    error = cube[f"{by}_error"]
    error = error.expand_dims([name for name in error.coords if name not in error.dims])
    validation, test = (
        error.sel(split=split, drop=True).dropna(_CURVES[by], how="all").transpose(..., "replicate")
        for split in ("validation", "test")
    )
    validation, test = (_mean_along(curves, _CURVES[by]) for curves in (validation, test))
    axes = [str(dim) for dim in validation.dims[:-1]]
    scores = validation.to_numpy().mean(axis=-1)
    if np.isnan(scores).all():
        raise InputError(
            f"no cell of {error.dataset.item()!r} has a validation {by} error in every replicate:"
            " cells failed, the data is a point cloud, or its sequences are under max_lag long"
        )
    grids = np.meshgrid(*(error[axis].to_numpy() for axis in axes), indexing="ij")
    labels = dict(zip(axes, grids, strict=True))
    figures = test.to_numpy().reshape(scores.size, -1)
    chosen = _simplest(scores, labels, tolerance)

    memory_helps, static_test = None, np.nan
    static = np.isfinite(scores) & (labels.get("order", np.nan) == 0)
    if static.any():
        without_memory = _simplest(np.where(static, scores, np.nan), labels, tolerance)
        static_test = figures[without_memory].mean()
        if scores[static].min() <= np.nanmin(scores) * (1 + _standard_error(cube)):
            chosen = chosen if static.flat[chosen] else without_memory
        if np.isfinite(scores[~static]).any():
            memory_helps = not static.flat[chosen]
    return Choice(
        coords={axis: values.item(chosen) for axis, values in labels.items()},
        by=by,
        validation=scores.item(chosen),
        test=float(figures[chosen].mean()),
        spread=float(figures[chosen].std(ddof=1)) if figures.shape[1] > 1 else np.nan,
        memory_helps=memory_helps,
        static_test=float(static_test),
    )


def _of_dataset(cube: "xr.Dataset", dataset: str | None) -> "xr.Dataset":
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


def _simplest(scores: np.ndarray, labels: dict[str, np.ndarray], tolerance: float) -> int:
    """The flat position of the simplest cell that is nearly the best."""
    good = scores <= np.nanmin(scores) * (1 + tolerance)
    for axis in ("order", "downsample", "detrend"):
        if axis in labels:
            # A model sees `horizon` blocks ahead, so only the coarsest covers the span it was
            # judged on. At order 0, though, a block mean would be a memory in disguise.
            coarsest = axis == "downsample" and "order" in labels and labels["order"][good].any()
            candidates = labels[axis][good]
            good &= labels[axis] == (candidates.max() if coarsest else candidates.min())
    return int(np.where(good, scores, np.inf).argmin())
