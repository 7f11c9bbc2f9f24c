"""Checks that turn what users pass into the arrays that the measures' kernels trust."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gamma_core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr


def as_series(values: Any, name: str = "x") -> np.ndarray:
    """Finite float64 (time, channel), from (time,), (time, channel), pandas or xarray."""
    if "time" in getattr(values, "dims", ()):
        values = values.transpose("time", ...)
    if np.iscomplexobj(values) or np.ma.is_masked(values):
        raise InputError(f"{name} must hold real numbers, none of them masked")
    series = np.require(np.asarray(values), np.float64, ["C", "W"])
    if series.ndim not in (1, 2) or series.size == 0:
        raise InputError(f"{name} must be (time,) or (time, channel), not of shape {series.shape}")
    series = series.reshape(len(series), -1)
    if not np.isfinite(series).all():
        row = np.isfinite(series).all(axis=1).argmin()
        raise InputError(f"{name} has a missing or infinite value in row {row}")
    return series


def as_units(
    values: ArrayLike, name: str, *, steps: int | None = None, n_units: int | None = None
) -> np.ndarray:
    """One int64 unit number a step, each below `n_units`."""
    units = np.asarray(values)
    if units.ndim != 1 or units.size == 0 or units.dtype.kind not in "iu":
        raise InputError(f"{name} must be a non-empty row of whole unit numbers")
    if steps is not None and len(units) != steps:
        raise InputError(f"{name} has {len(units)} entries for {steps} steps")
    units = np.require(units, np.int64, ["C", "W"])
    if units.min() < 0:
        raise InputError(f"{name} names unit {units.min()}, but units count from 0")
    if n_units is not None and units.max() >= n_units:
        raise InputError(f"{name} names unit {units.max()}, but there are only {n_units} units")
    return units


def as_starts(lengths: ArrayLike | None, steps: int) -> np.ndarray:
    """Where each sequence starts, and then where the last one ends."""
    sizes = np.asarray([steps] if lengths is None else lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or (sizes < 1).any():
        raise InputError("lengths must be a row of positive whole numbers")
    if sizes.sum() != steps:
        raise InputError(f"lengths add up to {sizes.sum()}, but there are {steps} rows")
    return np.concatenate(([0], sizes.cumsum(dtype=np.int64)))


def positions(lengths: ArrayLike | None, steps: int) -> np.ndarray:
    """Each row's distance from the start of its sequence."""
    starts = as_starts(lengths, steps)
    return np.arange(steps) - starts[:-1].repeat(np.diff(starts))


def as_count(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def channel_scale(series: np.ndarray) -> np.ndarray:
    """Each channel's standard deviation, or 1 where it is constant."""
    return np.where(np.ptp(series, axis=0) > 0, series.std(axis=0), 1.0)


def labelled(values: np.ndarray, name: str, dim: str, labels: np.ndarray) -> "xr.DataArray":
    """A curve over `dim`. xarray loads only here, since fitting a model does not need it."""
    import xarray as xr

    return xr.DataArray(values, coords={dim: labels}, dims=dim, name=name)
