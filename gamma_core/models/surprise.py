"""The anomaly score, and the intervals in which it is high."""

import math
from typing import TYPE_CHECKING

import numpy as np

from gamma_core.arrays import Floats
from gamma_core.inputs import Series
from gamma_core.kernels.infer.surprise import UnitForecasts, forecast_surprise, stalls
from gamma_core.models.contexts import context_of
from gamma_core.models.encoder import EncodedSignal
from gamma_core.models.expectations import watched_columns

if TYPE_CHECKING:
    import pandas as pd

    from gamma_core.models.base import GammaModel

# Three spreads out. A stall one horizon longer than any in training gets this score, and it is the
# threshold where the validation data gives no score to calibrate on.
FAR_OUT = 3.0


def warm_up_rows(model: "GammaModel") -> int:
    """How long the memory takes to fill: the last tap's mean delay, and 3 standard deviations."""
    beta = context_of(model).beta
    steps = (model.order + 3 * math.sqrt(model.order * beta)) / (1 - beta)
    return int(model.downsample) * (math.ceil(steps) + 1) - 1


class AnomalyScorer:
    """Scores consecutive chunks: the greater of the forecasts' error and the length of a stall.

    A frozen sensor can be easy to forecast, and so needs the second part.
    """

    def __init__(self, model: "GammaModel") -> None:
        _, leads, channels = model.forecast_mean_.shape
        ring = leads * int(model.downsample)
        self._forecasts = UnitForecasts(
            model.forecast_mean_,
            model.forecast_spread_,
            int(model.downsample),
            warm_up_rows(model),
            model.range_ / 2,
            np.empty(ring, np.int64),
            np.empty((ring, channels)),
        )
        self._stalled = np.empty((2, channels + 1))
        self._stall_weights = FAR_OUT / (model.longest_stalls_ + ring)
        self._seen = 0

    def run(self, raw: Series, encoded: EncodedSignal) -> Floats:
        signal, winners = encoded.signal, encoded.found.winners
        surprise = forecast_surprise(
            self._forecasts, signal.level, signal.trend(), winners, raw.starts, self._seen
        )
        stalled = stalls(*watched_columns(raw, winners), self._stalled, self._seen)
        self._seen += len(winners)
        return np.maximum(surprise, (stalled * self._stall_weights).max(axis=1))


def ranked_intervals(scores: Floats, series: Series, threshold: float, gap: int) -> "pd.DataFrame":
    """Rows above `threshold`, joined where at most `gap` apart in one sequence, highest first."""
    import pandas as pd

    rows = np.flatnonzero(scores > threshold)
    sequence = np.searchsorted(series.starts, rows, side="right")
    opens = (np.diff(rows, prepend=-gap - 1) > gap) | (np.diff(sequence, prepend=0) != 0)
    flagged = pd.DataFrame({"row": rows, "score": scores[rows]}, rows).groupby(opens.cumsum())
    intervals = {
        "start": flagged["row"].min(),
        "stop": flagged["row"].max() + 1,
        "peak": flagged["score"].idxmax(),
        "score": flagged["score"].max(),
    }
    return pd.DataFrame(intervals).sort_values(
        "score", ascending=False, kind="stable", ignore_index=True
    )
