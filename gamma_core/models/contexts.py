"""The kinds of context, and the space in which each one's units compete.

"winner" is the gamma paper's: taps are rebuilt from the previous winner. The others filter the
signal itself, which makes the taps ordinary vectors for a static model to quantise.
"""

from typing import Any, NamedTuple

import numpy as np

from gamma_core.inputs import Floats, Series
from gamma_core.kernels.context import Memory, falling_weights, make_memory
from gamma_core.kernels.infer.encoding import Codebook, Encoding, encode
from gamma_core.kernels.linear import cholesky, product
from gamma_core.kernels.table import to_table

_METRIC_ROWS = 20_000  # least squares on a few dozen taps gains nothing from more
# Relative ridges that keep both factorisations positive definite and the metric invertible.
_TAP_RIDGE, _METRIC_RIDGE = 1e-10, 1e-6


class Metric(NamedTuple):
    forward: Floats  # taps to features
    backward: Floats


def context_of(model: Any) -> str:
    """A model without memory is the same under every kind."""
    return model.context if model.order else "winner"


def memory_of(model: Any) -> Memory:
    taps, kind = model.order + 1, context_of(model)
    alpha = falling_weights(model.order) if kind == "winner" else np.full(taps, 1 / taps)
    beta = 0.0 if kind == "delay" else model.beta
    return make_memory(alpha, [beta], len(model.mean_), np.float64)


def to_space(model: Any, taps: Floats, origin: Floats, memory: Memory) -> Floats:
    """Taps (unit, tap, channel) in the input's units, as flat, scaled vectors."""
    scaled = np.subtract(taps, origin, order="C") / model.scale_
    return scaled.reshape(len(taps), -1) * memory.gain


def codebook(model: Any) -> Codebook:
    # Measuring from a unit, not from the mean, keeps exact ties exact.
    origin, memory = model.prototypes_[0, 0].copy(), memory_of(model)
    units = to_space(model, model.prototypes_, origin, memory)
    start = np.tile((model.mean_ - origin) / model.scale_, model.order + 1) * memory.gain
    metric = np.empty((0, 0)) if model.metric_ is None else model.metric_
    table = to_table(product(units, metric) if len(metric) else units, np.float64)
    feeds_back = model.order > 0 and model.context == "winner"
    return Codebook(origin, model.scale_, memory, start, feeds_back, metric, table, len(units))


def filtered_taps(model: Any, series: Series) -> Floats:
    """The gamma filter run on the signal itself, centred and scaled like `to_space`."""
    memory = memory_of(model)
    components = len(memory.gain)
    no_units = np.empty((0, 0)), np.empty((0, 0, 0)), 0
    book = Codebook(model.mean_, model.scale_, memory, np.zeros(components), False, *no_units)
    none = np.empty(0, np.int64)
    out = Encoding(none, none, np.empty(0), np.empty((len(series.values), components)))
    encode(book, *series, np.empty((1, components)), 0, out)
    return out.queries


def fit_metric(taps: Floats, series: Series, offsets: range) -> Metric:
    """The metric in which taps are as far apart as their least-squares estimates of the signal.

    `series` is the centred, scaled signal, estimated at `offsets` from each row. Outside its
    sequence it counts as its mean, as it does for the filter.
    """
    rows = np.arange(len(taps))
    if len(rows) > _METRIC_ROWS:  # an even stride could lock on to a period of the signal
        rows = np.sort(np.random.default_rng(0).choice(rows, _METRIC_ROWS, replace=False))
    sequence = np.searchsorted(series.starts, rows, side="right")
    first, end = series.starts[sequence - 1], series.starts[sequence]
    across = _transposed(taps[rows])
    covariances = []
    for offset in offsets:
        inside = (first <= rows + offset) & (rows + offset < end)
        targets = series.values.take(rows + offset, axis=0, mode="clip") * inside[:, None]
        covariances.append(product(_transposed(targets), taps[rows]).T)
    colour, whiten = cholesky(_ridged(product(across, taps[rows]), _TAP_RIDGE))
    estimate = product(whiten, np.ascontiguousarray(np.hstack(covariances)))
    weigh, unweigh = cholesky(_ridged(product(estimate, _transposed(estimate)), _METRIC_RIDGE))
    per_offset = np.sqrt(len(offsets))
    return Metric(
        _transposed(product(weigh, whiten)) / per_offset, product(unweigh, colour) * per_offset
    )


def _transposed(matrix: Floats) -> Floats:
    return np.ascontiguousarray(matrix.T)


def _ridged(matrix: Floats, share: float) -> Floats:
    return matrix + np.eye(len(matrix)) * (share * np.trace(matrix) or 1.0)
