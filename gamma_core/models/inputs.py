"""Turning what users pass to an estimator into checked arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_array, validate_data

from gamma_core.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_LARGEST = 1e140  # sums of squares stay finite


class Series(NamedTuple):
    values: Floats  # (time, channel)
    starts: Integers  # the first row of each sequence, then the number of rows

    def positions(self) -> Integers:
        """Each row's index within its sequence."""
        return np.arange(len(self.values)) - np.repeat(self.starts[:-1], np.diff(self.starts))


def as_series(
    model: Any, X: Any, lengths: ArrayLike | None = None, reset: bool = False, scan: bool = True
) -> Series:
    """Check `X` against `model`'s channels or, with `reset`, record them on it.

    Without `scan`, its values are left for the caller to check.
    """
    if hasattr(X, "dims"):
        X = _from_xarray(X)
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    values = X
    if not (type(X) is np.ndarray and X.dtype == np.float64 and X.size and X.ndim in (1, 2)):
        values = check_array(X, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    values = np.require(values.reshape(len(values), -1), requirements=["C", "A", "W"])
    if hasattr(X, "columns"):
        validate_data(model, X, reset=reset, skip_check_array=True)
    elif reset:
        model.n_features_in_ = values.shape[1]
    elif values.shape[1] != model.n_features_in_:
        raise InputError(
            f"X has {values.shape[1]} features, but {type(model).__name__} is expecting"
            f" {model.n_features_in_} features as input."
            " Reshape your data to (time, channel)"
        )
    if scan:
        check_finite(values)
    return Series(values, _starts(lengths, len(values)))


def as_units(init: ArrayLike, order: int, channels: int) -> Floats:
    """`init` as (unit, tap, channel). Given without taps, every tap gets the unit's weight."""
    units = np.array(init, dtype=float, order="C")
    if units.ndim == 1 and channels == 1:
        units = units[:, None]
    if units.ndim == 2 and units.shape[1] == channels:
        units = np.repeat(units[:, None], order + 1, axis=1)
    if units.shape[1:] != (order + 1, channels) or not len(units):
        raise InputError(
            f"init must have the shape (unit, {order + 1}, {channels}) for order={order} and"
            f" {channels} channel(s), not {np.shape(init)}"
        )
    if not (np.abs(units) <= _LARGEST).all():
        raise InputError("init must be finite")
    return units


def _from_xarray(data: Any) -> Any:
    """Time first. One further dimension's labels become column names, which are then checked."""
    if hasattr(data, "data_vars"):
        data = data.to_dataarray()
    if data.ndim < 2:
        return data.to_numpy()
    if "time" not in data.dims:
        raise InputError(f"an xarray object needs a 'time' dimension; this has {data.dims}")
    data = data.transpose("time", ...)
    return data.to_pandas() if data.ndim == 2 else data.to_numpy().reshape(len(data), -1)


def check_finite(values: Floats, rows: Integers | slice = slice(None)) -> None:
    some = values[rows]
    with np.errstate(all="ignore"):
        # One fast pass, which NaN fails too. BLAS would leave its threads spinning on other cores.
        if np.einsum("ij,ij", some, some) <= _LARGEST**2:
            return
    for row, channel in np.argwhere(~(np.abs(values) <= _LARGEST))[:1]:
        value = values[row, channel]
        raise InputError(
            f"row {row}, channel {channel} is {'NaN' if np.isnan(value) else value}: values must be"
            f" finite and within ±{_LARGEST:g}. Drop such rows and mark the gaps with lengths="
        )


def _starts(lengths: ArrayLike | None, rows: int) -> Integers:
    if lengths is None:
        return np.array([0, rows], np.int64)
    sizes = np.asarray(lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or (sizes < 1).any():
        raise InputError("lengths must be a list of positive whole numbers")
    if sizes.sum() != rows:
        raise InputError(f"lengths sum to {sizes.sum()}, but X has {rows} rows")
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
