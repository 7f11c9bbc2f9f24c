"""Each channel's scale, and the values that would wreck it."""

from collections.abc import Iterator, Sequence

import numpy as np

from gamma_core.arrays import Floats
from gamma_core.errors import InputError

_ROUNDING = 8 * np.finfo(float).eps  # relative differences up to this are no signal
# Values are far out if they are at most this share of the rows, and this many times as far from
# the median as all the others. Even Cauchy noise does that in only one series of 300.
_FEW, _FAR = 0.02, 300
_FEWEST_ROWS, _SAMPLED_ROWS = 30, 200
_CACHED_VALUES, _WIDE_ROW = 32_768, 512


def row_blocks(values: Floats) -> Iterator[slice]:
    """Stretches of rows that fit the CPU's cache, and so need no large temporary arrays."""
    size = max(16, _CACHED_VALUES // values.shape[1])
    return (slice(first, first + size) for first in range(0, len(values), size))


def mean_and_spread(values: Floats) -> tuple[Floats, Floats]:
    """Each channel's mean and standard deviation. One that varies only by rounding has none."""
    # Channel by channel and from the first row, so that neither depends on the other channels,
    # and a constant channel has exactly its value and no spread.
    shifted = np.empty(values.shape[::-1])
    for rows in row_blocks(values):
        np.subtract(values[rows].T, values[0, :, None], out=shifted[:, rows])
    reach = np.maximum(shifted.max(axis=1), -shifted.min(axis=1))
    # A power of two changes no digit, and keeps the squares of tiny values from vanishing.
    unit = np.where(reach > _ROUNDING * abs(values[0]), np.ldexp(1.0, np.frexp(reach)[1]), 0)
    shifted /= np.where(unit > 0, unit, 1)[:, None]
    mean = shifted.mean(axis=1)
    shifted -= mean[:, None]
    return values[0] + mean * unit, np.sqrt(np.square(shifted, out=shifted).mean(axis=1)) * unit


def channel_scale(values: Floats) -> Floats:
    """Each channel's standard deviation, or 1 where it is constant."""
    spread = mean_and_spread(values)[1]
    return np.where(spread > 0, spread, 1.0)


def refuse_far_values(
    values: Floats, names: Sequence[str] | None = None, rows: Sequence[object] | None = None
) -> None:
    """Refuse a few values so far from the rest of their column that they would set its scale.

    `values` is (time, channel), and may hold NaN. `names` and `rows` label it in the message.
    """
    if len(values) < _FEWEST_ROWS:
        return
    for channel, middle in _suspects(values).items():
        distances = abs(values[:, channel] - middle)
        ranked = np.sort(distances[distances > _ROUNDING * abs(middle)])[::-1]
        ranked = ranked[: max(1, int(_FEW * len(values))) + 1]
        for last in np.flatnonzero(ranked[:-1] > _FAR * ranked[1:])[-1:]:
            far = np.flatnonzero(distances >= ranked[last])
            rest = values[distances < ranked[last], channel]
            row = far[0] if rows is None else rows[far[0]]
            column = f"channel {channel}" if names is None else f"column {names[channel]!r}"
            others = f" (and {len(far) - 1} more rows are as far out)" if len(far) > 1 else ""
            raise InputError(
                f"row {row}, {column} is {values[far[0], channel]:g}{others}, while the rest lie"
                f" from {rest.min():g} to {rest.max():g}. It would set the scale alone: drop or"
                " correct it or, if it is real, take logarithms"
            )


def _suspects(values: Floats) -> dict[int, float]:
    """The channels that are worth sorting, each with its rough median."""
    sample = np.sort(values[:: -(-len(values) // _SAMPLED_ROWS)], axis=0)
    known = (~np.isnan(sample)).sum(axis=0)
    low, middle, high = sample[known * np.array([[1], [5], [9]]) // 10, np.arange(len(known))]
    farthest = np.fmax(extreme(np.fmax, values) - middle, middle - extreme(np.fmin, values))
    wide = np.flatnonzero(farthest > _FAR * (high - low) / 2)
    # A channel that is mostly one value also needs another, much nearer than the farthest.
    near = np.zeros(len(wide), bool)
    for rows in row_blocks(values) if len(wide) else ():
        distances = abs(values[rows][:, wide] - middle[wide])
        near |= ((distances > 0) & (distances < farthest[wide] / _FAR)).any(axis=0)
    return {int(channel): middle[channel] for channel in wide[near]}


def extreme(pick: np.ufunc, values: Floats) -> Floats:
    """Each column's `np.fmax` or `np.fmin`. NumPy is slow on narrow rows, so they are joined."""
    channels = values.shape[1]
    if channels == 1 or values.size < _CACHED_VALUES:
        return pick.reduce(values)
    fold = min(len(values), max(1, _WIDE_ROW // channels))
    whole = len(values) // fold * fold
    folded = pick.reduce(values[:whole].reshape(-1, fold * channels))
    return pick.reduce(np.vstack([folded.reshape(-1, channels), values[whole:]]))
