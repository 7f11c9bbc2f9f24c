"""Forecasts, and reading a signal chunk by chunk."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.models.encoder import EncodedSignal, Encoder
from gamma_core.models.expectations import lead_moments
from gamma_core.models.surprise import AnomalyScorer

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel


class Forecast(NamedTuple):
    """Both (time, lead, channel) in the input's units. Index 0 along lead is one step ahead."""

    mean: Floats
    spread: Floats


class ChunkResult(NamedTuple):
    """A chunk's `predict`, `transform`, `score_samples`, `forecast` and `anomaly_score`."""

    winners: Integers
    states: Floats
    scores: Floats
    forecast: Forecast
    anomaly_scores: Floats


def quantised_states(model: "GammaModel", winners: Integers) -> Floats:
    return model.prototypes_.reshape(len(model.prototypes_), -1)[winners]


def forecast_from(model: "GammaModel", encoded: EncodedSignal, steps: int) -> Forecast:
    winners = encoded.found.winners
    mean = model.forecast_mean_[winners, :steps]
    if encoded.signal.baseline is not None:
        mean += encoded.signal.baseline[:, None]
    return Forecast(mean, model.forecast_spread_[winners, :steps])


def state_error(model: "GammaModel", encoded: EncodedSignal) -> float:
    """The RMS error of the winners' weights and of their forecasts, which count equally."""
    signal, winners, scale = encoded.signal, encoded.found.winners, model.scale_
    now = np.square((signal.series.values - model.prototypes_[winners, 0]) / scale).mean()
    moments, table = lead_moments(model, encoded, scale), model.forecast_mean_ / scale
    known = ~np.isnan(table[0, :, 0])
    errors, squares = moments.counts[:, known].sum() * len(scale), moments.squared_errors(table)
    return float(np.sqrt((now + squares[known].sum() / errors) / 2 if errors else now))


class Stream:
    """One sequence arriving in chunks. The results equal those for the whole, bit for bit."""

    def __init__(self, model: "GammaModel") -> None:
        self._model = model
        self.reset()

    def reset(self) -> None:
        """Start a new sequence, as after a gap."""
        self._encoder, self._scorer = Encoder(self._model), AnomalyScorer(self._model)

    def push(self, chunk: Any) -> ChunkResult:
        """Read the next rows, or one row. A refused chunk leaves the stream as it was."""
        model = self._model
        raw = model._read_chunk(chunk)
        encoded = self._encoder.run(raw, "distances")
        return ChunkResult(
            encoded.found.winners,
            quantised_states(model, encoded.found.winners),
            -np.sqrt(encoded.found.distances),
            forecast_from(model, encoded, model.horizon),
            self._scorer.run(raw, encoded),
        )
