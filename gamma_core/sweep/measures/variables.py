"""Every variable of the cube, declared once."""

from typing import NamedTuple

import numpy as np

from gamma_core.datasets.dataset import SPLITS
from gamma_core.sweep.measures.settings import MeasureSettings

_SIGNAL = "input units (standard deviations for several standardised channels)"


class Variable(NamedTuple):
    dims: tuple[str, ...]
    """The dimensions that follow the cell's own."""
    long_name: str
    units: str = "1"


MEASURES = {
    "tqe": Variable(("lag",), "temporal quantisation error", _SIGNAL),
    "recall_error": Variable(("split", "lag"), "recall error", _SIGNAL),
    "forecast_error": Variable(("split", "lead"), "forecast error", _SIGNAL),
    "scored_steps": Variable(("split",), "steps behind recall and forecast error", "strides"),
    "quantization_error": Variable(("split",), "quantisation error", _SIGNAL),
    "phi": Variable(("k",), "topographic function"),
    "topographic_error": Variable((), "topographic error"),
    "recurrence_rate": Variable((), "recurrence rate reached"),
    "recurrence_threshold": Variable((), "recurrence threshold", _SIGNAL),
    "recurrence_f1": Variable((), "F1 score of the recurrence plot against the reference state's"),
    "determinism": Variable((), "determinism"),
    "laminarity": Variable((), "laminarity"),
    "mean_diagonal": Variable((), "mean diagonal line", "strides"),
    "longest_diagonal": Variable((), "longest diagonal line", "strides"),
    "diagonal_entropy": Variable((), "entropy of diagonal line lengths", "nats"),
    "trapping_time": Variable((), "mean vertical line", "strides"),
    "longest_vertical": Variable((), "longest vertical line", "strides"),
    "embedding_delay": Variable((), "delay of the reference embedding", "strides"),
    "embedding_dimension": Variable((), "dimension of the reference embedding"),
    "units": Variable((), "units"),
    "units_used": Variable((), "units that win on the training data"),
    "meshes": Variable((), "separate meshes"),
}
"""What `measure` returns: float64, and NaN where undefined."""

VARIABLES = MEASURES | {
    "train_seconds": Variable((), "training time", "s"),
    "status": Variable((), "outcome of the cell"),
}

COORDINATES = {
    "lag": Variable(("lag",), "lag", "rows"),
    "lead": Variable(("lead",), "lead", "rows"),
    "k": Variable(("k",), "hop distance: in the map if positive, in the data if negative", "hops"),
    "split": Variable(("split",), "part of the data"),
}


def coordinates(settings: MeasureSettings, max_units: int = 1) -> dict[str, np.ndarray]:
    """The labels of the measures' dimensions, where no output graph has over `max_units` units.

    A cell of N units has 2N − 1 values of Φ, centred on k = 0, and NaN beyond them.
    """
    stride = settings.stride or 1
    return {
        "lag": np.arange(settings.max_lag + 1) * stride,
        "lead": np.arange(1, settings.max_lead + 1) * stride,
        "k": np.arange(1 - max_units, max_units),
        "split": np.array(SPLITS, dtype=object),
    }
