"""Each channel's scale, and the values that would wreck it."""

from collections.abc import Sequence

import numpy as np

from gamma_core.errors import InputError
from gamma_core.inputs.series import Floats

_ROUNDING = 8 * np.finfo(float).eps  # relative differences up to this are no signal
# Values are far out if they are at most this share of the rows, and this many times as far from
# the median as all the others. Even Cauchy noise does that in only one series of 300.
_FEW, _FAR = 0.02, 300
_FEWEST_ROWS, _SAMPLED_ROWS = 30, 200


def mean_and_spread(values: Floats) -> tuple[Floats, Floats]:
    """Each channel's mean and standard deviation. One that varies only by rounding has none."""
    # Channel by channel and from the first row, so that neither depends on the other channels,
    # and a constant channel has exactly its value and no spread.
    shifted = np.subtract(values.T, values[0, :, None], order="C")
    reach = np.maximum(shifted.max(axis=1), -shifted.min(axis=1))
    # A power of two changes no digit, and keeps the squares of tiny values from vanishing.
    unit = np.where(reach > _ROUNDING * abs(values[0]), np.ldexp(1.0, np.frexp(reach)[1]), 0)
    shifted /= np.where(unit > 0, unit, 1)[:, None]
    return values[0] + shifted.mean(axis=1) * unit, shifted.std(axis=1) * unit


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
    sample = np.sort(values[:: -(-len(values) // _SAMPLED_ROWS)], axis=0)
    known = (~np.isnan(sample)).sum(axis=0)
    low, middle, high = (sample[known * n // 10, np.arange(len(known))] for n in (1, 5, 9))
    farthest = np.fmax(np.fmax.reduce(values) - middle, middle - np.fmin.reduce(values))
    for channel in np.flatnonzero(farthest > _FAR * (high - low) / 2).tolist():
        distances = abs(values[:, channel] - middle[channel])
        ranked = np.sort(distances[distances > _ROUNDING * abs(middle[channel])])[::-1]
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
