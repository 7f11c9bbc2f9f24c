"""netCDF and Zarr: every variable along the time dimension."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gamma_core.errors import InputError
from gamma_core.io.formats.arrays import as_columns, from_array
from gamma_core.io.formats.tables import from_frame
from gamma_core.io.options import ReadOptions
from gamma_core.io.table import RawTable, check_size, listed

# What netCDF leaves where nothing was written.
_DEFAULT_FILL = {"i2": -32767, "i4": -2147483647, "f4": 9.96921e36, "f8": 9.969209968386869e36}


def read_labelled(path: Path, options: ReadOptions) -> RawTable:
    import xarray as xr

    opening: dict[str, Any] = {}
    if path.is_dir():
        import zarr

        if isinstance(root := zarr.open(path, mode="r"), zarr.Array):
            return from_array(path, root)
        opening = {"engine": "zarr", "consolidated": False}
    with xr.open_dataset(path, decode_times=False, mask_and_scale=False, **opening) as data:
        dimension = _time_dimension(path, data, options)
        chosen = {name.partition("[")[0] for name in options.columns or []}
        variables = {
            str(name): variable.transpose(dimension, ...)
            for name, variable in data.variables.items()
            if dimension in variable.dims
            and (variable.ndim == 1 or name in chosen or not (chosen or _is_bounds(data, name)))
        }
        if path.is_dir():  # a store lists its arrays in no fixed order
            variables = dict(sorted(variables.items()))
        rows = data.sizes[dimension]
        check_size(path, rows, sum(v.size for v in variables.values()) // max(rows, 1))
        columns: dict[str, Any] = {}
        for name, variable in variables.items():
            others = [other for other in variable.dims[1:] if data.sizes[other] > 1]
            labels = data[others[0]].values.astype(str) if others else None
            columns |= as_columns(path, name, _decoded(variable, path.is_file()), labels)
    table = from_frame(path, pd.DataFrame(columns))
    table.units = {name: str(v.attrs.get("units")).split(" ")[0] for name, v in variables.items()}
    return table


def _time_dimension(path: Path, data: Any, options: ReadOptions) -> str:
    named = options.time or ["time"]
    dimensions = [d for d, size in data.sizes.items() if size > 1]
    timed = [d for d in dimensions if d in named or str(d).lower() in named]
    timed = (
        timed
        or [d for d in dimensions if " since " in str(data[d].attrs.get("units"))]
        or dimensions
    )
    if len(timed) != 1:
        names = listed(map(str, dimensions)) or "none"
        raise InputError(f"{path} has dimensions {names}: name time's with --time")
    dimension = timed[0]
    if dimension in named and dimension not in data.coords:
        data.coords[dimension] = np.arange(data.sizes[dimension])
    return dimension


def _is_bounds(data: Any, name: object) -> bool:
    return any(coordinate.attrs.get("bounds") == name for coordinate in data.coords.values())


def _decoded(stored: Any, is_netcdf: bool) -> np.ndarray:
    """A variable's values as the CF conventions define them."""
    import xarray as xr

    alone, attrs, raw = xr.Dataset({"v": stored.to_base_variable()}), stored.attrs, stored.values
    if " since " in str(attrs.get("units")):
        # Months, and the calendars of climate models, have no real dates: they stay numbers.
        with suppress(ValueError, OverflowError):
            dates = xr.coders.CFDatetimeCoder(use_cftime=False, time_unit="us")
            return xr.decode_cf(alone, decode_times=dates)["v"].values
    values = xr.decode_cf(alone, decode_times=False, decode_timedelta=False)["v"].values
    if raw.dtype.kind not in "iuf":
        return values
    ends = attrs.get("valid_min", -np.inf), attrs.get("valid_max", np.inf)
    low, high = attrs.get("valid_range", ends)
    # Packed integers have their range in the same integers, or else in what they stand for.
    tested = raw if "i" in {np.asarray(end).dtype.kind for end in (low, high)} else values
    invalid = (tested < float(low)) | (tested > float(high))
    if is_netcdf and "_FillValue" not in attrs:
        invalid |= raw == _DEFAULT_FILL.get(raw.dtype.str[1:], np.nan)
    return np.where(invalid, np.nan, values) if invalid.any() else values
