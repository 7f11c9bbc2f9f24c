"""The arguments that only the measures take, and their labelled results."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gamma_core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr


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


def as_count(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def labelled(values: np.ndarray, name: str, dim: str, labels: np.ndarray) -> "xr.DataArray":
    """A curve over `dim`. xarray loads only here, since fitting a model does not need it."""
    import xarray as xr

    return xr.DataArray(values, coords={dim: labels}, dims=dim, name=name)
