"""Checking the arguments that are particular to forecasts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gamma_core.arrays import Integers
from gamma_core.errors import InputError

MAX_CHANNELS = 500
MAX_OUTPUTS = 50_000  # targets × horizon


def target_positions(targets: Any, names: list[str] | None, channels: int) -> Integers:
    """The positions of columns given by name or position. None is all of them."""
    if targets is None:
        return np.arange(channels)
    positions = []
    for target in [targets] if np.ndim(targets) == 0 else targets:
        if isinstance(target, str) and target in (names or []):
            positions.append((names or []).index(target))
        elif np.asarray(target).dtype.kind in "iu" and -channels <= target < channels:
            positions.append(target % channels)
        else:
            choices = f"the columns {names} or " if names else ""
            raise InputError(
                f"targets must be among {choices}the positions 0 to {channels - 1}, not {target!r}"
            )
    if not positions or len(set(positions)) < len(positions):
        raise InputError(f"targets must name at least one column, and each once, not {targets!r}")
    return np.array(positions, np.int64)


def row_numbers(rows: ArrayLike | slice | None, count: int, name: str = "rows") -> Integers:
    """The rows picked by numbers, a slice or a mask. None is all of them."""
    if rows is None or isinstance(rows, slice):
        return np.arange(count)[rows or slice(None)]
    picked = np.atleast_1d(rows)
    try:
        return np.arange(count)[picked if picked.size else []].ravel()
    except IndexError:
        raise InputError(
            f"{name} must be a slice, a mask of {count} rows, or row numbers below {count}"
        ) from None


def check_size(channels: int, targets: int, horizon: int) -> None:
    if channels > MAX_CHANNELS:
        raise InputError(
            f"X has {channels:,} channels, over the limit of {MAX_CHANNELS:,};"
            " it must have the shape (time, channel)"
        )
    if targets * horizon > MAX_OUTPUTS:
        raise InputError(
            f"targets × horizon is {targets * horizon:,}, over the limit of {MAX_OUTPUTS:,}:"
            " name fewer targets or shorten the horizon"
        )
